// This provider has only terraform-plugin-sdk/v2.
package main

import (
	"log"

	"github.com/plugsafe/plugsafe/recover/guard"
	_ "github.com/plugsafe/plugsafe/recover/monitor"
	"github.com/plugsafe/plugsafe/recover/tfguard"
	_ "github.com/plugsafe/plugsafe/report/sentryreport"
)

var g = guard.New(guard.Options{})

func main() {
	if err := tfguard.Serve5(g, "example.com/acme/acme", sdkv2Server); err != nil {
		log.Fatal(err)
	}
}
