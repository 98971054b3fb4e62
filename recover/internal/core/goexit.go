package core

import (
	"sync"

	"github.com/plugsafe/plugsafe/diag"
)

// goexits is shared by all guards. None can stop a Goexit, so each one on the
// goroutine's stack sees it, and only the first is to report it.
var goexits exitLog

// An exitLog remembers the latest goroutines that called Goexit.
type exitLog struct {
	mu     sync.Mutex
	next   int
	recent [256]exited
}

type exited struct {
	goroutine int
	crash     *diag.Crash
}

// once returns the crash of the current goroutine, which report makes the first time.
func (e *exitLog) once(report func() *diag.Crash) *diag.Crash {
	id := GoroutineID()
	if crash := e.find(id); crash != nil {
		return crash
	}
	crash := report()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.recent[e.next] = exited{id, crash}
	e.next = (e.next + 1) % len(e.recent)
	return crash
}

func (e *exitLog) find(goroutine int) *diag.Crash {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range &e.recent {
		if r.goroutine == goroutine {
			return r.crash
		}
	}
	return nil
}
