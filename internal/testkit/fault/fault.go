// Package fault makes the plugins of our tests fail in real ways.
package fault

import (
	"fmt"
	"log"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/plugsafe/plugsafe/diag"
)

// Deaths are the faults that no recover can catch, and the cause of each.
var Deaths = map[string]diag.Cause{
	"goroutine": diag.CausePanic,
	"map":       diag.CauseFatalError,
	"overflow":  diag.CauseFatalError,
	"memory":    diag.CauseOutOfMemory,
	"kill":      diag.CauseKilled,
	"exit":      diag.CauseExit,
	"fatal":     diag.CauseExit,
}

type queue struct{ retries int }

var (
	noQueue *queue
	hoard   [][]byte
	held    sync.Mutex
)

// Inject fails in the named way. The default is a nil dereference; "print"
// panics with values.
//
//go:noinline
func Inject(how string, values ...any) {
	switch how {
	case "none":
		return
	case "print":
		panic(fmt.Sprintf("cannot use %q", values))
	case "goexit":
		runtime.Goexit()
	case "goroutine":
		go Inject("nil")
	case "goroutine-print":
		go Inject("print", values...)
	case "map":
		runtime.GOMAXPROCS(4)
		shared := map[int]int{}
		for range 4 {
			go scribble(shared)
		}
	case "overflow":
		debug.SetMaxStack(8 << 20)
		noQueue = &queue{descend(0)}
	case "memory":
		capMemory()
		for range 8 {
			hoard = append(hoard, make([]byte, min(32<<30, math.MaxInt)))
		}
	case "kill":
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
	case "stuck":
		held.Lock()
		held.Lock()
	case "exit":
		os.Exit(3)
	case "exit-0":
		os.Exit(0)
	case "fatal":
		log.Fatal("no profile named staging")
	default:
		noQueue.retries++
	}
	time.Sleep(time.Minute) // the process is about to die
}

func scribble(shared map[int]int) {
	for i := 0; ; i++ {
		shared[i%512] = i
	}
}

func descend(depth int) int {
	if depth < 0 {
		return 0
	}
	return descend(depth+1) + 1
}
