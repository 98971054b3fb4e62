package tflintguard_test

import (
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/diag/explain"
)

// What tflint prints is all that a maintainer may get, in whichever format CI asked for.
func TestEachFormatExplainsToTheSameBug(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		for serve, code := range map[string]int{"FAULTY_SERVE=": exitError, keepGoing: exitIssues} {
			for i, format := range []string{"default", "compact", "json", "checkstyle", "junit", "sarif"} {
				// Each format has its own way to escape this message.
				p := h.project(t, thing(`before = 1`, `boom = "\"a\" <b> & 100%\nc"`), serve, []string{"CI=", "CI=true"}[i%2])
				printed := p.lint(code, "--format="+format).Output()
				report, _ := p.report()

				result, err := explain.Read(strings.NewReader(printed))
				if err != nil || len(result.Findings) != 1 {
					t.Errorf("%s, %s: got %+v, %v from:\n%s", serve, format, result, err, printed)
					continue
				}
				got, want := result.Findings[0], report.Crash
				if got.Fingerprint != want.Fingerprint || got.Signature != want.Signature || got.Build.Version != "1.2.3" {
					t.Errorf("%s, %s: got %+v, want the bug %s from:\n%s", serve, format, got, want.Fingerprint, printed)
				}
			}
		}
	})
}
