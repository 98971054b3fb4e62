// Package guardtest keeps recovery from turning a bug into a green test.
//
// A recovered panic is only an error, and a test that expects some error, or
// ignores one, passes on it. A [Recorder] fails that test:
//
//	crashes := guardtest.New(t)
//	g := guard.New(guard.Options{Reporters: []report.Reporter{crashes}})
//
// Where the test cannot reach the guard, as in a plugin's own process or in
// helpers under terraform-plugin-testing, give it the recorder's folder:
//
//	t.Setenv("PLUGSAFE_DIR", guardtest.New(t).Dir())
package guardtest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/report/publish"
	"github.com/plugsafe/plugsafe/internal/report/store"
)

type inline = publish.Inline //nolint:unused // embedded for its method

// A Recorder is a reporter that records crashes. A guard gives it each one
// before the call that crashed returns, so a test needs no Flush.
type Recorder struct {
	inline //nolint:unused // see above

	t   testing.TB
	dir string

	mu       sync.Mutex
	crashes  []*diag.Crash
	expected []string
}

// New returns a recorder that fails t, as the test ends, for each crash that was
// not expected and for each expected one that did not happen.
func New(t testing.TB) *Recorder {
	t.Helper()
	r := &Recorder{t: t, dir: t.TempDir()}
	t.Cleanup(r.check)
	return r
}

// Expect allows the crashes whose message, culprit or kind contains text, and
// requires at least one.
func (r *Recorder) Expect(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.expected = append(r.expected, text)
}

// Dir returns a folder for PLUGSAFE_DIR. A report in it counts as a crash.
func (r *Recorder) Dir() string { return r.dir }

// Report implements report.Reporter.
func (r *Recorder) Report(_ context.Context, c *diag.Crash) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.crashes = append(r.crashes, c)
	return nil
}

// Crashes returns the crashes so far: those that were reported, in order, then
// one for each other report in [Recorder.Dir].
func (r *Recorder) Crashes() []*diag.Crash {
	r.mu.Lock()
	crashes := slices.Clone(r.crashes)
	r.mu.Unlock()
	paths, err := store.Dir(r.dir).Files()
	if err != nil {
		r.t.Errorf("guardtest: %v", err)
	}
	for _, path := range paths {
		stored, err := store.Read(path)
		if err != nil {
			r.t.Errorf("guardtest: %v", err)
		} else if !slices.ContainsFunc(crashes, func(c *diag.Crash) bool { return c.ID == stored.Crash.ID }) {
			crashes = append(crashes, stored.Crash)
		}
	}
	return crashes
}

func (r *Recorder) check() {
	r.t.Helper()
	crashes := r.Crashes()
	r.mu.Lock()
	defer r.mu.Unlock()
	told := map[string]bool{}
	for _, c := range crashes {
		if !told[c.ID] && !slices.ContainsFunc(r.expected, func(text string) bool { return matches(c, text) }) {
			told[c.ID] = true
			r.t.Errorf("unexpected crash:\n%s", c.Markdown())
		}
	}
	for _, text := range r.expected {
		if !slices.ContainsFunc(crashes, func(c *diag.Crash) bool { return matches(c, text) }) {
			r.t.Errorf("expected a crash with %q, but there was none", text)
		}
	}
}

func matches(c *diag.Crash, text string) bool {
	return strings.Contains(c.Message, text) || strings.Contains(c.Culprit, text) || strings.Contains(c.Kind, text)
}
