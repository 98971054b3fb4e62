package goroutines

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
)

func fixed(ctx context.Context, tasks []func() error, results chan int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return work() }) // want `so that Wait returns it`
	group.Go(func() error {                  // want `so that Wait returns it`
		err := work()
		if err != nil {
			return err
		}
		results <- 1
		return nil
	})
	group.Go(func() (failure error) { // want `so that Wait returns it`
		defer close(results)
		return work()
	})
	group.Go(work) // want `so that Wait returns it`
	for i := range tasks {
		if !group.TryGo(tasks[i]) { // want `so that Wait returns it`
			break
		}
	}
	return group.Wait()
}

func contextChangesLater(ctx context.Context, group *errgroup.Group) {
	group.Go(work) // want `so that Wait returns it`
	ctx = context.WithoutCancel(ctx)
}

func errorIsDropped() {
	var group errgroup.Group
	group.Go(work) // want `nothing would read`
	_ = group.Wait()
}

func wouldHang(group *errgroup.Group, mu *sync.Mutex, results chan error, slots chan bool) {
	group.Go(func() error { // want `leave others waiting`
		results <- work()
		return nil
	})
	group.Go(func() error { // want `leave others waiting`
		if err := work(); err != nil {
			results <- err
			return err
		}
		return nil
	})
	group.Go(func() error { // want `leave others waiting`
		err := work()
		<-slots
		return err
	})
	group.Go(func() error { // want `leave others waiting`
		mu.Lock() // want `leave mu held`
		err := work()
		mu.Unlock()
		return err
	})
}
