package goroutines

import (
	"context"
	"io"
	"log"
	"sync"
	"time"

	"github.com/plugsafe/plugsafe/recover/guard"
	"golang.org/x/sync/singleflight"
)

func work() error { return nil }

func logPanic() { log.Print(recover()) }

func careful() {
	defer logPanic()
	_ = work()
}

func reported(ctx context.Context, wg *sync.WaitGroup, done chan error, fn func(), list []int) {
	go work()                         // want `if nothing waits for it`
	go fn()                           // want `if nothing waits for it`
	go func() { list[0]++ }()         // want `if nothing waits for it`
	time.AfterFunc(time.Second, fn)   // want `if nothing waits for it`
	go func() { done <- work() }()    // want `would hide it from whoever waits`
	wg.Go(func() { log.Panic("no") }) // want `would hide it from whoever waits`

	go func() { // want `drops its crash`
		defer guard.From(ctx).Recover(ctx, nil)
		done <- work()
	}()
}

func upload(w *io.PipeWriter) {
	go func() { // want `would hide it from whoever waits`
		defer w.Close()
		_ = work()
	}()
}

func shared(ctx context.Context, group *singleflight.Group) {
	group.DoChan("key", func() (any, error) { return nil, work() }) // want `each caller gets it as an error`
	group.DoChan("key", func() (_ any, err error) {
		defer guard.From(ctx).Recover(ctx, &err)
		return nil, work()
	})
	_, _, _ = group.Do("key", func() (any, error) { return nil, work() })
}

func fine(ctx context.Context, cancel context.CancelFunc, wg *sync.WaitGroup, done chan error) {
	go careful()
	go wg.Wait()
	time.AfterFunc(time.Second, cancel)
	go func() {
		wg.Wait()
		close(done)
	}()
	go func() {
		defer func() { _ = recover() }()
		_ = work()
	}()
	go func() {
		defer guard.From(ctx).Recover(ctx, nil)
		_ = work()
	}()
	go func() {
		done <- guard.From(ctx).Do(ctx, func(context.Context) error { return work() })
	}()
}
