// Package death says why a process died. Whoever saw it die (the monitor, a
// host's client) gathers [Facts], and gets a crash for them.
package death

import (
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/internal/diag/notes"
	"github.com/plugsafe/plugsafe/internal/diag/scrub"
)

// An Exit is how a process ended. The zero value means that it is not known.
type Exit struct {
	Known  bool
	Code   int
	Signal syscall.Signal // 0 if it exited by itself
}

// ExitOf reads a wait status.
func ExitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Known: true, Signal: status.Signal()}
	}
	return Exit{Known: true, Code: status.ExitStatus()}
}

// String is worded as in go-plugin's log.
func (e Exit) String() string {
	switch {
	case !e.Known:
		return ""
	case e.Signal != 0:
		return "signal: " + e.Signal.String()
	}
	return "exit status " + strconv.Itoa(e.Code)
}

// likeTheRuntime reports whether Go's runtime ends a crash in this way.
func (e Exit) likeTheRuntime() bool { return e.Code == 2 || e.Signal == syscall.SIGABRT }

// Facts are what is known of a death. Any of them may be missing.
type Facts struct {
	Exit Exit
	// Stderr is the end of the process's own standard error.
	Stderr []byte
	Memory Memory
	// Calls is nil unless the process's calls were followed.
	Calls *Calls
}

// Crash returns the crash that the facts show. It has no Build, and its message
// is not scrubbed.
func (f Facts) Crash() *diag.Crash {
	c, failed := f.trace()
	if c == nil {
		c = f.untraced()
	} else {
		f.fitTrace(c)
	}
	c.Time = time.Now().UTC()
	if f.Calls != nil {
		if len(c.Frames) > 0 {
			f.Calls.addOrigin(c, failed)
		}
		f.Calls.addInFlight(c)
	}
	if c.Cause == diag.CauseOutOfMemory || f.Exit.Signal == syscall.SIGKILL {
		f.Memory.AddTo(c)
	}
	return c
}

// trace returns the crash that ended the process, and the goroutine that failed.
// The crash is nil if stderr has no trace, or one that the process survived.
func (f Facts) trace() (*diag.Crash, gotrace.Goroutine) {
	c, failed := gotrace.Death(f.Stderr)
	fatal := f.Exit.likeTheRuntime() || !f.Exit.Known
	if failed.State == "" {
		// Any log line can begin with "panic: ". The runtime prints a message with
		// no stack only under GOTRACEBACK=none, and then nothing follows it.
		fatal = f.Exit.likeTheRuntime() && isBareMessage(f.Stderr[gotrace.Start(f.Stderr):])
	}
	if !fatal {
		return nil, gotrace.Goroutine{}
	}
	return c, failed
}

func isBareMessage(text []byte) bool {
	_, rest, _ := strings.Cut(strings.TrimSpace(string(text)), "\n")
	return rest == "" || strings.HasPrefix(rest, "[signal ") || strings.HasPrefix(rest, "\t")
}

// HideHomes takes home folders, which hold a person's name, out of a crash's frames.
func HideHomes(c *diag.Crash) {
	for i := range c.Frames {
		c.Frames[i].File = scrub.Home(c.Frames[i].File)
	}
	if c.CreatedBy != nil {
		c.CreatedBy.File = scrub.Home(c.CreatedBy.File)
	}
}

// fitTrace readies the crash of a trace for a report.
func (f Facts) fitTrace(c *diag.Crash) {
	HideHomes(c)
	c.Evidence = nil // the trace's may quote a second panic, which is free text
	if f.Exit.Known {
		c.Evidence = []string{"The process ended with " + f.Exit.String() + "."}
	}
	if c.Cause == diag.CauseOutOfMemory {
		c.Notes = []string{"The system refused the Go runtime more memory. " + notes.LessMemory}
	}
}

// untraced returns the crash of a process that left no trace.
func (f Facts) untraced() *diag.Crash {
	c := &diag.Crash{Message: f.Exit.String()}
	switch {
	case !f.Exit.Known:
		c.Cause, c.Notes = diag.CauseConnectionLost, []string{"It left no trace, and how it ended is not known."}
	case f.Exit.Signal == syscall.SIGKILL:
		c.Cause = diag.CauseKilled // the memory evidence has the note
	case f.Exit.Signal != 0:
		c.Cause, c.Notes = diag.CauseKilled, []string{notes.Signalled}
	case f.Exit.Code == 0 && !f.Calls.Busy():
		c.Cause = diag.CauseCleanExit
	default:
		c.Cause = diag.CauseExit
		c.Notes = []string{"It ended its own process, as log.Fatal and os.Exit do. Its last log line may give the reason."}
	}
	fields.Complete(c)
	return c
}
