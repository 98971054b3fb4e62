package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plugsafe/plugsafe/internal/report/store"
)

func runClean(c *call) int {
	var age time.Duration
	c.flags.Func("older-than", "only reports last seen more than `AGE` ago, such as 30d or 12h", func(s string) (err error) {
		age, err = parseAge(s)
		return err
	})
	ids, code, ok := c.parse()
	if !ok {
		return code
	}
	dir, err := store.Open()
	if err != nil {
		return c.fail(err)
	}
	var chosen []string
	for _, id := range ids {
		path, err := pathOf(id)
		if err != nil {
			return c.fail(err)
		}
		chosen = append(chosen, path)
	}
	removed, err := dir.Clean(func(path string) bool {
		return (len(ids) == 0 || slices.Contains(chosen, path)) && (age == 0 || time.Since(lastSeen(path)) > age)
	})
	fmt.Fprintf(c.stdout, "Removed %s from %s.\n", plural(removed, "report"), shownName(string(dir)))
	if err != nil {
		return c.fail(err)
	}
	return exitOK
}

func lastSeen(path string) time.Time {
	if r, err := store.Read(path); err == nil {
		return r.LastSeen
	}
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Now()
}

func parseAge(s string) (time.Duration, error) {
	age, err := time.ParseDuration(s)
	if number, ok := strings.CutSuffix(s, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		age = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || age <= 0 {
		return 0, errors.New("want an age such as 30d or 12h")
	}
	return age, nil
}
