// Package tracing runs the OpenTelemetry reporter that docs/guard.md shows.
package tracing

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/report"
)

func TestThePageShowsThisReporter(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(filepath.Join(testkit.Root(), path))
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	testkit.Contains(t, read("docs/guard.md"), read("test/otel/reporter.go"))
}

// crashInSpan returns the spans of one call that panics. The reporter runs before
// the call's span ends, or with late after it.
func crashInSpan(t *testing.T, late bool) []sdktrace.ReadOnlySpan {
	t.Setenv("PLUGSAFE_DIR", "off")
	recorder := tracetest.NewSpanRecorder()
	ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("test").Start(t.Context(), "call")
	start := make(chan struct{})
	held := report.Func(func(ctx context.Context, crash *diag.Crash) error {
		<-start
		return Spans(ctx, crash)
	})
	g := guard.New(guard.Options{Name: "acme", Logger: hclog.NewNullLogger(), Reporters: []report.Reporter{held}})
	_ = g.Do(guard.WithSecrets(ctx, "hunter2"), func(context.Context) error { panic("cannot use hunter2") })

	if late {
		span.End()
	}
	close(start)
	if err := g.Flush(ctx); err != nil {
		t.Fatal(err)
	}
	span.End()
	return recorder.Ended()
}

func checkException(t *testing.T, span sdktrace.ReadOnlySpan) {
	t.Helper()
	events := span.Events()
	if len(events) != 1 || events[0].Name != "exception" {
		t.Fatalf("got the events %v", events)
	}
	testkit.Contains(t, fmt.Sprint(events[0].Attributes), "acme crashed: cannot use [redacted]", "reporter_test.go")
}

func TestACrashIsOnTheCallsSpan(t *testing.T) {
	spans := crashInSpan(t, false)
	if len(spans) != 1 || spans[0].Status().Code != codes.Error {
		t.Fatalf("got %v", spans)
	}
	checkException(t, spans[0])
}

func TestALateCrashIsOnAChildOfTheCallsSpan(t *testing.T) {
	spans := crashInSpan(t, true)
	if len(spans) != 2 || spans[1].Parent().SpanID() != spans[0].SpanContext().SpanID() {
		t.Fatalf("got %v", spans)
	}
	checkException(t, spans[1])
}
