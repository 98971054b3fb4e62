//go:build stress && linux

package stress

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/report"
	"github.com/plugsafe/plugsafe/report/sentryreport"
)

// The test binary is also the program that crashes.
func TestMain(m *testing.M) {
	if os.Getenv("STRESS_CRASHES") == "" {
		os.Exit(m.Run())
	}
	number := func(name string) int {
		n, _ := strconv.Atoi(os.Getenv(name))
		return n
	}
	sentry, err := sentryreport.New(sentryreport.Options{DSN: os.Getenv("STRESS_DSN")})
	if err != nil {
		panic(err)
	}
	// Each version has a report of its own.
	guards := make([]*guard.Guard, number("STRESS_BUGS"))
	for i := range guards {
		guards[i] = guard.New(guard.Options{Name: "stress", Version: fmt.Sprint("1.0.", i), Reporters: []report.Reporter{sentry}})
	}
	fmt.Println("ready")
	var slowest time.Duration
	answered, kept := 0, 0
	for i := range number("STRESS_CRASHES") {
		start := time.Now()
		var crash *diag.Crash
		if errors.As(guards[i%len(guards)].Do(ctx, func(context.Context) error { panic("stress") }), &crash) {
			if answered++; crash.Report != "" {
				kept++
			}
		}
		slowest = max(slowest, time.Since(start))
	}
	limit, cancel := context.WithTimeout(ctx, time.Duration(number("STRESS_FLUSH"))*time.Second)
	defer cancel()
	for _, g := range guards {
		_ = g.Flush(limit)
	}
	fmt.Printf("answered %d, named a report %d times; the slowest took %v\n", answered, kept, slowest.Round(time.Millisecond))
}

// crasher returns a process that has so many crashes, spread over so many bugs.
func crasher(crashes, bugs int, env ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = testkit.Env(append([]string{fmt.Sprint("STRESS_CRASHES=", crashes), fmt.Sprint("STRESS_BUGS=", bugs), "STRESS_FLUSH=60"}, env...)...)
	return cmd
}
