package tfguard

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// A watchdog ends the calls that wait for a lock that a crash left locked.
//
// A deadline would orphan slow creates, and nothing says who holds a lock. But
// if every call in flight has waited for one for a long time, no call holds it.
// From then on that lock is known to be lost, and calls that come to it end at
// once: else each batch of the host's would wait as long again.
type watchdog struct {
	every, patience time.Duration

	// since is when each call was first seen waiting, with no live call beside it.
	since map[*call]time.Time
	// abandoned are the goroutines of the calls that were given up on.
	abandoned []string
}

func newWatchdog() *watchdog {
	return &watchdog{every: 250 * time.Millisecond, patience: 20 * time.Second}
}

// watch starts the watchdog if it is needed. The caller holds the lock. Nothing
// runs before the first crash, nor while no call is in flight.
func (s *server) watch() {
	if s.first == nil || s.watching || len(s.inFlight) == 0 {
		return
	}
	s.watching = true
	go func() {
		pause := s.watchdog.every
		for {
			time.Sleep(pause)
			start := time.Now()
			if !s.inspect() {
				return
			}
			// A dump stops the world, so keep its share of the time small.
			pause = min(max(s.watchdog.every, 50*time.Since(start)), s.watchdog.patience/5)
		}
	}()
}

// inspect looks at the calls in flight once, and reports whether there are any.
func (s *server) inspect() bool {
	s.mu.Lock()
	goroutines := map[*call]string{}
	for c := range s.inFlight {
		goroutines[c] = c.goroutine
	}
	s.watching = len(goroutines) > 0
	s.mu.Unlock()
	if len(goroutines) == 0 {
		return false
	}
	stuck := s.watchdog.judge(goroutines, parseDump(string(core.Traces(true))), time.Now())
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range stuck {
		delete(s.inFlight, c)
		close(c.stuck)
	}
	return true
}

// judge returns the calls to give up on.
func (w *watchdog) judge(goroutines map[*call]string, d dump, now time.Time) (stuck []*call) {
	lost := map[string]bool{}
	for _, id := range w.abandoned {
		for _, lock := range d.locksAwaitedBy(id) {
			lost[lock] = true
		}
	}
	awaited, live := map[*call][]string{}, false
	for c, id := range goroutines {
		awaited[c] = d.locksAwaitedBy(id)
		live = live || len(awaited[c]) == 0
	}
	// A lock known only by its place in the code may be another one, which a live call holds.
	isLost := func(lock string) bool { return lost[lock] && (!live || strings.HasPrefix(lock, "0x")) }
	since := map[*call]time.Time{}
	for c, locks := range awaited {
		if slices.ContainsFunc(locks, isLost) {
			stuck = append(stuck, c)
		} else if !live {
			since[c] = cmp.Or(w.since[c], now)
		}
	}
	// The latest to start waiting may have held the lock until then.
	if len(since) > 0 && now.Sub(slices.MaxFunc(slices.Collect(maps.Values(since)), time.Time.Compare)) >= w.patience {
		stuck = slices.AppendSeq(stuck, maps.Keys(since))
	}
	w.since = since
	for _, c := range stuck {
		w.abandoned = append(w.abandoned, goroutines[c])
	}
	return stuck
}
