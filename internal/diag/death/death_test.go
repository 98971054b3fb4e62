package death

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/plugsafe/plugsafe/diag"
)

const trace = `panic: boom

goroutine 9 [running]:
example.com/acme.poll()
	/home/jo/acme/poll.go:7 +0x1
created by example.com/acme.create in goroutine 5
	/home/jo/acme/create.go:3 +0x2
`

func exited(code int) Exit { return Exit{Known: true, Code: code} }

func TestOnlyATraceThatEndedTheProcessIsItsCause(t *testing.T) {
	for name, tc := range map[string]struct {
		exit     Exit
		stderr   string
		cause    diag.Cause
		lastLine string
	}{
		"a panic":                 {exited(2), "before\n" + trace, diag.CausePanic, "before"},
		"with no status":          {Exit{}, "before\n" + trace, diag.CausePanic, "before"},
		"after control bytes":     {exited(2), strings.Repeat("\x01", 160) + "\nbefore\n" + trace, diag.CausePanic, "before"},
		"after a false alarm":     {exited(2), "panic: handled\nbefore\n" + trace, diag.CausePanic, "before"},
		"GOTRACEBACK=none":        {exited(2), "before\npanic: boom\n", diag.CausePanic, "before"},
		"survived":                {exited(1), trace + "after\n", diag.CauseExit, "after"},
		"survived, and killed":    {Exit{Known: true, Signal: syscall.SIGKILL}, trace + "after\n", diag.CauseKilled, "after"},
		"a line, and status 2":    {exited(2), "panic: handled\nafter\n", diag.CauseExit, "after"},
		"a line, no status":       {Exit{}, "panic: handled\n", diag.CauseConnectionLost, "panic: handled"},
		"a stack that it printed": {Exit{}, "goroutine 1 [running]:\nmain.main()\n\tmain.go:3\nafter\n", diag.CauseConnectionLost, "after"},
		"under the monitor":       {exited(1), "before\n" + SummaryPrefix + "acme exited\n    more\n", diag.CauseExit, "before"},
		"a normal end":            {exited(0), `{"@level":"info","@message":"bye","pin":"1"}` + "\n", diag.CauseCleanExit, "[INFO] bye"},
	} {
		facts := Facts{Exit: tc.exit, Stderr: []byte(tc.stderr)}
		if cause, lines := facts.Crash().Cause, facts.LastLines(1); cause != tc.cause || !slices.Equal(lines, []string{tc.lastLine}) {
			t.Errorf("%s: got %s after %q", name, cause, lines)
		}
	}
}

// Go 1.23 writes no more than this there for concurrent map writes.
func TestCrashOutputWithNoMessageIsAFatalError(t *testing.T) {
	_, stack, _ := strings.Cut(trace, "\n")
	for text, want := range map[string]diag.Cause{stack: diag.CauseFatalError, trace: diag.CausePanic, "": diag.CauseConnectionLost} {
		if got := (Facts{Stderr: []byte(text), CrashOutput: true}).Crash().Cause; got != want {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestFramesLoseTheirHomeFolder(t *testing.T) {
	c := Facts{Stderr: []byte(trace)}.Crash()
	if c.Frames[0].File != "~/acme/poll.go" || c.CreatedBy.File != "~/acme/create.go" {
		t.Errorf("got %v, created by %v", c.Frames, c.CreatedBy)
	}
}
