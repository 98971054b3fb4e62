package report_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/report"
)

func divide(context.Context) error {
	var workers []string
	return fmt.Errorf("%d jobs each", 10/len(workers))
}

func ExampleSlog() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{
		// Leave out what differs from run to run.
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			switch a.Key {
			case slog.TimeKey, "crash_id", "report", "stack":
				return slog.Attr{}
			}
			return a
		},
	}))
	g := guard.New(guard.Options{
		Name: "acme", Version: "1.4.2",
		Reporters: []report.Reporter{report.Slog(logger)},
		Logger:    hclog.NewNullLogger(), // or the crash is logged twice
	})

	ctx := guard.With(context.Background(), slog.String("vertex", "queue.jobs"))
	_ = g.Do(ctx, divide)
	_ = g.Flush(ctx)
	// Output:
	// level=ERROR msg="plugsafe recovered from a crash" cause=panic kind=divide-by-zero error="runtime error: integer divide by zero" culprit=github.com/plugsafe/plugsafe/report_test.divide fingerprint=798245dd34484f87 program=acme version=1.4.2 scope.vertex=queue.jobs count=1
}

// A host logs the crash of a plugin.
func ExampleHclog() {
	logger := hclog.New(&hclog.LoggerOptions{Name: "host", Output: os.Stdout, DisableTime: true})
	crash := &diag.Crash{Cause: diag.CauseKilled, Message: "signal: killed", Build: diag.Build{Name: "acme"}, Count: 1}

	_ = report.Hclog(logger).Report(context.Background(), crash)
	// Output:
	// [ERROR] host: plugsafe recorded a crash: cause=killed error="signal: killed" program=acme count=1
}

// A custom reporter that announces each bug once.
func ExampleFunc() {
	announce := report.Func(func(_ context.Context, c *diag.Crash) error {
		if c.Count == 1 { // repeats arrive too
			fmt.Println("new bug in", c.Build.Name+":", c.Kind)
		}
		return nil
	})
	g := guard.New(guard.Options{Name: "acme", Reporters: []report.Reporter{announce}, Logger: hclog.NewNullLogger()})

	ctx := context.Background()
	for range 3 {
		_ = g.Do(ctx, divide)
	}
	_ = g.Flush(ctx)
	// Output:
	// new bug in acme: divide-by-zero
}
