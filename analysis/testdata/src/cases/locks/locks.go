package locks

import (
	"context"
	"log"
	"sync"

	"golang.org/x/sync/semaphore"
)

func work() bool { return true }

func held(ctx context.Context, mu *sync.RWMutex, sem *semaphore.Weighted, slots chan bool, early bool) {
	mu.RLock() // want `panic in work would leave mu held`
	if early {
		mu.RUnlock()
		return
	}
	work()
	mu.RUnlock()

	if err := sem.Acquire(ctx, 1); err != nil { // want `leave sem held`
		return
	}
	work()
	sem.Release(1)

	slots <- true // want `leave slots held`
	work()
	<-slots

	mu.Lock() // want `panic below this line would leave mu held`
	if early {
		panic("too early")
	}
	mu.Unlock()
}

func fine(mu, other *sync.Mutex, results chan bool, early bool) {
	mu.Lock()
	log.Print("only a log line")
	if early {
		mu.Unlock()
		work()
		return
	}
	mu.Unlock()

	results <- true
	work()

	other.Lock()
	defer func() { other.Unlock() }()
	work()
}

func deferredAbove(mu *sync.Mutex) {
	defer mu.Unlock()
	for {
		mu.Lock()
		if work() {
			return
		}
		mu.Unlock()
	}
}

func deferredInAnotherFunction(mu *sync.Mutex) func() {
	mu.Lock()
	defer mu.Unlock()
	return func() {
		mu.Lock() // want `leave mu held`
		work()
		mu.Unlock()
	}
}
