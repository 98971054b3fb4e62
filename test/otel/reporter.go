package tracing

import (
	"context"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/report"
)

// Spans goes into guard.Options.Reporters.
var Spans = report.Func(func(ctx context.Context, crash *diag.Crash) error {
	call := trace.SpanFromContext(ctx)
	call.RecordError(crash)
	call.SetStatus(codes.Error, crash.Summary())
	if !call.IsRecording() { // a repeat of a bug does not wait for reporters, so the span may have ended
		_, late := call.TracerProvider().Tracer("plugsafe").Start(ctx, "crash")
		late.RecordError(crash)
		late.End()
	}
	return nil
})
