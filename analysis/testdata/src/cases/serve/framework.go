package serve

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
)

var version = "dev"

func newProvider(string) func() provider.Provider { return nil }

func scaffold(debug bool) {
	opts := providerserver.ServeOpts{Address: "example.com/acme/acme", Debug: debug}

	// This comment stays with the call.
	err := providerserver.Serve(context.Background(), newProvider(version), opts) // want `providerserver.Serve has no guard`
	if err != nil {
		log.Fatal(err)
	}
}

func protocol5(g int) {
	ctx := context.Background()
	if err := providerserver.Serve( // want `no guard`
		ctx,
		newProvider(version), // the provider
		providerserver.ServeOpts{
			Address:         "example.com/acme/acme", // its address
			ProtocolVersion: 5,
		},
	); err != nil {
		log.Fatal(err, g)
	}
}

func eitherProtocol(opts providerserver.ServeOpts) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	return providerserver.Serve(ctx, newProvider(version), opts) // want `no guard`
}

func onlySometimes(ctx context.Context, serve bool) bool {
	return serve && providerserver.Serve(ctx, newProvider(version), providerserver.ServeOpts{}) == nil // want `no guard`
}
