//go:build stress

package stress

import (
	"errors"
	"fmt"
	"net/rpc"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/internal/testplugin"
	"github.com/plugsafe/plugsafe/recover/pluginguard"
)

// loadNetRPC makes n calls, 64 at a time, of which every tenth panics, and asks
// the plugin for each of those crashes. ids makes every message a new one.
func loadNetRPC(t *testing.T, client *pluginguard.Client, conn *rpc.Client, ids *atomic.Int64, n int64) {
	last := ids.Load() + n
	defer ids.Store(last)
	var workers sync.WaitGroup
	for range 64 {
		workers.Add(1)
		go func() {
			defer workers.Done()
			for i := ids.Add(1); i <= last && !t.Failed(); i = ids.Add(1) {
				id, reply := strconv.FormatInt(i, 10), ""
				if i%10 != 0 {
					if err := conn.Call("Plugin.Do", "echo "+id, &reply); reply != id || err != nil {
						t.Errorf("call %s: %q, %v", id, reply, err)
					}
					continue
				}
				err := client.Explain(ctx, conn.Call("Plugin.Do", "print "+id, &reply))
				var crash *diag.Crash
				if !errors.As(err, &crash) || crash.Message != `cannot use ["`+id+`"]` {
					t.Errorf("call %s: %v", id, err)
				}
			}
		}()
	}
	workers.Wait()
}

func TestAQuarterOfAMillionNetRPCCalls(t *testing.T) {
	dir := t.TempDir()
	client := pluginguard.NewClient(nil, testplugin.Config(testplugin.Built(t), testkit.Env("PLUGSAFE_DIR="+dir), "-netrpc"))
	conn := testplugin.Dispense[*rpc.Client](t, client, "netrpc")
	var ids atomic.Int64
	var firstGoroutines, firstHeap int
	start := time.Now()
	for round := 1; round <= 5; round++ {
		loadNetRPC(t, client, conn, &ids, 50_000)
		var stats string
		var goroutines, heap int
		_ = conn.Call("Plugin.Do", "sleep 500ms; stats; stats", &stats) // the second collection empties the pools
		if _, err := fmt.Sscan(stats, &goroutines, &heap); err != nil {
			t.Fatal(err)
		}
		t.Logf("%6d calls in %5.1f s: %d goroutines, %d kB of heap", ids.Load(), time.Since(start).Seconds(), goroutines, heap/1000)
		if round == 1 { // by now the plugin keeps as many crashes as it ever will
			firstGoroutines, firstHeap = goroutines, heap
		}
		if goroutines > firstGoroutines || heap > firstHeap+1<<20 {
			t.Errorf("grew from %d goroutines and %d kB", firstGoroutines, firstHeap/1000)
		}
	}
	client.Kill()
	reports, _ := testkit.ReportText(t, dir)
	testkit.Contains(t, reports, `"count": 25000,`)
}
