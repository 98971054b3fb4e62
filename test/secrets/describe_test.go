package secrets

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/testkit"
)

func TestTheErrorNamesTheInputBehindACrash(t *testing.T) {
	eachHost(t, func(t *testing.T, host string) {
		for _, c := range []struct{ sdk, body, cause string }{
			{"sdkv2", "retry {}", "retry[0]: an empty block"},
			{"sdkv2", `codes = ["a", ""]`, "codes[1]: an empty element"},
			{"framework", "name = timestamp()", "name: unknown"},
		} {
			w := newWorkspace(t, host, `resource "acme_queue" "q" {`+"\n"+c.body+"\n}", orders{"sdk": c.sdk, "crash": "plan"})
			testkit.Contains(t, w.fail().output, "The request, without its values: "+c.cause)
		}
	})
}

func TestTheReportFindsTheCallInADebugLog(t *testing.T) {
	eachHost(t, func(t *testing.T, host string) {
		w := newWorkspace(t, host, oneQueue, orders{"crash": "create"})
		f := w.fail("TF_LOG=debug")
		id, version := fields.Scope(&f.crash, fields.ScopeRequestID), fields.Scope(&f.crash, fields.ScopeHostVersion)
		if id == "" || !regexp.MustCompile(`creating jobs.* tf_req_id=`+id).MatchString(f.log) {
			t.Errorf("the id %q is not that of the call's lines in\n%s", id, f.log)
		}
		testkit.Contains(t, w.Run(nil, "version").Stdout, " v"+version+"\n")
		if got := fields.Scope(&f.crash, fields.ScopeProtocol); got != "6" {
			t.Errorf("protocol %q", got)
		}
	})
}

func TestTheReportHasTheLastLogLines(t *testing.T) {
	const config = oneQueue + "\n" + `provider "acme" { login = "platypus" }`
	eachHost(t, func(t *testing.T, host string) {
		w := newWorkspace(t, host, config, orders{"crash": "create", "issued": "x8Kp2mQ9vLr4Tz"})
		f := w.fail("TF_LOG=", "TF_LOG_PATH=", "CI=true")
		want := []string{
			"[DEBUG] creating [redacted] as=[redacted]",
			`[TRACE] reply {"state":"pending","lease":"[redacted]"}`,
			"[INFO] the name has 4 letters",
			"INFO waiting attempt=2",
			"[WARN]  no owner in the reply",
		}
		if !slices.Equal(f.crash.Log, want) {
			t.Errorf("got %q", f.crash.Log)
		}
		testkit.Lacks(t, f.output, "pending", "no owner")
	})
}

func TestLogLinesOfSDKv2(t *testing.T) {
	t.Parallel()
	f := newWorkspace(t, "terraform", oneQueue, orders{"sdk": "sdkv2", "crash": "create"}).fail()
	if n := len(f.crash.Log); n == 0 || f.crash.Log[n-1] != "[DEBUG] creating [redacted]" {
		t.Errorf("got %q", f.crash.Log)
	}
}

func TestACallHasOnlyItsOwnLines(t *testing.T) {
	t.Parallel()
	config := oneQueue + "\n" + `resource "acme_queue" "other" { name = "healthy" }`
	got := newWorkspace(t, "terraform", config, orders{"crash": "together"}).fail().crash.Log
	if len(got) != 5 || !slices.Contains(got, "[INFO] the name has 4 letters") {
		t.Errorf("got %q", got)
	}
}

func TestLogLinesCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "tofu", oneQueue, orders{"crash": "create"})
	byUser := w.fail("PLUGSAFE_LOG_LINES=off")
	w.order(orders{"guard": "quiet"})
	for _, f := range []failure{byUser, w.fail()} {
		if len(f.crash.Log) > 0 || fields.Scope(&f.crash, fields.ScopeRequestID) == "" {
			t.Errorf("got the lines %q and the scopes %v", f.crash.Log, f.crash.Scopes)
		}
	}
}

// varying is what differs between any two runs of one provider.
var varying = regexp.MustCompile(`^\S+|(timestamp|tf_req_id|tf_req_duration_ms|address)=("[^"]*"|\S+)|\d+:\d\d:\d\d\S*|\d{4}[-/]\d\d[-/]\d\dT?`)

// providerLog returns the provider's lines in the log of a healthy apply, in an
// order that does not depend on the host's.
func providerLog(t *testing.T, guard string, env ...string) []string {
	r := newWorkspace(t, "terraform", oneQueue, orders{"guard": guard}).Apply(append(env, "TF_LOG=trace")...)
	if r.Code != 0 {
		t.Fatal(r.Output())
	}
	var lines []string
	for line := range strings.Lines(r.Stderr) {
		if strings.Contains(line, "provider.terraform-provider-acme: ") {
			words := strings.Fields(varying.ReplaceAllString(line, ""))
			slices.Sort(words)
			lines = append(lines, strings.Join(words, " "))
		}
	}
	slices.Sort(lines)
	return lines
}

func TestAHealthyRunLogsTheSame(t *testing.T) {
	t.Parallel()
	for _, levels := range [][]string{nil, {"TF_LOG_SDK=off", "TF_LOG_PROVIDER_ACME=debug"}} {
		unguarded, guarded := providerLog(t, "off", levels...), providerLog(t, "", levels...)
		if len(unguarded) < 4 || !slices.Equal(unguarded, guarded) {
			t.Errorf("with %q, unguarded:\n%s\nguarded:\n%s", levels, strings.Join(unguarded, "\n"), strings.Join(guarded, "\n"))
		}
	}
}

// The same options are tested on the oldest terraform-plugin-go in package tfguard.
func TestUpstreamsOptionsAreUnderstood(t *testing.T) {
	t.Parallel()
	log := strings.Join(providerLog(t, "options"), "\n")
	testkit.Contains(t, log, "own-logger:", "@module=acme")
	testkit.Lacks(t, log, "@caller")
}
