// Package guard turns a panic into an error that says what broke, where and
// while doing what.
//
// Make one [Guard] in main, and give it to an adapter (tfguard, tflintguard,
// pluginguard or grpcguard), or use it directly:
//
//	g := guard.New(guard.Options{Name: "acme", Version: version})
//
//	err := g.Do(ctx, work)     // a call
//	wait := g.Go(ctx, work)    // a goroutine
//	defer g.Recover(ctx, &err) // the rest of a function
//
// [Visit], [VisitDiags] and [VisitFunc] guard the callback of a graph walker.
//
// The error is a [*diag.Crash]. Before it is returned it is scrubbed, logged,
// kept on disk and given to the reporters, once, however many guards are nested.
//
// # Environment
//
//	PLUGSAFE_DIR      the folder of reports, or "off"; default: plugsafe in the user's cache folder
//	PLUGSAFE_PANIC=1  report, then let the panic go on: for debuggers and tests
//
// # Limits
//
// A guard covers one goroutine: start others with [Guard.Go]. It does not
// release a lock or undo a write that the panic interrupted. No recover catches
// a fatal error, such as concurrent map writes; package monitor explains those.
package guard

import (
	"context"
	"log/slog"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/recover/internal/core"
	"github.com/plugsafe/plugsafe/report"
)

// Options configure a [Guard]. All are optional.
type Options struct {
	// Name and Version identify the program. They default to its build info.
	Name    string
	Version string

	// IssueURL is where to file a bug, such as "https://github.com/acme/x/issues".
	IssueURL string

	// Reporters are told of each crash, on top of the log line and the report.
	Reporters []report.Reporter

	// Logger takes the log line. The default writes JSON to standard error, which
	// a go-plugin host files at the error level.
	Logger hclog.Logger

	// Scrub is the program's own rule for secrets. It gets each free text of a
	// crash after the built-in rules, and may be called concurrently. If it panics
	// or blocks, the text is withheld.
	Scrub func(string) string

	// KnownIssues is the content of a known-issues file, usually embedded. The
	// error for a bug that it lists gives the link, the fix and the workaround.
	KnownIssues []byte
}

// A Guard recovers from panics and reports them. It is safe for concurrent use.
//
// A nil *Guard works too: it uses the guard in the context, or else the one that
// the plugin is served through, or else one shared guard with the zero [Options].
type Guard core.Guard

// New returns a guard. It starts no goroutine and touches no file.
func New(opts Options) *Guard {
	return (*Guard)(core.New(core.Config{
		Name: opts.Name, Version: opts.Version, IssueURL: opts.IssueURL,
		Reporters: opts.Reporters, Logger: opts.Logger, Scrub: opts.Scrub, KnownIssues: opts.KnownIssues,
	}))
}

// From returns the guard that an adapter, [Guard.Go] or [Visit] put into the
// context, so that deep code needs no global. With none there it returns nil,
// which still recovers.
func From(ctx context.Context) *Guard { return (*Guard)(core.From(ctx)) }

// Do calls fn and returns its error, or the crash if it panics. It passes ctx
// on unchanged and allocates nothing, so add scopes and secrets before the call.
// It reports a runtime.Goexit, but cannot stop one.
func (g *Guard) Do(ctx context.Context, fn func(context.Context) error) error {
	return (*core.Guard)(g).Do(ctx, fn)
}

// Go calls fn on a new goroutine. wait blocks until fn has ended, and returns
// its error, or the crash if it panicked or called runtime.Goexit. wait may be
// called any number of times; the crash is reported even if it never is.
func (g *Guard) Go(ctx context.Context, fn func(context.Context) error) (wait func() error) {
	task := (*core.Guard)(g).Start(ctx, core.Call{Site: core.Caller(1)}, fn)
	return func() error {
		_, err := task.Wait()
		return err
	}
}

// Recover makes a panic the error result of the function that defers it:
//
//	func work(ctx context.Context) (err error) {
//		defer g.Recover(ctx, &err)
//
// Defer it directly: inside a closure it recovers nothing. It does not see a
// runtime.Goexit. With a nil errp the crash is only reported.
func (g *Guard) Recover(ctx context.Context, errp *error) {
	if crash := (*core.Guard)(g).Caught(ctx, recover()); crash != nil && errp != nil {
		core.SetError(errp, crash)
	}
}

// Flush waits until the reports are written and the reporters are done, or ctx
// ends. Every Serve does it at exit; other programs call it before theirs.
func (g *Guard) Flush(ctx context.Context) error { return (*core.Guard)(g).Flush(ctx) }

// With returns a context whose crashes carry the given scopes: what is being
// done, such as slog.String("vertex", addr).
//
// Inside an adapter's call, [Guard.Go] or [Visit], a crash also carries the
// latest scopes added by a function that was still running.
func With(ctx context.Context, scopes ...slog.Attr) context.Context { return core.With(ctx, scopes) }

// WithSecrets returns a context whose crashes never show the given values,
// whole or in part, however they are quoted, escaped or encoded.
//
// Inside an adapter's call, [Guard.Go] or [Visit], they are hidden for the rest
// of that call. [Guard.Do] and [Guard.Recover] on their own know only the
// context that they were given.
func WithSecrets(ctx context.Context, values ...string) context.Context {
	return core.WithSecrets(ctx, values)
}
