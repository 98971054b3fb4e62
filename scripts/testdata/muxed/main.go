// This provider serves ../sdkv2/queue.go beside the framework, through the mux.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-mux/tf5muxserver"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/tfguard"
)

var g = guard.New(guard.Options{})

type acme struct{}

func (acme) Metadata(context.Context, provider.MetadataRequest, *provider.MetadataResponse) {}
func (acme) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse)       {}
func (acme) DataSources(context.Context) []func() datasource.DataSource                     { return nil }
func (acme) Resources(context.Context) []func() resource.Resource                           { return nil }

func (acme) Configure(ctx context.Context, _ provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	defer tfguard.Recover(ctx, &resp.Diagnostics)
}

func main() {
	mux, err := tf5muxserver.NewMuxServer(context.Background(), sdkv2Server, providerserver.NewProtocol5(acme{}))
	if err == nil {
		err = tfguard.Serve5(g, "example.com/acme/acme", mux.ProviderServer)
	}
	if err != nil {
		log.Fatal(err)
	}
}
