package guard_test

import (
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/recover/guard"
)

// Diagnostics stands for Terraform's tfdiags.Diagnostics.
type Diagnostics []error

func (d Diagnostics) Append(items ...any) Diagnostics {
	for _, item := range items {
		d = append(d, item.(error))
	}
	return d
}

func ExampleVisitFunc() {
	g := guard.New(guard.Options{Name: "acme", Logger: hclog.NewNullLogger()})
	walkFn := guard.VisitFunc(g, func(vertex string) Diagnostics {
		if vertex == "output.password" {
			panic("value is marked, so must be unmarked first")
		}
		fmt.Println(vertex, "done")
		return nil
	})

	for _, vertex := range []string{"output.password", "output.name"} {
		var crash *diag.Crash
		if errors.As(errors.Join(walkFn(vertex)...), &crash) {
			fmt.Println(crash.Summary())
		}
	}
	// Output:
	// acme crashed (vertex=output.password)
	// output.name done
}
