package tfguard_test

import (
	"log"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/tfguard"
)

func ExampleServe6() {
	var factory func() tfprotov6.ProviderServer // such as providerserver.NewProtocol6(p)

	g := guard.New(guard.Options{Name: "terraform-provider-acme", Version: "1.4.2"})
	if err := tfguard.Serve6(g, "example.com/acme/acme", factory); err != nil {
		log.Fatal(err)
	}
}
