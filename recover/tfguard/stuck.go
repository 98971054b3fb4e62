package tfguard

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/recover/internal/core"
	"github.com/plugsafe/plugsafe/recover/tfguard/internal/watchdog"
)

const (
	shortestPause = 100 * time.Millisecond
	longestPause  = 2 * time.Second
)

// watch starts the watchdog if it is needed. The caller holds the lock. Nothing
// runs before the first crash, nor while no call is in flight.
func (s *server) watch() {
	if s.first == nil || s.watching || len(s.inFlight) == 0 {
		return
	}
	s.watching = true
	go func() {
		watchdog.CountWakes()
		for pause := shortestPause; ; {
			time.Sleep(pause)
			start := time.Now()
			if !s.inspect() {
				return
			}
			// A dump stops the world, so keep its share of the time small.
			pause = min(max(shortestPause, 25*time.Since(start)), longestPause)
		}
	}()
}

// inspect looks at the calls in flight once, and reports whether there are any.
func (s *server) inspect() bool {
	s.mu.Lock()
	calls, stopping := s.callsByGoroutine(), s.stopping
	s.watching = len(calls) > 0
	s.mu.Unlock()
	if len(calls) == 0 {
		return false
	}

	dump := gotrace.Goroutines(core.Traces(true))
	look := watchdog.NewLook(dump, watchdog.ReadWakes(), slices.Collect(maps.Keys(calls)))
	verdict := s.watchdog.Judge(look, time.Now(), stopping)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case verdict == watchdog.Warn && !s.warned:
		s.warned = true
		go s.warnOfWaits(s.first) // a terminal may block
	case verdict == watchdog.GiveUp && maps.Equal(calls, s.callsByGoroutine()): // no call has come or gone
		for goroutine, c := range calls {
			delete(s.inFlight, c)
			c.stuck <- look.Wait(goroutine)
		}
	}
	return true
}

// warnOfWaits shows the crash now, since hosts print errors only at a run's end.
func (s *server) warnOfWaits(crash *diag.Crash) {
	advice := fmt.Sprintf("Other calls may be waiting for something that it held. If they stand still for %.0f minutes, they fail. "+
		"One Ctrl-C ends the wait sooner, and the state is saved.", watchdog.Ambiguous.Minutes())
	s.guard.Warn("a call crashed. "+advice, "crash", crash.Error())

	// Hosts pass on nothing that a plugin prints.
	device := "/dev/tty"
	if runtime.GOOS == "windows" {
		device = "CONOUT$"
	}
	if terminal, err := os.OpenFile(device, os.O_WRONLY, 0); err == nil {
		defer terminal.Close()
		fmt.Fprintf(terminal, "\n%s\n%s\n\n", crash.Error(), advice)
	}
}

// callsByGoroutine returns the calls in flight. The caller holds the lock.
func (s *server) callsByGoroutine() map[int]*call {
	calls := make(map[int]*call, len(s.inFlight))
	for c := range s.inFlight {
		calls[c.goroutine] = c
	}
	return calls
}
