package main

import (
	"bytes"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/monitor"
	"github.com/plugsafe/plugsafe/recover/tfguard"
)

var schemas = bytes.Repeat([]byte{1}, 100e6)

func main() {
	g := guard.New(guard.Options{})
	monitor.Start(g)
	_ = tfguard.Serve6(g, "example.com/acme/acme", providerserver.NewProtocol6(acme{}))
	println(len(schemas))
}
