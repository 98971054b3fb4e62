package sentrytest

import (
	"fmt"
	"testing"

	"github.com/plugsafe/plugsafe/internal/delivery"
	"github.com/plugsafe/plugsafe/internal/delivery/fakesentry"
	"github.com/plugsafe/plugsafe/internal/store"
	"github.com/plugsafe/plugsafe/internal/testhost"
)

const consent = "PLUGSAFE_SEND=1"

// workspace has one queue that works, and one with the given retries.
func workspace(t *testing.T, host, retries string) (*testhost.Workspace, *fakesentry.Server) {
	path := testhost.Find(t, host)
	provider := testhost.Build(t, testhost.Newest, "examples/sentrytest/provider", "terraform-provider-acme")
	w := testhost.Terraform(t, path, provider, fmt.Sprintf(`
resource "acme_queue" "fine" {
  name    = "fine"
  retries = 1
}

resource "acme_queue" "payroll" {
  name    = "wages"
  retries = %s
}
`, retries))
	server := fakesentry.New(t)
	w.Env = append(w.Env, "ACME_TEST_DSN="+server.DSN())
	return w, server
}

func onlyReport(t *testing.T, w *testhost.Workspace) *store.Report {
	t.Helper()
	files, _ := store.Dir(w.Reports).Files()
	if len(files) != 1 {
		t.Fatalf("reports: %v", files)
	}
	r, err := store.Read(files[0])
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTheEventArrivesBeforeTheProviderIsGone(t *testing.T) {
	for _, host := range []string{"terraform", "tofu"} {
		t.Run(host, func(t *testing.T) {
			w, server := workspace(t, host, "null")
			first := w.Apply()
			testhost.Contains(t, first.Output(), "nil pointer dereference", "\nTo send this crash to the author, run again with PLUGSAFE_SEND=1.\n")
			server.Want(0)

			second := w.Apply(consent)
			request := server.Want(1)[0] // the host has reaped the provider by now
			event := request.Event
			testhost.Contains(t, first.Output(), string(event.EventID))
			testhost.Lacks(t, second.Output(), "PLUGSAFE_SEND")
			testhost.Lacks(t, string(request.Body), "payroll", "wages", "main.tf", w.Dir, `:"/`)

			frames := event.Exception[0].Stacktrace.Frames
			site, caller := frames[len(frames)-1], frames[len(frames)-2]
			if site.Function != "queue.Create" || site.Filename != "main.go" || !site.InApp || caller.InApp {
				t.Errorf("frames %+v", frames)
			}
			if tags := event.Tags; tags["host"] == "" || tags["rpc"] != "ApplyResourceChange" || tags["operation"] == "" ||
				tags["resource_type"] != "acme_queue" || event.Release != "terraform-provider-acme@1.4.2" {
				t.Errorf("release %s, tags %v", event.Release, tags)
			}
			if r := onlyReport(t, w); delivery.Status(r) != "sent" || r.Crash.ID != string(event.EventID) {
				t.Errorf("report %+v", r)
			}
		})
	}
}

func TestASilentServerHoldsUpNothingAndLosesNothing(t *testing.T) {
	w, server := workspace(t, "terraform", "-1")
	server.Hang()
	out := w.Apply(consent, "TF_LOG=debug")
	testhost.Contains(t, out.Prose(), "negative retries for wages")
	testhost.Lacks(t, out.Output(), "plugin failed to exit gracefully", "signal: killed")
	server.Await(1)
	if status := delivery.Status(onlyReport(t, w)); status != "queued" || len(w.Instances()) != 1 {
		t.Fatalf("the report is %s, and the state has %v", status, w.Instances())
	}

	// A plan starts the provider several times, and none of them crashes.
	server.Answer(200)
	if out := w.Run([]string{consent}, "plan"); out.Code != 0 {
		t.Fatal(out.Output())
	}
	testhost.Lacks(t, string(server.Want(2)[1].Body), "wages")
	if status := delivery.Status(onlyReport(t, w)); status != "sent" {
		t.Errorf("the report is %s", status)
	}
}
