package calllog

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/terraform-plugin-log/tflog"
	"github.com/hashicorp/terraform-plugin-log/tfsdklog"
)

// callContext makes the loggers as terraform-plugin-go does for each call.
func callContext(ctx context.Context) context.Context {
	ctx = tfsdklog.NewRootProviderLogger(tfsdklog.NewRootSDKLogger(ctx), tfsdklog.WithLogName("acme"))
	return tflog.SetField(tfsdklog.SetField(ctx, "tf_req_id", "id-1"), "tf_req_id", "id-1")
}

func TestTFLogLinesAreKeptAndPassedOn(t *testing.T) {
	var l Log
	var out bytes.Buffer
	ctx := callContext(NewTFLog(Options{}).withSink(context.Background(), &callWriter{out: &out, log: &l}))
	tfsdklog.Trace(ctx, "Received request")
	tflog.Debug(ctx, `not "@module":"sdk"`, map[string]any{"status": 404})
	tflog.SubsystemWarn(tflog.NewSubsystem(ctx, "api"), "api", strings.Repeat("long ", 1000))

	got := l.Lines()
	if len(got) != 2 || got[0] != `[DEBUG] not "@module":"sdk" status=404` || !strings.HasPrefix(got[1], "[WARN] long long") || len(got[1]) > maxBytes {
		t.Errorf("got %q", got)
	}
	if l.RequestID() != "id-1" || strings.Count(out.String(), "calllog_test.go:") != 3 {
		t.Errorf("got the id %q, and passed on\n%s", l.RequestID(), &out)
	}
}

func TestOnlyTheLastLinesAreKept(t *testing.T) {
	var l Log
	w := tap{io.Discard, func() *Log { return &l }}
	var want []string
	for i := range 2 * maxLines {
		log.New(w, "", log.LstdFlags).Printf("[INFO] step %d", i)
		want = append(want, fmt.Sprint("[INFO] step ", i))
	}
	hclog.New(&hclog.LoggerOptions{Output: w, Color: hclog.AutoColor}).Warn("done", "n", 1)
	want = append(want[maxLines+1:], "[WARN]  done: n=1")
	if got := l.Lines(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
