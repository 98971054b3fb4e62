package explain_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/guard"
)

// The test binary runs itself to get real traces from this version of Go.
const bugVariable = "EXPLAIN_TEST_BUG"

func TestMain(m *testing.M) {
	name := os.Getenv(bugVariable)
	if name == "" {
		os.Setenv("PLUGSAFE_DIR", "off")
		os.Exit(m.Run())
	}
	if path := os.Getenv("EXPLAIN_TEST_CRASH_FILE"); path != "" {
		f, _ := os.Create(path)
		_ = debug.SetCrashOutput(f, debug.CrashOptions{})
	}
	pprof.Do(context.Background(), pprof.Labels("rpc", "Apply [x]: y"), func(context.Context) { go bugs[name].run() })
	make(chan bool) <- true
}

type queue struct{ retry *struct{ limit int } }

//go:noinline
func (q *queue) retryLimit() int { return q.retry.limit }

type pages[T any] struct{ items []T }

//go:noinline
func (p *pages[T]) at(i int) T { return p.items[i] }

func inlinedAssertion(v any) string { return v.(string) }

//go:noinline
func credit(ledger map[string]int) { ledger["a"]++ }

//go:noinline
func inTransaction(f func()) {
	defer func() { panic(errors.Join(errors.New("rolled back"), recover().(error))) }()
	f()
}

//go:noinline
func complain() {
	panic("the zone is not ready, and the retry budget for this account has been used up\nsecond line")
}

//go:noinline
func misuseLibrary() { _ = strings.Repeat("x", -1) }

//go:noinline
func visitNode(depth int) int { return visitEdge(depth+1) + leaf(depth) }

//go:noinline
func visitEdge(depth int) int { return leaf(depth) + visitNode(depth+1) }

//go:noinline
func leaf(depth int) int {
	var pad [200]int
	pad[depth%200] = depth
	return pad[(depth+1)%200]
}

//go:noinline
func unlockTwice() { new(sync.Mutex).Unlock() }

//go:noinline
func writeForever(m map[int]int) {
	for i := 0; ; i++ {
		m[0] = i & 1
	}
}

// Only the reader can fail, so the trace is the same on every run.
//
//go:noinline
func readForever(m map[int]int) {
	for m[0] >= 0 {
		runtime.KeepAlive(m)
	}
}

type bug struct {
	cause         diag.Cause
	kind, culprit string
	run           func()
}

var bugs = map[string]bug{
	"nil":       {diag.CausePanic, "nil-dereference", "(*queue).retryLimit", func() { new(queue).retryLimit() }},
	"generic":   {diag.CausePanic, "index", "(*pages[...]).at", func() { new(pages[string]).at(3) }},
	"inlined":   {diag.CausePanic, "type-assertion", "inlinedAssertion", func() { inlinedAssertion(os.Args) }},
	"repanic":   {diag.CausePanic, "nil-map", "credit", func() { inTransaction(func() { credit(nil) }) }},
	"text":      {diag.CausePanic, "", "complain", complain},
	"library":   {diag.CausePanic, "", "misuseLibrary", misuseLibrary},
	"unlock":    {diag.CauseFatalError, "", "unlockTwice", unlockTwice},
	"recursion": {diag.CauseFatalError, "stack-overflow", "visitEdge", func() { debug.SetMaxStack(1 << 20); visitNode(0) }},
	"race": {diag.CauseFatalError, "concurrent-map", "readForever", func() {
		runtime.GOMAXPROCS(4)
		m := map[int]int{0: 0}
		go writeForever(m)
		readForever(m)
	}},
}

const here = "github.com/plugsafe/plugsafe/diag/explain_test."

// traceOf returns what a process prints when it dies of a bug.
func traceOf(t testing.TB, name string, env ...string) string {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = testkit.Env(append([]string{bugVariable + "=" + name, "GOTRACEBACK=single", "GORACE=log_path=" + filepath.Join(t.TempDir(), "race")}, env...)...)
	out, err := cmd.CombinedOutput()
	if err == nil {
		t.Fatalf("%s did not crash:\n%s", name, out)
	}
	return string(out)
}

// caught returns the crash that a guard makes of a bug.
func caught(t testing.TB, name string, opts guard.Options) *diag.Crash {
	t.Helper()
	if opts.Logger == nil {
		opts.Logger = hclog.NewNullLogger()
	}
	g := guard.New(opts)
	err := g.Go(context.Background(), func(context.Context) error { bugs[name].run(); return nil })()
	var crash *diag.Crash
	if !errors.As(err, &crash) || g.Flush(context.Background()) != nil {
		t.Fatalf("%s gave %v", name, err)
	}
	return crash
}
