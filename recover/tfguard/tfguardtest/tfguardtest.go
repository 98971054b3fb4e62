// Package tfguardtest makes a panic in an acceptance test fail that test alone.
//
// terraform-plugin-testing serves the provider inside the test binary, where the
// guard in main does not run. One panic kills every test, and no destroy step
// runs. Add one line to a test case:
//
//	ProtoV6ProviderFactories: tfguardtest.Factories(t, testAccProtoV6ProviderFactories),
//
// or one line, for all tests, to the function that they call in PreCheck:
//
//	tfguardtest.PreCheck(t)
//
// The panic is then an error to Terraform, so the destroy step runs. The test
// fails with the message and the whole stack, whatever its ExpectError matches.
// Tests may run in parallel, and may share a provider.
//
// Import this package from tests only: it adds an interceptor to every gRPC
// server in the binary, which acts on the providers of such tests and nothing else.
package tfguardtest

import (
	"context"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/recover/guardtest"
	"github.com/plugsafe/plugsafe/recover/internal/core"
	"github.com/plugsafe/plugsafe/report"
)

// PreCheck guards the providers that test t serves from now on. Call it on the
// test's own goroutine, where terraform-plugin-testing calls PreCheck. It replaces
// that goroutine's pprof labels.
func PreCheck(t testing.TB) {
	t.Helper()
	guardOf(t)
}

// Factories is [PreCheck] around a test case's ProtoV5ProviderFactories,
// ProtoV6ProviderFactories or ProviderFactories. It guards the factories too.
func Factories[Provider any](t testing.TB, factories map[string]func() (Provider, error)) map[string]func() (Provider, error) {
	t.Helper()
	g := guardOf(t)
	guarded := make(map[string]func() (Provider, error), len(factories))
	for name, factory := range factories {
		guarded[name] = func() (provider Provider, err error) {
			err = g.Do(context.Background(), func(context.Context) error {
				provider, err = factory()
				return err
			})
			return provider, err
		}
	}
	return guarded
}

// guardOf returns the guard of a test, and marks the current goroutine as that test's.
func guardOf(t testing.TB) *core.Guard {
	t.Helper()
	if !hooked {
		t.Fatal("tfguardtest cannot guard a provider with this version of google.golang.org/grpc: try a newer plugsafe")
	}
	return tests.enter(t, func() *core.Guard {
		return core.New(core.Config{Reporters: []report.Reporter{guardtest.New(t)}, Logger: hclog.NewNullLogger()})
	})
}
