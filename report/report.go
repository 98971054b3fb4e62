// Package report forwards crashes to where people will see them.
//
// A guard always writes one log line and keeps a report on disk, in the folder
// that PLUGSAFE_DIR names. Any [Reporter] in its options comes on top of those:
//
//	g := guard.New(guard.Options{Reporters: []report.Reporter{report.Slog(logger)}})
package report

import (
	"context"

	"github.com/plugsafe/plugsafe/diag"
)

// A Reporter is told of crashes.
//
// A guard calls it on a goroutine of its own, one crash at a time, with a
// scrubbed copy that it may keep. The context has the values of the call that
// crashed, and is never cancelled. A reporter that fails, panics or blocks does
// not fail that call, and delays it by 250 ms at most.
//
// Repeats of a bug arrive too, with the same ID and a rising Count; some are
// skipped while the reporter is far behind.
//
// A Reporter that finishes its work in the background can also have a method
//
//	Flush(context.Context) error
//
// which the guard's Flush calls.
type Reporter interface {
	Report(context.Context, *diag.Crash) error
}

// Func makes a [Reporter] of a function.
type Func func(context.Context, *diag.Crash) error

// Report calls f.
func (f Func) Report(ctx context.Context, c *diag.Crash) error { return f(ctx, c) }
