package serve

import (
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

func mux(p *schema.Provider, opts ...tf5server.ServeOpt) error {
	servers := []func() tfprotov5.ProviderServer{
		sdk().GRPCProvider, // want `would lose the object`
		func() tfprotov5.ProviderServer {
			return schema.NewGRPCProviderServer(p) // want `would lose the object`
		},
	}
	return tf5server.Serve("example.com/acme/acme", servers[0], opts...) // want `tfguard.Serve5`
}

var server = sdk().GRPCProvider // want `would lose the object`

func noPlaceForAVariable(serve bool) bool {
	return serve && tf6server.Serve("example.com/acme/acme", nil) == nil // want `tfguard.Serve6`
}
