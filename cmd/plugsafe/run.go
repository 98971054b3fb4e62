package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/plugsafe/plugsafe/cmd/plugsafe/internal/hostrun"
	"github.com/plugsafe/plugsafe/diag"
)

// What a shell returns for a command that it cannot run.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

func runRun(c *call) int {
	knownFile := c.knownFlag()
	options := hostrun.Options{Show: c.showWaiting, Note: c.note}
	c.flags.Func("ask-after", "say where each call waits that has taken this `TIME`, such as 10m; the call goes on", limit(&options.AskAfter))
	c.flags.Func("quit-after", "end the plugins once the run has taken this `TIME`, and say where they waited", limit(&options.QuitAfter))
	c.args = c.withSeparator()
	command, code, ok := c.parse()
	switch {
	case !ok:
		return code
	case len(command) == 0:
		return c.misuse("name the command to run, as in: plugsafe run -- terraform apply")
	case options.QuitAfter > 0 && runtime.GOOS != "linux":
		return c.misuse("--quit-after works on Linux only")
	case options.AskAfter > 0 && runtime.GOOS == "windows":
		return c.misuse("--ask-after does not work on Windows")
	}
	issues, err := c.readKnown(*knownFile)
	if err != nil {
		return c.fail(err)
	}
	outcome, err := hostrun.Run(command[0], command[1:], options)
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

// limit returns the parser of an option that sets a time limit.
func limit(to *time.Duration) func(string) error {
	return func(text string) (err error) {
		*to, err = time.ParseDuration(text)
		if err != nil || *to <= 0 {
			return errors.New("give a time above zero with its unit, such as 90s or 10m")
		}
		return nil
	}
}

// showWaiting prints calls that are still in flight. The first at each place is
// printed in full, since ten often wait for one lock.
func (c *call) showWaiting(calls []*diag.Crash) {
	fmt.Fprint(c.stderr, "\nplugsafe: this is where the calls in flight wait.\n")
	shown := map[diag.Frame]bool{}
	for _, waiting := range calls {
		var place diag.Frame
		if len(waiting.Frames) > 0 {
			place = waiting.Frames[0]
		}
		if shown[place] {
			fmt.Fprintf(c.stderr, "\n%s, at %s as above. %s\n", waiting.Summary(), oneLine(fmt.Sprint(path.Base(place.File), ":", place.Line)), oneLine(strings.Join(waiting.Evidence, " ")))
		} else {
			fmt.Fprintf(c.stderr, "\n%s\n", waiting.Text())
		}
		shown[place] = true
	}
	fmt.Fprintln(c.stderr)
}

// withSeparator puts "--" before the command, so that its options stay its own.
func (c *call) withSeparator() []string {
	args := c.args
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") {
			return slices.Insert(slices.Clone(args), i, "--")
		}
		if c.flags.Lookup(strings.TrimLeft(args[i], "-")) != nil { // each of ours takes a value
			i++
		}
	}
	return args
}
