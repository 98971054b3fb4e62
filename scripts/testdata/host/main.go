// This host has hcl and go-cty of its own, and imports only guard.
package main

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/plugsafe/plugsafe/recover/guard"
)

func main() {
	_ = hcl.StaticExpr(cty.True, hcl.Range{})
	_ = guard.New(guard.Options{})
}
