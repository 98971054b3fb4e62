// Package core is the guard itself: the one place that recovers. Package guard
// is its public face, and the adapters use the rest.
package core

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/known"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
	"github.com/plugsafe/plugsafe/internal/report/store"
	"github.com/plugsafe/plugsafe/report"
)

// Config is guard.Options.
type Config struct {
	Name, Version, IssueURL string
	Reporters               []report.Reporter
	Logger                  hclog.Logger
	Scrub                   func(string) string
	KnownIssues             []byte
}

// A Guard turns panics into crashes, and reports them. The zero value works.
type Guard struct {
	config Config
	stderr io.Writer
	// nilPanics is GODEBUG=panicnil=1, under which recover cannot see panic(nil).
	nilPanics bool
	// watcher is the monitor, if one was started.
	watcher atomic.Pointer[Watcher]
	ambient atomic.Pointer[func() Call]

	once   sync.Once
	loaded loaded

	secrets processSecrets

	stacks stackCache
	exits  exitLog

	mu   sync.Mutex
	bugs map[bugKey]*bug
}

// loaded is what a healthy run does not pay for until it flushes.
type loaded struct {
	build diag.Build

	// These two wait for a crash, since a fault in either is logged.
	opening sync.Once
	known   known.Issues
	dir     store.Dir // empty for none

	// log is first, then the user's reporters.
	sinks  []*sink
	logger hclog.Logger
}

// New returns a guard.
func New(config Config) *Guard {
	config.Reporters = append([]report.Reporter(nil), config.Reporters...)
	return &Guard{config: config, stderr: logOutput(), nilPanics: nilPanics()}
}

func nilPanics() (invisible bool) {
	defer func() { invisible = recover() == nil }()
	var nothing error
	panic(nothing)
}

func (g *Guard) load() *loaded {
	g.once.Do(func() {
		l := &g.loaded
		l.build = buildOf(g.config)
		if l.logger = g.config.Logger; l.logger == nil {
			l.logger = hclog.New(&hclog.LoggerOptions{JSONFormat: true, Output: cmp.Or(g.stderr, logOutput())})
		}
		l.sinks = []*sink{{reporter: report.Hclog(l.logger)}}
		for _, r := range g.config.Reporters {
			if r != nil {
				l.sinks = append(l.sinks, &sink{reporter: r, log: l.warn})
			}
		}
	})
	return &g.loaded
}

// open is load for a crash.
func (g *Guard) open() *loaded {
	l := g.load()
	l.opening.Do(func() {
		var err error
		if l.dir, err = store.Open(); err != nil && !errors.Is(err, store.ErrOff) {
			l.warn("plugsafe could not keep a report", "error", err.Error())
		}
		if len(g.config.KnownIssues) > 0 {
			if l.known, err = known.Parse(g.config.KnownIssues); err != nil {
				l.warn("plugsafe could not read the known issues", "error", err.Error())
			}
		}
	})
	return l
}

// Warn logs a warning without waiting for it: nobody may be reading stderr.
func (g *Guard) Warn(message string, pairs ...any) { g.load().warn(message, pairs...) }

func (l *loaded) warn(message string, pairs ...any) {
	l.sinks[0].push(true, func() error {
		l.logger.Warn(message, pairs...)
		return nil
	})
}

// Build describes the running program.
func (g *Guard) Build() diag.Build { return g.load().build }

func buildOf(config Config) diag.Build {
	b := diag.Build{
		Name: config.Name, Version: config.Version, IssueURL: config.IssueURL,
		GoVersion: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH,
	}
	var file string
	if len(os.Args) > 0 {
		file = strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	}
	// These hosts fix the file's name, and the main package may have any.
	if strings.HasPrefix(file, "terraform-provider-") || strings.HasPrefix(file, "tflint-ruleset-") {
		name, _, _ := strings.Cut(file, "_v")
		b.Name = cmp.Or(b.Name, name)
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		FillBuild(&b, info)
	}
	b.Name = cmp.Or(b.Name, file)
	return b
}

// FillBuild completes b from a program's build info.
func FillBuild(b *diag.Build, info *debug.BuildInfo) {
	b.Module, b.GoVersion = info.Main.Path, info.GoVersion
	if info.Path != "" && info.Path != "command-line-arguments" {
		b.Name = cmp.Or(b.Name, path.Base(symbol.Unversioned(info.Path)))
	}
	if info.Main.Version != "(devel)" {
		b.Version = cmp.Or(b.Version, info.Main.Version)
	}
	for _, s := range info.Settings {
		switch s.Key {
		case "vcs.revision":
			b.Revision = s.Value
		case "GOOS":
			b.OS = s.Value
		case "GOARCH":
			b.Arch = s.Value
		}
	}
}
