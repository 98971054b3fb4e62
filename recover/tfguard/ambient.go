package tfguard

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/recover/internal/core"
	"github.com/plugsafe/plugsafe/recover/tfguard/internal/watchdog"
)

// ambient finds the call of a crash whose context does not lead to one: SDKv2's
// oldest callbacks take none, and many providers pass context.Background.
func (s *server) ambient() core.Call {
	if c := running.findBehind(); c != nil {
		call := c.forGuard()
		call.StandsFor = c.server.contextsOf(c)
		return call
	}
	// It may be any call's, or none's, so it must show the secrets of none.
	s.mu.Lock()
	calls := slices.Collect(maps.Keys(s.inFlight))
	s.mu.Unlock()
	return core.Call{
		Secrets:   func() ([]string, bool) { return s.secrets(calls...) },
		Crashed:   func(crash *diag.Crash) { s.crashed(nil, crash) },
		StandsFor: s.contextsOf(calls...),
	}
}

func (s *server) contextsOf(calls ...*call) []context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	contexts := make([]context.Context, len(calls))
	for i, c := range calls {
		contexts[i] = c.ctx
	}
	return contexts
}

// running holds each call whose handler has not ended, by the number of its
// goroutine. It is shared, since a test binary has many servers.
var running callTable

type callTable struct {
	mu    sync.Mutex
	calls map[int]*call
}

func (t *callTable) add(goroutine int, c *call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.calls == nil {
		t.calls = map[int]*call{}
	}
	t.calls[goroutine] = c
}

func (t *callTable) remove(goroutine int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.calls, goroutine)
}

// find returns the call whose handler is running on this goroutine, or nil.
func (t *callTable) find() *call {
	id := core.GoroutineID()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.calls[id]
}

// findBehind also finds the call that started this goroutine, at any depth. That
// stops the world for a dump, so it is for crashes only.
func (t *callTable) findBehind() *call {
	if c := t.find(); c != nil {
		return c
	}
	tree, id := watchdog.NewTree(gotrace.Goroutines(core.Traces(true))), core.GoroutineID()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.calls[tree.Ancestor(id, slices.Collect(maps.Keys(t.calls)))]
}

// contextOfCall returns ctx if it belongs to a call, or else the context of the
// call that is running on this goroutine, if there is one.
func contextOfCall(ctx context.Context) context.Context {
	if ctx == nil {
		ctx = context.Background()
	}
	if callOf(ctx) != nil {
		return ctx
	}
	if c := running.find(); c != nil {
		return c.ctx
	}
	return ctx
}
