// Package death says why a process died, from how it ended and what it printed.
// The monitor, a host's client and "plugsafe run" share it.
package death

import (
	"bytes"
	"cmp"
	"strconv"
	"syscall"
	"time"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/diag/explain"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/notes"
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

// mayFollowTrace reports whether Go's runtime ends a process in this way.
// Otherwise a trace is one that the program printed and survived.
func (e Exit) mayFollowTrace() bool {
	return !e.Known || e.Code == 2 || e.Signal == syscall.SIGABRT
}

// Diagnose returns the crash that a process's end and the end of its stderr show.
// It is scrubbed of well-known shapes only, and has no Build.
func Diagnose(exit Exit, stderr []byte) *diag.Crash {
	c := &diag.Crash{Message: exit.String(), Time: time.Now().UTC()}
	if trace := lastTrace(exit, stderr); trace != nil {
		c.Cause, c.Kind, c.Message = trace.Cause, trace.Kind, trace.Message
		c.Frames, c.FramesOmitted, c.CreatedBy = trace.Frames, trace.FramesOmitted, trace.CreatedBy
		c.Culprit, c.Fingerprint, c.Advice = trace.Culprit, trace.Fingerprint, trace.Advice
		if exit.Known {
			c.Evidence = []string{"The process ended with " + exit.String() + "."}
		}
		if c.Cause == diag.CauseOutOfMemory {
			c.Notes = []string{"The system refused the Go runtime more memory. " + notes.LessMemory}
		}
		return c
	}
	switch {
	case !exit.Known:
		c.Cause, c.Notes = diag.CauseConnectionLost, []string{"It left no trace, and how it ended is not known."}
	case exit.Signal == syscall.SIGKILL:
		c.Cause = diag.CauseKilled // AddMemory says the rest
	case exit.Signal != 0:
		c.Cause, c.Notes = diag.CauseKilled, []string{notes.Signalled}
	case exit.Code == 0:
		c.Cause = diag.CauseCleanExit
	default:
		c.Cause, c.Notes = diag.CauseExit, []string{ExitNote}
	}
	fields.Complete(c)
	return c
}

// ExitNote is for a process that ended itself in the middle of its work.
const ExitNote = "It ended its own process, as log.Fatal and os.Exit do. Its last log line may give the reason."

func lastTrace(exit Exit, stderr []byte) (trace *diag.Crash) {
	if !exit.mayFollowTrace() {
		return nil
	}
	result, _ := explain.Read(bytes.NewReader(stderr)) // what was read before an error still counts
	for i := range result.Findings {
		switch c := &result.Findings[i].Crash; c.Cause {
		case diag.CausePanic, diag.CauseFatalError, diag.CauseOutOfMemory:
			if !c.Recovered {
				trace = c
			}
		case diag.CauseKilled: // such as SIGQUIT's dump
			if len(c.Frames) > 0 {
				trace = cmp.Or(trace, c)
			}
		}
	}
	return trace
}
