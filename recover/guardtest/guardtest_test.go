package guardtest_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/guardtest"
	"github.com/plugsafe/plugsafe/report"
)

// A spy takes the failures that would be the test's.
type spy struct {
	testing.TB
	failures []string
}

func (s *spy) Errorf(format string, args ...any) {
	s.failures = append(s.failures, fmt.Sprintf(format, args...))
}

func crash(message string, reporters ...report.Reporter) {
	g := guard.New(guard.Options{Reporters: reporters, Logger: hclog.NewNullLogger()})
	_ = g.Do(context.Background(), func(context.Context) error { panic(message) })
	_ = g.Flush(context.Background())
}

func TestRecorder(t *testing.T) {
	for name, tc := range map[string]struct {
		test func(*testing.T, *guardtest.Recorder)
		want string
	}{
		"healthy":    {func(*testing.T, *guardtest.Recorder) {}, ""},
		"unexpected": {func(_ *testing.T, r *guardtest.Recorder) { crash("boom", r) }, "unexpected crash"},
		"expected":   {func(_ *testing.T, r *guardtest.Recorder) { r.Expect("boom"); crash("boom", r) }, ""},
		"another":    {func(_ *testing.T, r *guardtest.Recorder) { r.Expect("boom"); crash("boom", r); crash("bang", r) }, "bang"},
		"missing":    {func(_ *testing.T, r *guardtest.Recorder) { r.Expect("boom") }, "there was none"},
		"on disk":    {func(t *testing.T, r *guardtest.Recorder) { t.Setenv("PLUGSAFE_DIR", r.Dir()); crash("boom") }, "boom"},
		"both ways":  {func(t *testing.T, r *guardtest.Recorder) { t.Setenv("PLUGSAFE_DIR", r.Dir()); crash("boom", r) }, "boom"},
	} {
		s := &spy{}
		t.Run(name, func(t *testing.T) {
			t.Setenv("PLUGSAFE_DIR", "off")
			s.TB = t
			tc.test(t, guardtest.New(s))
		})
		if len(s.failures) != min(len(tc.want), 1) || !strings.Contains(strings.Join(s.failures, ""), tc.want) {
			t.Errorf("%s: got %q, want %q", name, s.failures, tc.want)
		}
	}
}

func TestNoCrashIsSkippedOrLate(t *testing.T) {
	t.Setenv("PLUGSAFE_DIR", "off")
	r := guardtest.New(t)
	r.Expect("index")
	g := guard.New(guard.Options{Reporters: []report.Reporter{r}, Logger: hclog.NewNullLogger()})
	for i := range 5000 {
		_ = g.Do(context.Background(), func(context.Context) error { return []error{}[i] })
	}
	if n := len(r.Crashes()); n != 5000 {
		t.Errorf("recorded %d", n)
	}
}
