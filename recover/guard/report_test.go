package guard_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/report/store"
	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/report"
)

func TestAThousandRepeatsAreOneReport(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PLUGSAFE_DIR", dir)
	g := newRecorder(guard.Options{})
	var wg sync.WaitGroup
	for range 10 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range 100 {
				_ = g.Do(ctx, dereference)
			}
		}()
	}
	wg.Wait()
	crashes, log := g.seen(t)
	paths, _ := store.Dir(dir).Files()
	if len(paths) != 1 || len(crashes) != 1000 || strings.Count(log, "\n") != 4 {
		t.Fatalf("%d reports, %d crashes, and the log:\n%s", len(paths), len(crashes), log)
	}
	r, err := store.Read(paths[0])
	if err != nil || r.Count != 1000 || r.Crash.ID != crashes[999].ID {
		t.Fatalf("got %+v, %v", r, err)
	}

	// Another process shows the same id, and counts on.
	later := newRecorder(guard.Options{})
	_ = later.Do(ctx, dereference)
	later.seen(t)
	c := crashOf(t, later.Do(ctx, dereference))
	later.seen(t)
	if r, _ := store.Read(paths[0]); c.ID != r.Crash.ID || r.Count != 1002 || filepath.Base(c.Report) != c.ID[:12]+".json" {
		t.Errorf("id %s and report %s, but stored %+v", c.ID, c.Report, r)
	}
}

func TestUnwritableFolderNamesNoReport(t *testing.T) {
	dir := t.TempDir()
	testkit.Write(t, dir, "file", "")
	t.Setenv("PLUGSAFE_DIR", filepath.Join(dir, "file", "reports"))
	g := newRecorder(guard.Options{})
	c := crashOf(t, g.Do(ctx, dereference))
	crashes, log := g.seen(t)
	testkit.Contains(t, log, "could not keep a report")
	if c.Report != "" || len(c.ID) != 32 || len(crashes) != 1 {
		t.Errorf("report %q, id %q, %d reported", c.Report, c.ID, len(crashes))
	}
}

type stuckWriter chan struct{}

func (w stuckWriter) Write(p []byte) (int, error) {
	<-w
	return len(p), nil
}

// Each of these would hang the test if the call waited for it.
func TestStuckDiskLogAndReporterDoNotHoldTheCall(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PLUGSAFE_DIR", dir)
	release := make(stuckWriter)
	g := guard.New(guard.Options{
		Logger:    hclog.New(&hclog.LoggerOptions{Output: release}),
		Reporters: []report.Reporter{report.Func(func(context.Context, *diag.Crash) error { <-release; return nil })},
	})
	_ = store.Dir(dir).Locked(func() error {
		for range 3000 {
			if c := crashOf(t, g.Do(ctx, dereference)); c.Report != "" {
				t.Fatalf("names %s, which is not written", c.Report)
			}
		}
		return nil
	})
	expired, cancel := context.WithCancel(ctx)
	cancel()
	if err := g.Flush(expired); !errors.Is(err, context.Canceled) {
		t.Errorf("Flush gave %v", err)
	}
	close(release)
	if err := g.Flush(ctx); err != nil {
		t.Error(err)
	}
	stored, _ := testkit.ReportText(t, dir)
	testkit.Contains(t, stored, `"count": 3000`)
}

func TestBadReportersHarmNobody(t *testing.T) {
	g := newRecorder(guard.Options{Reporters: []report.Reporter{
		nil,
		report.Func(func(context.Context, *diag.Crash) error { return os.ErrPermission }),
		report.Func(func(_ context.Context, c *diag.Crash) error { c.Frames[0].Function = "changed"; panic("reporter") }),
		report.Func(func(ctx context.Context, _ *diag.Crash) error { return exit(ctx) }),
	}})
	for range 3 {
		if c := crashOf(t, g.Do(ctx, dereference)); c.Frames[0].Function != c.Culprit {
			t.Errorf("a reporter changed the crash: %+v", c.Frames[0])
		}
	}
	if crashes, log := g.seen(t); len(crashes) != 3 || strings.Count(log, "a plugsafe reporter failed") != 3 {
		t.Errorf("%d crashes, and the log:\n%s", len(crashes), log)
	}
}

func TestCrashesThatCouldNotBeWrittenAreCountedLater(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "reports")
	testkit.Write(t, parent, "reports", "a file is in the way")
	t.Setenv("PLUGSAFE_DIR", dir)
	g := guard.New(guard.Options{Logger: hclog.NewNullLogger()})
	for i := range 3 {
		if i == 2 {
			os.Remove(dir)
		}
		_ = g.Do(ctx, dereference)
		if err := g.Flush(ctx); err != nil {
			t.Fatal(err)
		}
	}
	stored, _ := testkit.ReportText(t, dir)
	testkit.Contains(t, stored, `"count": 3,`)
}

func TestAHealthyRunWarnsOfNothing(t *testing.T) {
	for _, name := range []string{"PLUGSAFE_DIR", "HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, "")
	}
	var log strings.Builder
	g := guard.New(guard.Options{Logger: hclog.New(&hclog.LoggerOptions{Output: &log}), KnownIssues: []byte("{")})
	if err := g.Flush(ctx); err != nil || log.Len() > 0 {
		t.Fatalf("%v, and logged:\n%s", err, &log)
	}
	_ = g.Do(ctx, dereference)
	if err := g.Flush(ctx); err != nil {
		t.Fatal(err)
	}
	testkit.Contains(t, log.String(), "could not keep a report", "could not read the known issues")
}
