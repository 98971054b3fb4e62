package core

import (
	"context"
	"errors"
	"os"
	"strconv"
	"sync"

	"github.com/plugsafe/plugsafe/diag"
)

// Do calls fn on this goroutine, and returns a panic as a crash.
func (g *Guard) Do(ctx context.Context, fn func(context.Context) error) (err error) {
	returned := false
	defer func() {
		if !returned {
			err = g.caught(ctx, nil, recover())
		}
	}()
	err = fn(ctx)
	returned = true
	return err
}

// Caught takes the result of recover in a deferred helper, and returns the
// crash, or nil if there was no panic. Like every method that recovers, it uses
// the context's guard when g is nil.
func (g *Guard) Caught(ctx context.Context, value any) *diag.Crash {
	if value == nil && (g == nil || !g.nilPanics || !panicking()) {
		return nil
	}
	return g.caught(ctx, nil, value)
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

// A Task is a guarded call on a goroutine of its own.
type Task struct {
	frame
	done  sync.WaitGroup
	crash *diag.Crash
	err   error
}

// Start calls fn on a new goroutine, the only way to outlive runtime.Goexit.
// The context that fn gets carries the guard.
func (g *Guard) Start(ctx context.Context, call Call, fn func(context.Context) error) *Task {
	g = g.or(ctx)
	t := &Task{frame: frame{node: childOf(ctx), Call: call, guard: g}}
	t.call = &t.frame
	t.done.Add(1)
	go t.run(fn)
	return t
}

func (t *Task) run(fn func(context.Context) error) {
	returned := false
	w, slot := t.guard.watching(), -1
	if w != nil && t.RPC != "" {
		slot = w.Enter(t.RPC, t.Key, t.Subject)
	}
	defer func() {
		if !returned {
			t.crash = t.guard.caught(&t.node, &t.frame, recover())
			t.err = t.crash
		}
		if slot >= 0 {
			w.Leave(slot)
		}
		t.done.Done()
	}()
	t.err = fn(&t.node)
	returned = true
}

// Wait returns fn's error. If fn crashed, both results are the crash.
func (t *Task) Wait() (*diag.Crash, error) {
	t.done.Wait()
	return t.crash, t.err
}

// Run is Start and Wait.
func (g *Guard) Run(ctx context.Context, call Call, fn func(context.Context) error) (*diag.Crash, error) {
	return g.Start(ctx, call, fn).Wait()
}

// or finds a guard for a caller that has none.
func (g *Guard) or(ctx context.Context) *Guard {
	if g != nil {
		return g
	}
	return From(ctx).OrDefault()
}

// OrDefault returns g, or a guard with the zero options if g is nil.
func (g *Guard) OrDefault() *Guard {
	if g == nil {
		return New(Config{})
	}
	return g
}

// caught runs in a deferred call, on top of the stack that failed. own is the
// call that the goroutine was started for, if it is that call that recovers.
func (g *Guard) caught(ctx context.Context, own *frame, value any) *diag.Crash {
	g = g.or(ctx)
	s := g.stacks.current()
	if s.repanicked {
		repanic(value) // a guard further in has reported it
	}
	var crash *diag.Crash
	if s.goexit && value == nil {
		crash = g.exits.once(func() *diag.Crash { return g.capture(ctx, own, s, nil) })
	} else {
		crash = g.capture(ctx, own, s, value)
	}
	if on, _ := strconv.ParseBool(os.Getenv("PLUGSAFE_PANIC")); on && crash.Cause == diag.CausePanic {
		g.FlushAtExit()
		repanic(value)
	}
	return crash
}

// repanic is a frame by which outer guards know a panic that was let go on.
//
//go:noinline
func repanic(value any) { panic(value) }

// An exitLog remembers the latest goroutines that called Goexit. No guard can
// stop one, so each nested guard sees it, and only the first is to report it.
type exitLog struct {
	mu     sync.Mutex
	next   int
	recent [64]struct {
		goroutine string
		crash     *diag.Crash
	}
}

func (e *exitLog) once(capture func() *diag.Crash) *diag.Crash {
	id := GoroutineID()
	e.mu.Lock()
	for _, r := range e.recent {
		if r.goroutine == id {
			e.mu.Unlock()
			return r.crash
		}
	}
	e.mu.Unlock()
	crash := capture()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.recent[e.next].goroutine, e.recent[e.next].crash = id, crash
	e.next = (e.next + 1) % len(e.recent)
	return crash
}
