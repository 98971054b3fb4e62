package core

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"

	"github.com/plugsafe/plugsafe/diag"
)

// A failure is what can be learned only while the stack that failed is there.
type failure struct {
	value         any
	stack         *stack
	framesOmitted int
	// crash is set once the failure has been reported.
	crash *diag.Crash
}

// Do calls fn on this goroutine, and returns a panic as a crash.
func (g *Guard) Do(ctx context.Context, fn func(context.Context) error) error {
	failed, err := g.try(ctx, fn)
	if failed != nil {
		// By now the stack is short, so it is cheap to find who started the goroutine.
		return g.or(ctx).report(ctx, nil, failed)
	}
	return err
}

func (g *Guard) try(ctx context.Context, fn func(context.Context) error) (failed *failure, err error) {
	returned := false
	defer func() {
		if !returned {
			failed = g.or(ctx).caught(ctx, nil, recover())
		}
	}()
	err = fn(ctx)
	returned = true
	return nil, err
}

// Caught takes the result of recover in a deferred helper, and returns the
// crash, or nil if there was no panic. Like every method that recovers, it works
// on a nil guard.
func (g *Guard) Caught(ctx context.Context, value any) *diag.Crash {
	hiddenPanic := value == nil && g != nil && g.nilPanics && panicking()
	if value == nil && !hiddenPanic {
		return nil
	}
	g = g.or(ctx)
	return g.report(ctx, nil, g.caught(ctx, nil, value))
}

// SetError stores a crash in a function's error result, beside any error that
// the function had set.
func SetError(errp *error, crash *diag.Crash) {
	if *errp != nil {
		*errp = errors.Join(crash, *errp)
		return
	}
	*errp = crash
}

// caught runs in a deferred call, on top of the stack that failed. own is the
// call that the goroutine was started for, if it is that call that recovers.
func (g *Guard) caught(ctx context.Context, own *frame, value any) *failure {
	s := g.stacks.current()
	if s.repanicked {
		repanic(value) // a guard further in has reported it
	}
	f := &failure{value: value, stack: s, framesOmitted: s.framesOmitted()}
	if s.goexit && value == nil {
		// The goroutine is ending, so there is no later time to report it.
		f.crash = goexits.once(func() *diag.Crash { return g.report(ctx, own, f) })
		return f
	}
	if crash, ok := value.(*diag.Crash); ok && isRethrown(crash, s) {
		f.crash = crash
	}
	if letPanicsGoOn() {
		_ = g.report(ctx, own, f)
		g.FlushAtExit()
		repanic(value)
	}
	return f
}

// report returns the crash of a failure, and reports it unless that has been done.
func (g *Guard) report(ctx context.Context, own *frame, f *failure) *diag.Crash {
	if f.crash == nil {
		f.crash = g.capture(ctx, own, f)
	}
	return f.crash
}

// isRethrown reports whether the function that panics with a crash is only
// passing on what an inner guard recovered below it. A panic with any other
// crash, or with an error that wraps one, is a failure of its own.
func isRethrown(crash *diag.Crash, s *stack) bool {
	return crash != nil && crash.Recovered && len(s.frames) > 0 &&
		slices.ContainsFunc(crash.Frames, func(f diag.Frame) bool { return f.Function == s.frames[0].Function })
}

func letPanicsGoOn() bool {
	setting := os.Getenv("PLUGSAFE_PANIC")
	if setting == "" { // the usual case, for which ParseBool would make an error
		return false
	}
	on, _ := strconv.ParseBool(setting)
	return on
}

// repanic is a frame by which outer guards know a panic that was let go on.
//
//go:noinline
func repanic(value any) { panic(value) }
