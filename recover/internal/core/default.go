package core

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
)

// or finds a guard for a caller that has none: the one in its context, or else
// that of OrDefault.
func (g *Guard) or(ctx context.Context) *Guard {
	if g != nil {
		return g
	}
	return From(ctx).OrDefault()
}

// OrDefault returns g if it is not nil. Otherwise it returns the guard that the
// process serves through, or one with the zero options that all callers share.
func (g *Guard) OrDefault() *Guard {
	if g != nil {
		return g
	}
	if find := findServed.Load(); find != nil {
		if served := (*find)(); served != nil {
			return served
		}
	}
	return plain.get()
}

var findServed atomic.Pointer[func() *Guard]

// SetServed says how OrDefault finds the served guard. A plugin has one, but a
// test binary has one for each test. find may return nil.
func SetServed(find func() *Guard) { findServed.Store(&find) }

var plain plainGuard

// A plainGuard is the shared guard with the zero options.
type plainGuard struct {
	mu    sync.Mutex
	dir   string
	guard *Guard
}

func (p *plainGuard) get() *Guard {
	// A guard keeps to the folder that it first saw, and tests each set their own.
	dir := os.Getenv("PLUGSAFE_DIR")
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.guard == nil || p.dir != dir {
		p.guard, p.dir = New(Config{}), dir
	}
	return p.guard
}
