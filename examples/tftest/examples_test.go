package tftest

import (
	"bufio"
	"os/exec"
	"path/filepath"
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

func TestDebugFlagGoesToUpstream(t *testing.T) {
	t.Parallel()
	for _, sdk := range []string{"framework", "sdkv2"} {
		cmd := exec.Command(testhost.Build(t, testhost.Newest, "examples/provider-"+sdk, "terraform-provider-acme"), "-debug")
		stdout, err := cmd.StdoutPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("cannot start the provider", err)
		}
		line, _ := bufio.NewReader(stdout).ReadString('\n')
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		testhost.Contains(t, line, "TF_REATTACH_PROVIDERS")
	}
}
