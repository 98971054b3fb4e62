package deaths

import (
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

const waitsFollow = "plugsafe: this is where the calls in flight wait."

func TestRunAsksAboutASlowCallAndLetsItFinish(t *testing.T) {
	for _, host := range []string{"terraform", "tofu"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			w := terraform(t, host, "ACME_HOW=none", "ACME_DELAY=6s")
			r := testkit.Run(t, w.Dir, w.Env, plugsafe(t), "run", "--ask-after", "2s", w.Host, "apply", "-auto-approve", "-no-color")
			testkit.Contains(t, r.Stderr, waitsFollow, "resource_type=acme_queue", "waits on a timer", "at main.createObject (", "in flight for ")
			testkit.Lacks(t, r.Output(), "crash", "bug", "SECRET")
			if r.Code != 0 || len(w.Instances()) != 1 || strings.Count(r.Stderr, "rpc=ApplyResourceChange") != 1 {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestRunAsksOnRequest(t *testing.T) {
	t.Parallel()
	w := terraform(t, "tofu", "ACME_GUARD=monitor", "ACME_HOW=none", "ACME_DELAY=5m")
	j := startJob(t, w, plugsafe(t), "run", w.Host, "apply", "-auto-approve", "-no-color")
	j.awaitObject()
	_ = j.Process.Signal(syscall.SIGALRM)
	j.awaitOutput("may only be slow")
	testkit.Contains(t, j.output(), waitsFollow, "rpc=ApplyResourceChange", "main.createObject")
}

func TestRunTellsHowToAskAnUnguardedPlugin(t *testing.T) {
	t.Parallel()
	w, args := unguarded(t, "terraform", "ACME_HOW=none", "ACME_DELAY=5m")
	j := startJob(t, w, plugsafe(t), args...)
	j.awaitObject()
	_ = j.Process.Signal(syscall.SIGALRM)
	j.awaitOutput("That ends it")
	hint := regexp.MustCompile(`terraform-provider-acme did not say .*"kill -QUIT (\d+)"`).FindStringSubmatch(j.output())
	if hint == nil {
		t.Fatalf("no hint in:\n%s", j.output())
	}
	pid, _ := strconv.Atoi(hint[1])
	_ = syscall.Kill(pid, syscall.SIGQUIT)
	_ = j.Wait()
	testkit.Contains(t, j.output(), diagnosisFollows, "Cause:         hang", "ApplyResourceChange waits on a timer", "main.createObject")
}

func TestRunQuitsStuckPluginsAtItsLimit(t *testing.T) {
	for _, host := range []string{"tofu", "tflint"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			w, args := unguarded(t, host, "ACME_HOW=stuck")
			r := testkit.Run(t, w.Dir, w.Env, plugsafe(t), append([]string{"run", "--quit-after", "10s"}, args[1:]...)...)
			own, diagnosis, _ := strings.Cut(r.Stderr, diagnosisFollows)
			testkit.Contains(t, own, "-acme with SIGQUIT")
			testkit.Lacks(t, own, "[DEBUG]", "[INFO]", "goroutine ")
			testkit.Contains(t, diagnosis, "Cause:         hang", "waits on a mutex", "at fault.Inject")
			if strings.Count(diagnosis, "Cause:") != 1 {
				t.Errorf("an idle plugin is blamed too:\n%s", diagnosis)
			}
		})
	}
}

func TestRunRefusesALimitWithNoUnit(t *testing.T) {
	t.Parallel()
	r := testkit.Run(t, "", nil, plugsafe(t), "run", "--ask-after", "10", "true")
	if r.Code != 2 || !strings.Contains(r.Stderr, "--ask-after: give a time above zero with its unit") {
		t.Errorf("got %+v", r)
	}
}
