package tfguard_test

import (
	"log"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/tfguard"
)

func ExampleWithoutLogLines6() {
	var factory func() tfprotov6.ProviderServer // of a provider that logs whole API replies

	g := guard.New(guard.Options{Name: "terraform-provider-acme", Version: "1.4.2"})
	if err := tfguard.Serve6(g, "example.com/acme/acme", factory, tfguard.WithoutLogLines6()); err != nil {
		log.Fatal(err)
	}
}
