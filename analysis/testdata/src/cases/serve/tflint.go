package serve

import "github.com/terraform-linters/tflint-plugin-sdk/plugin"

func ruleset() {
	plugin.Serve(&plugin.ServeOpts{}) // want `tflintguard.Serve`
}
