// A provider on terraform-plugin-sdk/v2 whose Create has a bug, on a goroutine
// that the SDK starts. Run it with ../run-provider.sh sdkv2.
package main

import (
	"flag"
	"log"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/tfguard"
)

var version = "1.4.2"

func main() {
	debug := flag.Bool("debug", false, "wait for a debugger")
	flag.Parse()
	var opts []tf5server.ServeOpt
	if *debug {
		opts = append(opts, tf5server.WithManagedDebug())
	}

	g := guard.New(guard.Options{Name: "terraform-provider-acme", Version: version, IssueURL: "https://example.com/acme/issues"})
	tfguard.KeepLogLevels()
	err := tfguard.Serve5(g, "example.com/acme/acme", func() tfprotov5.ProviderServer {
		p := newProvider()
		tfguard.Resources(g, p.ResourcesMap) // keeps what a Create made before it panicked
		return p.GRPCProvider()
	}, opts...)
	if err != nil {
		log.Fatal(err)
	}
}
