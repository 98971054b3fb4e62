package main

import (
	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/tfguard"
)

func main() {
	g := guard.New(guard.Options{})
	_ = tfguard.Serve6(g, "example.com/acme/acme", providerserver.NewProtocol6(acme{}))
}
