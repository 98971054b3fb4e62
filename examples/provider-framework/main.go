// A provider on terraform-plugin-framework whose Create has a bug. Run it with
// ../run-provider.sh framework.
package main

import (
	"flag"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/tfguard"
)

var version = "1.4.2"

func main() {
	debug := flag.Bool("debug", false, "wait for a debugger")
	flag.Parse()
	var opts []tf6server.ServeOpt
	if *debug {
		opts = append(opts, tf6server.WithManagedDebug())
	}

	g := guard.New(guard.Options{Name: "terraform-provider-acme", Version: version, IssueURL: "https://example.com/acme/issues"})
	if err := tfguard.Serve6(g, "example.com/acme/acme", providerserver.NewProtocol6(acme{}), opts...); err != nil {
		log.Fatal(err)
	}
}
