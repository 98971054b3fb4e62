// Package watchdog decides when to give up on calls that wait for something
// which a crashed call will never release: a lock, a semaphore's slot, a Done.
//
// A deadline would cut slow creates short, and nothing says who holds a lock. So
// the watchdog looks for a standstill: a time in which no call, and no goroutine
// that a call started, has run, slept, woken, moved or used the network. How long
// a standstill must last depends on what could still end it.
package watchdog

import (
	"cmp"
	"maps"
	"time"
)

const (
	// certain is for waits that only another goroutine can end, with none around.
	certain = 20 * time.Second
	// likely is for the same waits while the provider has a goroutine of its own,
	// which may be the worker that they wait for.
	likely = 45 * time.Second
	// Ambiguous is for a select or a receive, which a timer may end.
	Ambiguous = 5 * time.Minute
	// busyWorker is for any standstill while such a goroutine makes requests.
	busyWorker = 30 * time.Minute
	// repeated is for a standstill that looks just like one that was given up on.
	// Without it, each of the host's batches would wait as long again.
	repeated = 200 * time.Millisecond

	// noticeable is longer than the 10 s that SDKv2 pauses between two polls. After
	// it the user is told, and a Ctrl-C ends the standstill.
	noticeable = 11 * time.Second
	// cancellation is the time that calls get to notice a Ctrl-C by themselves.
	cancellation = 2 * time.Second
	// onlyTicking is how long, after a Ctrl-C, a call's goroutine may keep it alive
	// with no request to show for it. One that logs progress does so for ever.
	onlyTicking = 30 * time.Second
)

// A Verdict is what to do about the calls in flight.
type Verdict int

const (
	Wait   Verdict = iota
	Warn           // tell the user that the calls may be stuck
	GiveUp         // end them all
)

// A Watchdog follows a provider's calls from its first crash on. The zero value
// is ready.
type Watchdog struct {
	last Look
	// Each of these is the last time that something was seen to happen.
	moved      time.Time // to a call, or to a goroutine that it started
	callsMoved time.Time // to a call itself
	requested  time.Time // any goroutine made a network request

	stopped time.Time
	// lost holds where every goroutine was when calls were given up on.
	lost map[place]bool
}

// Judge takes the next look at the process. stopping is true once the host has
// asked the provider to stop.
func (w *Watchdog) Judge(look Look, now time.Time, stopping bool) Verdict {
	w.record(look, now)
	if stopping {
		w.stopped = cmp.Or(w.stopped, now)
	}
	standstill := now.Sub(w.moved)
	// In this weaker sense the calls stand still even if their goroutines tick.
	callsIdle := min(now.Sub(w.callsMoved), now.Sub(w.requested))

	interrupted := stopping && now.Sub(w.stopped) >= cancellation && (standstill >= noticeable || callsIdle >= onlyTicking)
	if interrupted || standstill >= w.patience(look, now) {
		w.rememberLost(look)
		return GiveUp
	}
	if max(standstill, callsIdle) >= noticeable {
		return Warn
	}
	return Wait
}

func (w *Watchdog) record(look Look, now time.Time) {
	if w.last.calls == nil {
		w.moved, w.callsMoved, w.requested = now, now, now
	}
	if look.calls.movedSince(w.last.calls) {
		w.moved, w.callsMoved = now, now
	}
	if look.started.movedSince(w.last.started) {
		w.moved = now
	}
	if look.requesting || look.requests != w.last.requests {
		w.requested = now
	}
	w.last = look
}

// patience returns how long the standstill in a look must last.
func (w *Watchdog) patience(look Look, now time.Time) time.Duration {
	limit := certain
	switch {
	case w.seenLost(look):
		return repeated
	case look.calls.ambiguous() || look.started.ambiguous():
		limit = Ambiguous
	case len(look.others) > 0:
		limit = likely
	}
	// The calls stand still, so a recent request is that of some other goroutine.
	if now.Sub(w.requested) < limit {
		return busyWorker
	}
	return limit
}

func (w *Watchdog) rememberLost(look Look) {
	if w.lost == nil {
		w.lost = map[place]bool{}
	}
	maps.Copy(w.lost, look.places())
}

func (w *Watchdog) seenLost(look Look) bool {
	for p := range look.places() {
		if !w.lost[p] {
			return false
		}
	}
	return len(w.lost) > 0
}
