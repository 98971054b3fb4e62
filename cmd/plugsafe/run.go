package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/cmd/plugsafe/internal/hostrun"
)

// What a shell returns for a command that it cannot run.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

func runRun(c *call) int {
	knownFile := c.knownFlag()
	c.args = withSeparator(c.args)
	command, code, ok := c.parse()
	switch {
	case !ok:
		return code
	case len(command) == 0:
		return c.misuse("name the command to run, as in: plugsafe run -- terraform apply")
	}
	issues, err := readKnown(*knownFile)
	if err != nil {
		return c.fail(err)
	}
	outcome, err := hostrun.Run(command[0], command[1:])
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		c.note(command[0] + ": command not found")
		return exitNotFound
	case err != nil:
		c.fail(named(command[0], err))
		return exitCannotRun
	case outcome.Unread != nil && outcome.Exit.Code != 0:
		c.note("the host's log could not be read: " + outcome.Unread.Error())
	case len(outcome.Deaths) > 0:
		lookUp(outcome.Deaths, issues)
		fmt.Fprint(c.stderr, "\nplugsafe: this is what the host's log shows.\n\n")
		printFailures(c.stderr, outcome.Deaths)
	}
	return hostrun.Mimic(outcome.Exit)
}

// withSeparator puts "--" before the command, so that its options stay its own.
func withSeparator(args []string) []string {
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") {
			return slices.Insert(slices.Clone(args), i, "--")
		}
		if strings.TrimLeft(args[i], "-") == "known" {
			i++
		}
	}
	return args
}
