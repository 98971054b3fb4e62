package tflintguard_test

import (
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

// summary returns the one line of the log that sums the run up.
func (p *project) summary(code int, args ...string) string {
	p.t.Helper()
	p.env = append(p.env, "TFLINT_LOG=info")
	log := p.lint(code, args...).Stderr
	var found []string
	for _, line := range strings.Split(log, "\n") {
		if strings.Contains(line, "this is a normal exit") {
			found = append(found, line+" ")
		}
	}
	if len(found) != 1 {
		p.t.Fatalf("want one summary in:\n%s", log)
	}
	testkit.Contains(p.t, found[0], "[INFO]", "ruleset=tflint-ruleset-faulty ", "version=1.2.3 ")
	return found[0]
}

func TestSummary(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		p := h.project(t, crashing, keepGoing)
		p.write("calls.tf", "module \"child\" {\n  source = \"./child\"\n  count  = 3\n}\n")
		p.write("child/main.tf", "")
		only := []string{"--only=faulty_before", "--only=faulty_boom", "--only=faulty_after"}
		quiet := p.lint(exitIssues, only...)
		testkit.Lacks(t, quiet.Stderr, "normal exit")
		testkit.Contains(t, p.summary(exitIssues, only...), "files=3 ", "rules=3 ", "issues=2 ", "crashes=1 ", "It recovered")
		if logged := p.lint(exitIssues, only...); logged.Stdout != quiet.Stdout {
			t.Errorf("with the summary:\n%s\nwithout:\n%s", logged.Stdout, quiet.Stdout)
		}

		healthy := h.project(t, thing(`other = 1`)).summary(exitClean)
		testkit.Contains(t, healthy, "files=1 ", "issues=0 ", "crashes=0 ")
		testkit.Lacks(t, healthy, "no files", "no rules")
	})
}

func TestSummaryExplainsASilentRun(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		p := h.project(t, "")
		p.write("below/main.tf", crashing)
		line := p.summary(exitClean)
		testkit.Contains(t, line, "no files", "--recursive", "--chdir", "files=0 ")
		testkit.Lacks(t, line, "no rules")

		p = h.project(t, crashing)
		p.write(".tflint.hcl", "config { disabled_by_default = true }\nplugin \"faulty\" { enabled = true }\n")
		line = p.summary(exitClean)
		testkit.Contains(t, line, "no rules", ".tflint.hcl", "rules=0 ")
		testkit.Lacks(t, line, "no files")

		testkit.Contains(t, h.project(t, crashing).summary(exitError, "--enable-rule=misspelt"), "did not ask it to check anything")
		testkit.Contains(t, h.project(t, thing(`refuse = 1`)).summary(exitError), "It returned an error")
	})
}
