package calllog

import (
	"bytes"
	"context"
	"io"
	"os"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/terraform-plugin-log/tfsdklog"
)

// terraform-plugin-go makes each call's loggers itself, and takes no writer. But if
// the context holds a "sink" logger, as it does in acceptance tests, it derives
// them from that. We put one there that writes what the usual ones would.

// firstStderr is standard error before go-plugin swaps it for a pipe.
var firstStderr = os.Stderr

// Options repeat those of the provider's server, which a sink takes the place of.
type Options struct {
	WithoutLocation, WithoutStderrOverride bool
	// OnlyRequestID keeps no lines.
	OnlyRequestID bool
}

// A TFLog taps the tflog lines of calls. A nil one does nothing.
type TFLog struct {
	options Options
	// sinkKey and optionsKey are where a context holds the sink and its options.
	sinkKey, optionsKey any
}

// NewTFLog returns nil if terraform-plugin-log no longer finds a sink in the way
// that we know. Calls then log as ever, and reports lack those lines.
func NewTFLog(options Options) *TFLog {
	// Without a sink this also notes the SDK's level, which spares the framework
	// the making of lines that nobody wants. With one it never would.
	tfsdklog.NewRootSDKLogger(context.Background(), tfsdklog.WithLevelFromEnv("TF_LOG_SDK"))

	// The keys are of a private type, so we see what a new logger asks its context for.
	asked := &keyRecorder{Context: context.Background()}
	func() {
		defer func() { _ = recover() }() // it is not given what it expects
		tfsdklog.NewRootSDKLogger(asked)
	}()
	if len(asked.keys) != 2 {
		return nil
	}
	t := &TFLog{options: options, sinkKey: asked.keys[0], optionsKey: asked.keys[1]}
	if !t.works() {
		return nil
	}
	return t
}

// A keyRecorder has a sink, and notes each key that it is asked for.
type keyRecorder struct {
	context.Context
	keys []any
}

func (r *keyRecorder) Value(key any) any {
	if !slices.Contains(r.keys, key) {
		r.keys = append(r.keys, key)
	}
	if key == r.keys[0] {
		return hclog.NewNullLogger()
	}
	return &hclog.LoggerOptions{}
}

// works logs a line through a subsystem's logger, which takes both keys to make.
func (t *TFLog) works() bool {
	var written bytes.Buffer
	ctx := tfsdklog.NewSubsystem(tfsdklog.NewRootSDKLogger(t.withSink(context.Background(), &written)), "plugsafe")
	tfsdklog.SubsystemError(ctx, "plugsafe", "a trial")
	return bytes.Contains(written.Bytes(), []byte(`"@module":"sdk.plugsafe"`))
}

// Into returns a context for a call, whose tflog lines are also kept in l.
func (t *TFLog) Into(ctx context.Context, l *Log) context.Context {
	if t == nil {
		return ctx
	}
	out := firstStderr
	if t.options.WithoutStderrOverride {
		out = os.Stderr
	}
	return t.withSink(ctx, &callWriter{out: out, log: l, onlyRequestID: t.options.OnlyRequestID})
}

func (t *TFLog) withSink(ctx context.Context, out io.Writer) context.Context {
	options := &hclog.LoggerOptions{
		Level: hclog.Trace, JSONFormat: true, IndependentLevels: true, Output: out,
		IncludeLocation: !t.options.WithoutLocation, AdditionalLocationOffset: 1,
	}
	return context.WithValue(context.WithValue(ctx, t.sinkKey, hclog.New(options)), t.optionsKey, options)
}

// A callWriter is given each of one call's lines, whole and as JSON.
type callWriter struct {
	out           io.Writer
	log           *Log
	onlyRequestID bool
}

func (w *callWriter) Write(line []byte) (int, error) {
	if w.log.RequestID() == "" {
		id := string(field(line, `"tf_req_id":"`))
		w.log.mu.Lock()
		w.log.requestID = id
		w.log.mu.Unlock()
	}
	// The SDKs log dozens of lines of their own, which would push the provider's out.
	// The search starts at the "@", which is quicker to find than one quote of many.
	module, _, _ := bytes.Cut(field(line, `@module":"`), []byte("."))
	if !w.onlyRequestID && string(module) != "sdk" {
		w.log.add(line)
	}
	return w.out.Write(line)
}

// field returns the text from an opening up to the next quote. A message cannot
// pass for a field, since its own quotes are escaped.
func field(line []byte, opening string) []byte {
	_, rest, _ := bytes.Cut(line, []byte(opening))
	text, _, _ := bytes.Cut(rest, []byte(`"`))
	return text
}
