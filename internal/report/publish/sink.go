package publish

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/report"
)

// maxQueue bounds what a stuck reporter can pile up. Mere repeats may fill
// half of it, which leaves room for new bugs.
const maxQueue = 2048

// maxError bounds what the log shows of a sink's error.
const maxError = 512

var errReporterCrashed = errors.New("it panicked or called runtime.Goexit")

// A sink runs the work of one reporter, or of the disk, in order, on a goroutine
// that lives only while there is work.
type sink struct {
	reporter report.Reporter  // nil for the disk
	warn     func(why string) // nil for the log, which has nobody to tell

	mu      sync.Mutex
	queue   []func() error
	running chan struct{} // closed when the goroutine ends; nil if none runs
	failed  sync.Once
}

// push queues a job, and returns a channel that is closed once the sink is idle.
func (s *sink) push(important bool, job func() error) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) < maxQueue/2 || (important && len(s.queue) < maxQueue) {
		s.queue = append(s.queue, job)
	}
	if s.running == nil {
		s.running = make(chan struct{})
		go s.drain()
	}
	return s.running
}

func (s *sink) idle() <-chan struct{} { return s.push(true, func() error { return nil }) }

// drain runs the queue. A job that panics or calls Goexit ends this goroutine,
// so another takes over.
func (s *sink) drain() {
	finished := false
	defer func() {
		if !finished {
			_ = recover()
			s.fail(errReporterCrashed)
			go s.drain()
		}
	}()
	for job := s.next(); job != nil; job = s.next() {
		if err := job(); err != nil {
			s.fail(err)
		}
	}
	finished = true
}

func (s *sink) next() func() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		close(s.running)
		s.queue, s.running = nil, nil
		return nil
	}
	job := s.queue[0]
	s.queue[0], s.queue = nil, s.queue[1:]
	return job
}

// fail tells of a sink's first failure only, so that it cannot flood the log.
func (s *sink) fail(err error) {
	if s.warn != nil {
		s.failed.Do(func() { s.warn(scrub.Scrubber{}.Scrub(err.Error(), maxError)) })
	}
}

// flush waits for the queue, then calls the reporter's Flush if it has one.
// *errp is valid once the returned channel is closed.
func (s *sink) flush(ctx context.Context, errp *error) <-chan struct{} {
	idle := s.idle()
	flusher, ok := s.reporter.(interface{ Flush(context.Context) error })
	if !ok {
		return idle
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { _ = recover() }()
		if doneBefore(ctx, idle) {
			// This error stands if the reporter's Flush never returns a result.
			*errp = fmt.Errorf("plugsafe: flush of %T: %w", s.reporter, errReporterCrashed)
			*errp = flusher.Flush(ctx)
		} else {
			*errp = ctx.Err()
		}
	}()
	return done
}
