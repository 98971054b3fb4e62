// Unguarded serves tflint-ruleset-terraform with the SDK alone.
package main

import (
	"github.com/terraform-linters/tflint-plugin-sdk/plugin"
	"github.com/terraform-linters/tflint-ruleset-terraform/project"
	"github.com/terraform-linters/tflint-ruleset-terraform/rules"
	"github.com/terraform-linters/tflint-ruleset-terraform/terraform"
)

func main() {
	set := &terraform.RuleSet{PresetRules: rules.PresetRules}
	set.Name, set.Version = "terraform", project.Version
	plugin.Serve(&plugin.ServeOpts{RuleSet: set})
}
