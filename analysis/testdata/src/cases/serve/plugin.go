package serve

import (
	. "github.com/hashicorp/go-plugin"

	safe "github.com/plugsafe/plugsafe/recover/guard"
)

func hasItsOwnGuard() {
	own := safe.New(safe.Options{Name: "acme"})
	_ = own
	Serve(nil) // want `pluginguard.Serve`
}
