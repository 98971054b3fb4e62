package tfguardtest

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"

	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// label is the key of the pprof label that marks a test's goroutine. Every
// goroutine inherits the labels of the one that started it, so the mark reaches
// the provider's server and whatever its calls start.
const label = "plugsafe_test"

var tests = testTable{guards: map[string]*core.Guard{}}

// A testTable holds the guard of each running test, by the value of its label.
type testTable struct {
	mu     sync.Mutex
	guards map[string]*core.Guard
}

func (table *testTable) enter(t testing.TB, newGuard func() *core.Guard) *core.Guard {
	mark := fmt.Sprintf("%p", t)
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(label, mark)))

	table.mu.Lock()
	defer table.mu.Unlock()
	if table.guards[mark] == nil {
		table.guards[mark] = newGuard()
		t.Cleanup(func() {
			table.mu.Lock()
			defer table.mu.Unlock()
			delete(table.guards, mark)
		})
	}
	return table.guards[mark]
}

// current returns the guard of the test that the current goroutine works for, or nil.
func (table *testTable) current() *core.Guard {
	table.mu.Lock()
	defer table.mu.Unlock()
	if len(table.guards) == 0 {
		return nil
	}
	// Only a profile shows a goroutine's labels. Ours is the one that is writing it.
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder cannot fail
	for _, record := range strings.Split(profile.String(), "\n\n") {
		if strings.Contains(record, "runtime/pprof.writeGoroutine") {
			_, rest, _ := strings.Cut(record, `"`+label+`":"`)
			mark, _, _ := strings.Cut(rest, `"`)
			return table.guards[mark]
		}
	}
	return nil
}
