package tfguard

import (
	"context"
	"io"
	"log"
	"os"
	"testing"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	"github.com/hashicorp/terraform-plugin-log/tfsdklog"

	"github.com/plugsafe/plugsafe/recover/internal/core"
	"github.com/plugsafe/plugsafe/recover/tfguard/internal/calllog"
)

// BenchmarkLogLines is what a healthy call's logging costs with and without a
// copy for the report. Lines go to the null device, which is cheaper than the pipe
// to a host that parses each, so the copy's real share is smaller.
func BenchmarkLogLines(b *testing.B) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		b.Fatal(err)
	}
	defer func(stderr *os.File, out io.Writer) {
		os.Stderr = stderr
		log.SetOutput(out)
		null.Close()
	}(os.Stderr, log.Writer())
	os.Stderr = null

	// A call of the framework logs about 20 lines of the SDKs', and a few of its own.
	for name, tap := range map[string]*calllog.TFLog{"plain": nil, "kept": calllog.NewTFLog(calllog.Options{WithoutStderrOverride: true})} {
		b.Run("tflog-call/"+name, func(b *testing.B) {
			b.ReportAllocs()
			for range b.N {
				ctx := tfsdklog.NewRootProviderLogger(tfsdklog.NewRootSDKLogger(tap.Into(context.Background(), new(calllog.Log))))
				ctx = tfsdklog.SetField(ctx, "tf_req_id", "0b4f1c6e-5d0a-4c55-9e3b-7a1d2c3e4f50")
				for range 20 {
					tfsdklog.Trace(ctx, "Calling provider defined Resource Create")
				}
				for range 3 {
					tflog.Debug(ctx, "creating a queue")
				}
			}
		})
	}
	for name, inFlight := range map[string]int{"plain": 0, "kept-alone": 1, "kept-among-ten": 10} {
		b.Run("printf-line/"+name, func(b *testing.B) {
			var calls callTable
			for i := range inFlight {
				calls.add(core.GoroutineID()+i, new(call))
			}
			log.SetOutput(null)
			if inFlight > 0 {
				calllog.TapStandard(calls.logOfCaller)
			}
			for i := range b.N {
				log.Printf("[DEBUG] creating queue %d", i)
			}
		})
	}
}
