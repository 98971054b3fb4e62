package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/internal/report/store"
)

const (
	// A bug's first call waits for the disk, then for the reporters. Both limits
	// run from the crash, and leave slack under the 250 ms that we promise.
	diskWait   = 150 * time.Millisecond
	reportWait = 200 * time.Millisecond
	// recountEvery is how often a crash loop rewrites its report.
	recountEvery = 200 * time.Millisecond
	// exitWait is how long a Serve flushes. Hosts send SIGKILL after 2 s.
	exitWait = 900 * time.Millisecond
)

type bugKey struct{ name, version, fingerprint string }

// A bug is all of this process's crashes that share a report.
type bug struct {
	first   *diag.Crash
	seen    time.Time
	written chan struct{} // closed after the first attempt at the report

	mu       sync.Mutex
	id, path string
	count    int
	unsaved  int
	failed   bool
	// saving is closed when the goroutine that saves has ended; nil if none runs.
	saving chan struct{}
	hurry  chan struct{}
}

// A consenter is a reporter that needs the user's consent to send.
type consenter interface {
	// ConsentHint returns a line that says how to send a report, or "".
	ConsentHint() string
}

// Inline is embedded by a reporter of ours that must have a crash before its
// call returns.
type Inline struct{}

func (Inline) inline() {}

// Publish gives a scrubbed crash its ID, count and report, and tells the
// reporters. It returns within 250 ms, whatever they and the disk do.
func (g *Guard) Publish(ctx context.Context, c *diag.Crash) {
	l := g.open()
	c.Known = l.known.Lookup(c.Fingerprint, c.Build.Version)
	b := g.bugOf(c)

	b.mu.Lock()
	b.count++
	c.Count = b.count
	if l.dir != "" {
		b.unsaved++
		if b.saving == nil {
			b.saving = make(chan struct{})
			go b.save(l)
		}
	}
	b.mu.Unlock()
	if l.dir != "" {
		await(b.written, b.seen.Add(diskWait))
	}
	b.mu.Lock()
	c.ID, c.Report = b.id, b.path
	b.mu.Unlock()

	l.tell(ctx, c, b.seen.Add(reportWait))
	for _, s := range l.sinks {
		if r, ok := s.reporter.(consenter); ok {
			if hint := r.ConsentHint(); hint != "" {
				c.Notes = append(c.Notes, hint)
				break
			}
		}
	}
}

func (g *Guard) bugOf(c *diag.Crash) *bug {
	key := bugKey{c.Build.Name, c.Build.Version, c.Fingerprint}
	g.mu.Lock()
	defer g.mu.Unlock()
	b := g.bugs[key]
	if b == nil {
		b = &bug{first: fields.Copy(c), id: store.NewID(c), seen: time.Now(), written: make(chan struct{}), hurry: make(chan struct{}, 1)}
		if g.bugs == nil {
			g.bugs = map[bugKey]*bug{}
		}
		g.bugs[key] = b
	}
	return b
}

// save writes the report, and again while repeats come in.
func (b *bug) save(l *loaded) {
	for {
		b.mu.Lock()
		n := b.unsaved
		b.unsaved, b.first.ID = 0, b.id
		b.mu.Unlock()

		r, err := l.dir.Add(b.first, n)

		b.mu.Lock()
		if err == nil {
			b.id, b.path = r.Crash.ID, scrub.Home(l.dir.Path(b.first))
		} else if !b.failed {
			b.failed = true
			l.warn("plugsafe could not keep a report", "error", scrub.Home(err.Error()))
		}
		select {
		case <-b.written:
		default:
			close(b.written)
		}
		done := b.unsaved == 0
		if err != nil {
			b.unsaved += n // the next repeat tries again
		}
		if done {
			close(b.saving)
			b.saving = nil
			b.mu.Unlock()
			return
		}
		b.mu.Unlock()

		select {
		case <-b.hurry:
		case <-time.After(recountEvery):
		}
	}
}

// tell queues a crash for the log and the reporters. A bug's first call waits
// for them, so that a program that then exits has still said what happened.
func (l *loaded) tell(ctx context.Context, c *diag.Crash, deadline time.Time) {
	sinks := l.sinks
	if !fields.Milestone(c.Count) {
		if sinks = sinks[1:]; len(sinks) == 0 {
			return
		}
	}
	if ctx == nil {
		ctx = context.Background()
	}
	ctx = context.WithoutCancel(ctx)
	var waits []<-chan struct{}
	for _, s := range sinks {
		own := fields.Copy(c)
		if _, now := s.reporter.(interface{ inline() }); now {
			_ = s.reporter.Report(ctx, own) // ours, and cannot fail
			continue
		}
		waits = append(waits, s.push(fields.Milestone(c.Count), func() error { return s.reporter.Report(ctx, own) }))
	}
	if c.Count == 1 {
		for _, idle := range waits {
			await(idle, deadline)
		}
	}
}

func await(done <-chan struct{}, deadline time.Time) {
	select {
	case <-done:
		return
	default:
	}
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
	}
}

// Flush waits until reports are written and reporters are done, or ctx ends.
func (g *Guard) Flush(ctx context.Context) error {
	if g = cmp.Or(g, From(ctx)); g == nil {
		return nil
	}
	var waits []<-chan struct{}
	g.mu.Lock()
	for _, b := range g.bugs {
		b.mu.Lock()
		if b.saving != nil {
			waits = append(waits, b.saving)
			select {
			case b.hurry <- struct{}{}:
			default:
			}
		}
		b.mu.Unlock()
	}
	g.mu.Unlock()

	// Every sink flushes at once, so that one that is stuck holds up no other.
	sinks := g.load().sinks
	errs := make([]error, len(sinks))
	for i, s := range sinks[1:] {
		waits = append(waits, s.flush(ctx, &errs[i]))
	}
	for _, done := range waits {
		if !doneBefore(ctx, done) {
			return fmt.Errorf("plugsafe: flush: %w", ctx.Err())
		}
	}
	if !doneBefore(ctx, sinks[0].idle()) { // last, since the others log their failures
		return fmt.Errorf("plugsafe: flush: %w", ctx.Err())
	}
	return errors.Join(errs...)
}

func doneBefore(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

// FlushAtExit flushes for as long as a host lets a plugin take to end.
func (g *Guard) FlushAtExit() {
	ctx, cancel := context.WithTimeout(context.Background(), exitWait)
	defer cancel()
	_ = g.Flush(ctx) // there is nobody left to tell
}
