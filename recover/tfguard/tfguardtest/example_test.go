package tfguardtest_test

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/plugsafe/plugsafe/recover/tfguard/tfguardtest"
)

var (
	t                               *testing.T // the test's own
	testAccProtoV6ProviderFactories map[string]func() (tfprotov6.ProviderServer, error)
)

func ExampleFactories() {
	// This goes into the ProtoV6ProviderFactories of a resource.TestCase.
	_ = tfguardtest.Factories(t, testAccProtoV6ProviderFactories)
}

func ExamplePreCheck() {
	// Most providers have such a function, which each test calls in PreCheck.
	testAccPreCheck := func(t *testing.T) {
		tfguardtest.PreCheck(t)
	}
	testAccPreCheck(t)
}
