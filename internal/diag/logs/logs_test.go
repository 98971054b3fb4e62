package logs

import (
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/internal/report/store"
	"github.com/plugsafe/plugsafe/internal/testkit"
)

// Most of this package is tested through its public face, in diag/explain.

func TestALiveRunQuotesOnlyWhatItsUserNeeds(t *testing.T) {
	const relay = "10:00:00 [DEBUG] provider.terraform-provider-acme: "
	exit := func(status string) string {
		return `10:00:01 [ERROR] provider: plugin process exited: plugin=/p/terraform-provider-acme id=1 error="` + status + "\"\nError: Plugin did not respond\n"
	}
	for _, tc := range []struct{ log, has, lacks string }{
		{relay + "no such profile\n" + exit("exit status 1"), "last log line: no such profile", "did not respond"},
		{relay + "[DEBUG] body: s3cr3t\n" + exit("exit status 1"), "That log can hold secrets", "s3cr3t"},
		{relay + "loading s3cr3t\n" + exit("signal: killed"), `error="signal: killed"`, "s3cr3t"},
		{exit("signal: killed"), "was killed", "dmesg"},
		{relay + "panic: no\n" + relay + "goroutine 1 [running]:\n" + relay + "main.f(0x1)\n" + exit("exit status 2"), "main.f", ": the trace"},
	} {
		live, _ := Read(strings.NewReader(tc.log), Options{Live: true})
		pasted, _ := Read(strings.NewReader(tc.log), Options{})
		testkit.Contains(t, live.Findings[0].Text(), tc.has)
		testkit.Lacks(t, live.Findings[0].Text(), tc.lacks, "line 1", "line 2")
		testkit.Contains(t, pasted.Findings[0].Text(), tc.lacks)
	}
}

func TestItReadsTheFormatThatIsStored(t *testing.T) {
	if storedFormat != store.Format {
		t.Errorf("package store writes format %d, and stored.go reads %d", store.Format, storedFormat)
	}
}
