// Package terraform runs providers under real Terraform and OpenTofu.
package terraform

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

// A setup is a host and one of the provider's SDKs.
type setup struct{ host, sdk string }

var (
	// protocols is both hosts on both protocols, and the oldest Terraform.
	protocols = []setup{
		{"terraform", "framework5"}, {"terraform", "framework6"}, {"tofu", "framework5"}, {"tofu", "framework6"},
		{"terraform-1.5", "framework6"},
	}
	sdkv2      = []setup{{"terraform", "sdkv2"}, {"tofu", "sdkv2"}, {"terraform-1.5", "sdkv2"}}
	everySetup = slices.Concat(protocols, sdkv2, []setup{{"terraform", "mux"}})
)

func (s setup) workspace(t testing.TB, config string) *testkit.Workspace {
	t.Helper()
	var host string
	if name, _, old := strings.Cut(s.host, "-"); old {
		host = testkit.FindOld(t, name)
	} else {
		host = testkit.Find(t, name)
	}
	provider := testkit.Build(t, testkit.Newest, "test/terraform/provider", "terraform-provider-acme")
	w := testkit.Terraform(t, host, provider, config)
	w.Env = append(w.Env, "ACME_SDK="+s.sdk)
	return w
}

func each(t *testing.T, setups []setup, test func(*testing.T, setup)) {
	t.Parallel()
	for _, s := range setups {
		t.Run(s.host+"/"+s.sdk, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

const oneQueue = `resource "acme_queue" "jobs" {
  name = "jobs"
  size = 1
}
`

const twentyQueues = `resource "acme_queue" "jobs" {
  count = 20
  name  = "q${count.index}"
}
`

// orphans returns the remote objects that the state does not hold.
func orphans(w *testkit.Workspace) (names []string) {
	objects, _ := os.ReadDir(filepath.Join(w.Dir, "cloud"))
	instances := w.Instances()
	for _, object := range objects {
		if !slices.ContainsFunc(instances, func(i testkit.Instance) bool { return i.Attributes["id"] == object.Name() }) {
			names = append(names, object.Name())
		}
	}
	return names
}

func succeeded(t testing.TB, r testkit.Result) testkit.Result {
	t.Helper()
	if r.Code != 0 {
		t.Fatalf("exit code %d:\n%s", r.Code, r.Output())
	}
	return r
}

// failedCleanly checks for an ordinary failure that says each of want.
func failedCleanly(t *testing.T, r testkit.Result, want ...string) {
	t.Helper()
	if r.Code != 1 {
		t.Errorf("exit code %d, want 1:\n%s", r.Code, r.Output())
	}
	testkit.Contains(t, r.Prose(), want...)
	testkit.Lacks(t, r.Prose(), "plugin crashed!", "did not respond", " CRASH !!!", "invalid result", "inconsistent result")
}

func errorCount(r testkit.Result) int { return strings.Count("\n"+r.Output(), "\nError: ") }
