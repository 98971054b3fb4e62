package tftest

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testhost"
)

func TestExamplesRun(t *testing.T) {
	t.Parallel()
	for sdk, host := range map[string]string{"framework": "terraform", "sdkv2": "tofu"} {
		r := testhost.Run(t, "..", nil, filepath.Join(testhost.Root(), "examples", "run-provider.sh"), sdk, testhost.Find(t, host))
		testhost.Contains(t, succeeded(t, r).Prose(), "crashed while creating acme_queue with acme_queue.jobs[7]", "(queue.go:",
			"exit status 1", "20 of 20 queues are in the state, 1 of them tainted.")
	}
}

func TestInDebugModeAPanicGoesOn(t *testing.T) {
	t.Parallel()
	for _, sdk := range []string{"framework", "sdkv2"} {
		provider := testhost.Build(t, testhost.Newest, "examples/provider-"+sdk, "terraform-provider-acme")
		w := testhost.Terraform(t, testhost.Find(t, "terraform"), provider, `resource "acme_queue" "q" { name = "jobs-7" }`)
		var stderr strings.Builder
		cmd := exec.Command(provider, "-debug")
		cmd.Env, cmd.Stderr = testhost.Env("TF_LOG=off"), &stderr
		stdout, err := cmd.StdoutPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("cannot start the provider", err)
		}
		reattach, found := "", false
		for lines := bufio.NewScanner(stdout); !found && lines.Scan(); {
			_, reattach, found = strings.Cut(lines.Text(), "TF_REATTACH_PROVIDERS='")
		}
		r := w.Apply("TF_REATTACH_PROVIDERS=" + strings.TrimSuffix(reattach, "'"))
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		testhost.Contains(t, r.Output(), "Plugin did not respond")
		testhost.Contains(t, stderr.String(), "panic: ")
	}
}
