package main

import (
	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/tfguard"
	"github.com/plugsafe/plugsafe/report"
	"github.com/plugsafe/plugsafe/report/sentryreport"
)

func main() {
	sentry, _ := sentryreport.New(sentryreport.Options{DSN: "http://key@127.0.0.1:1/1"})
	g := guard.New(guard.Options{Reporters: []report.Reporter{sentry}})
	_ = tfguard.Serve6(g, "example.com/acme/acme", providerserver.NewProtocol6(acme{}))
}
