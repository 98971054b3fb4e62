package sentry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plugsafe/plugsafe/internal/report/publish"
)

// After a network error a process that lives on tries again, ever more slowly.
const (
	firstRetry = 5 * time.Second
	lastRetry  = 15 * time.Minute
)

// A worker is the state of a sender's goroutine, which lives only while there
// is something to do. The sender's mutex guards it.
type worker struct {
	running chan struct{} // closed when the goroutine ends; nil if none runs
	again   bool          // there is news since its round began
	timer   *time.Timer
	retry   time.Duration
	// waiting is why the latest round left events queued. rejected is the first
	// refusal that no Flush has returned yet.
	waiting, rejected error
}

// wake starts a round of sending.
func (s *Sender) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeLocked()
}

func (s *Sender) wakeLocked() {
	w := &s.worker
	w.again = true
	if w.running == nil {
		w.running = make(chan struct{})
		go s.work()
	}
}

func (s *Sender) work() {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.worker
	var h *holdup
	for w.again {
		w.again = false
		s.mu.Unlock()
		h = s.round()
		s.mu.Lock()
	}
	if w.timer != nil {
		w.timer.Stop()
	}
	if h == nil {
		w.waiting, w.retry = nil, 0
	} else {
		w.waiting = h.why
		if h.until.IsZero() {
			w.retry = min(max(2*w.retry, firstRetry), lastRetry)
			h.until = time.Now().Add(w.retry)
		}
		w.timer = time.AfterFunc(time.Until(h.until), s.wake)
	}
	close(w.running)
	w.running = nil
}

// Flush waits until every queued event has been tried, or ctx ends. It does not
// wait out a rate limit. The error says why an event was not delivered.
func (s *Sender) Flush(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// What earlier processes left must not slow a healthy run. It has had the
	// process's whole life to go, and a later process will try again.
	if len(s.bugs) == 0 && publish.AtExit(ctx) {
		return nil
	}
	w := &s.worker
	if err := s.await(ctx); err != nil {
		return err
	}
	if w.waiting != nil && len(s.bugs) > 0 {
		s.wakeLocked() // a last try: a CI runner has no later start
		if err := s.await(ctx); err != nil {
			return err
		}
	}
	err := errors.Join(w.rejected, w.waiting)
	w.rejected = nil
	return err
}

// await lets go of the sender's mutex until the worker's goroutine has ended.
func (s *Sender) await(ctx context.Context) error {
	running := s.worker.running
	if running == nil {
		return nil
	}
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-running:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("still sending to %s: %w", s.target, ctx.Err())
	}
}

// heard keeps what an answer says for later rounds and for Flush, and returns
// the holdup if the server could not be reached.
func (s *Sender) heard(a answer) *holdup {
	err := s.target.outcome(a)
	if a.status == 0 {
		return &holdup{why: err}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.worker.rejected = cmp.Or(s.worker.rejected, err)
	if a.limitedUntil.After(s.limitedUntil) {
		s.limitedUntil = a.limitedUntil
	}
	return nil
}
