package walk

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/guard"
)

// Terraform's dag and tfdiags packages are internal. These have their shapes.
type (
	vertex      any
	walkFunc    func(vertex) diagnostics
	diagnostics []error
)

// Append looks inside an error for HCL's diagnostics, as Terraform's does.
func (d diagnostics) Append(items ...any) diagnostics {
	for _, item := range items {
		var inner hcl.Diagnostics
		if errors.As(item.(error), &inner) {
			item = inner
		}
		d = append(d, item.(error))
	}
	return d
}

// walk visits the branches concurrently, and each up to its first failure.
func walk(branches [][]output, fn walkFunc) error {
	results := make([]error, len(branches))
	var group sync.WaitGroup
	for i, branch := range branches {
		group.Go(func() {
			for _, v := range branch {
				results[i] = errors.Join(fn(v)...)
				if results[i] != nil {
					return
				}
			}
		})
	}
	group.Wait()
	return errors.Join(results...)
}

type output struct {
	name  string
	value cty.Value
}

func (o output) Name() string { return "output." + o.name }

func TestAWalkAsTerraformWritesIt(t *testing.T) {
	plain := cty.StringVal("plain")
	finished := make(chan string, 5)
	walkFn := func(v vertex) diagnostics {
		// Terraform's callback logs a panic, and raises it again.
		defer func() {
			if r := recover(); r != nil {
				panic(r)
			}
		}()
		o := v.(output)
		finished <- o.name + "=" + o.value.AsString()
		return nil
	}

	err := walk([][]output{
		{{"password", cty.StringVal("hunter2").Mark("sensitive")}, {"dependent", plain}},
		{{"id", cty.UnknownVal(cty.String)}},
		{{"first", plain}, {"second", plain}},
	}, guard.VisitFunc(g, walkFn))

	testkit.Contains(t, fmt.Sprint(err), "(vertex=output.password): value is marked", "(vertex=output.id): value is unknown", "terraform_test.go")
	testkit.Lacks(t, fmt.Sprint(err), "hunter2")
	if got := []string{<-finished, <-finished}; !slices.Equal(got, []string{"first=plain", "second=plain"}) || len(finished) > 0 {
		t.Errorf("finished %q, and %d more", got, len(finished))
	}
	var crash *diag.Crash
	if !errors.As(err, &crash) || crash.Kind != "cty-marked" || crash.CreatedBy == nil {
		t.Fatalf("got %+v", crash)
	}
	testkit.Contains(t, crash.CreatedBy.Function, "walk.walk.func1")
}

func TestAPanicsOwnDiagnosticsDoNotTakeTheCrashsPlace(t *testing.T) {
	visit := guard.VisitFunc(g, func(vertex) diagnostics {
		panic(hcl.Diagnostics{{Severity: hcl.DiagWarning, Summary: "only a warning"}})
	})
	testkit.Contains(t, fmt.Sprint(visit("local.a")), "walker crashed (vertex=local.a)")
}
