package tfguard

import (
	"sync"
	"testing"
	"time"

	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// The goroutines and their dumps are real. Only the clock is not.
func TestWatchdog(t *testing.T) {
	var lost, other sync.Mutex
	var shared sync.RWMutex
	end := make(chan struct{})
	for _, l := range []sync.Locker{&lost, &other, &shared} {
		l.Lock()
		defer l.Unlock()
	}
	defer close(end)
	wantLock := func(l sync.Locker) func() {
		return func() {
			l.Lock()
			defer l.Unlock()
		}
	}
	join := func(children ...func()) func() {
		return func() {
			for _, child := range children {
				go child()
			}
			<-end
		}
	}
	slow := func() { <-end }

	w, now, inFlight := newWatchdog(), time.Now(), map[*call]string{}
	start := func(stops bool, work func()) *call {
		c, id := &call{}, make(chan string)
		go func() {
			id <- core.GoroutineID()
			work()
		}()
		inFlight[c] = <-id
		time.Sleep(20 * time.Millisecond)
		for tries := 0; stops && len(parseDump(string(core.Traces(true))).locksAwaitedBy(inFlight[c])) == 0; tries++ {
			if time.Sleep(10 * time.Millisecond); tries == 1000 {
				t.Fatalf("not seen waiting:\n%s", core.Traces(true))
			}
		}
		return c
	}
	after := func(d time.Duration, want int, why string) {
		t.Helper()
		now = now.Add(d)
		stuck := w.judge(inFlight, parseDump(string(core.Traces(true))), now)
		if len(stuck) != want {
			t.Fatalf("%s: gave up on %d calls, want %d", why, len(stuck), want)
		}
		for _, c := range stuck {
			delete(inFlight, c)
		}
	}

	start(true, wantLock(&lost))
	start(true, wantLock(shared.RLocker()))
	start(true, join(wantLock(&lost), wantLock(&lost)))
	live := start(false, slow)
	after(0, 0, "at first")
	after(time.Hour, 0, "a live call may hold the lock")

	delete(inFlight, live)
	after(0, 0, "the live call has just ended")
	after(19*time.Second, 0, "too early")
	after(2*time.Second, 3, "nobody is left to release the lock")

	start(false, join(slow, wantLock(&lost)))
	start(true, wantLock(&other))
	start(true, wantLock(&lost))
	after(0, 1, "the lock is known to be lost")
	after(time.Hour, 0, "a call with a live goroutine is live")
}
