// This ruleset's one rule fails as ACME_HOW says. It is unguarded unless
// ACME_GUARD is "monitor".
package main

import (
	"os"

	"github.com/terraform-linters/tflint-plugin-sdk/plugin"
	"github.com/terraform-linters/tflint-plugin-sdk/tflint"

	"github.com/plugsafe/plugsafe/internal/testkit/fault"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/monitor"
	"github.com/plugsafe/plugsafe/recover/tflintguard"
)

type rule struct{ tflint.DefaultRule }

func (*rule) Name() string              { return "acme_rule" }
func (*rule) Enabled() bool             { return true }
func (*rule) Severity() tflint.Severity { return tflint.ERROR }
func (*rule) Check(tflint.Runner) error {
	_ = os.WriteFile("begun", nil, 0o644) // for a test that waits on it
	fault.Inject(os.Getenv("ACME_HOW"))
	return nil
}

func main() {
	opts := &plugin.ServeOpts{RuleSet: &tflint.BuiltinRuleSet{Name: "acme", Version: "0.3.0", Rules: []tflint.Rule{&rule{}}}}
	if os.Getenv("ACME_GUARD") != "monitor" {
		plugin.Serve(opts)
		return
	}
	g := guard.New(guard.Options{})
	monitor.Start(g, monitor.EndWithHost())
	tflintguard.Serve(g, opts)
}
