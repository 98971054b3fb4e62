// Package acceptance runs a provider's acceptance tests under the real
// terraform-plugin-testing, and reads what go test prints.
package acceptance

import (
	"os"
	"slices"
	"strings"
	"testing"

	_ "github.com/hashicorp/terraform-plugin-testing/helper/resource" // go mod tidy does not look in testdata

	"github.com/plugsafe/plugsafe/internal/testkit"
)

func TestAPanicFailsOneTest(t *testing.T) {
	cloud := t.TempDir()
	env := []string{"TF_ACC=1", "TF_ACC_TERRAFORM_PATH=" + testkit.Find(t, "terraform"), "CLOUD=" + cloud}
	r := testkit.Run(t, ".", env, "go", "test", "-vet=off", "-count=1", "-parallel=3", "./testdata")

	said := map[string]string{}
	for _, part := range strings.Split(r.Stdout, "--- FAIL: ")[1:] {
		name, _, _ := strings.Cut(part, " ")
		said[name] = part
	}
	if len(said) != 2 {
		t.Fatalf("want two failed tests, and TestHealthy to pass:\n%s", r.Output())
	}
	testkit.Contains(t, said["TestPanics"], "cannot log in with [redacted]", "testdata.createQueue(", "ApplyResourceChange")
	testkit.Lacks(t, said["TestPanics"], "no status for", "SECRET")
	testkit.Contains(t, said["TestLooseExpectError"], "no status for panics-in-retry", "testdata.createQueue.func1(")
	testkit.Lacks(t, said["TestLooseExpectError"], "cannot log in")

	var objects []string
	entries, _ := os.ReadDir(cloud)
	for _, entry := range entries {
		objects = append(objects, entry.Name())
	}
	if want := []string{"healthy.destroyed", "neighbour.destroyed", "panics-in-retry.destroyed"}; !slices.Equal(objects, want) {
		t.Errorf("the cloud holds %v, want %v", objects, want)
	}
}
