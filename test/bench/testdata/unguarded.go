package main

import (
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
)

func main() {
	_ = tf6server.Serve("example.com/acme/acme", providerserver.NewProtocol6(acme{}))
}
