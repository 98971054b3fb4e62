package core

import (
	"context"
	"sync"

	"github.com/plugsafe/plugsafe/diag"
)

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
	t := &Task{frame: frame{node: childOf(ctx), Call: call, guard: g.or(ctx)}}
	t.call = &t.frame
	t.done.Add(1)
	go t.run(fn)
	return t
}

func (t *Task) run(fn func(context.Context) error) {
	const noSlot = -1
	returned := false
	watcher, slot := t.guard.watching(), noSlot
	if watcher != nil && t.RPC != "" {
		slot = watcher.Enter(t.RPC, t.Key, t.Subject)
	}
	defer func() {
		if !returned {
			t.crash = t.guard.report(&t.node, &t.frame, t.guard.caught(&t.node, &t.frame, recover()))
			t.err = t.crash
		}
		if slot != noSlot {
			watcher.Leave(slot)
		}
		t.done.Done()
		if t.Ended != nil {
			close(t.Ended)
		}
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
