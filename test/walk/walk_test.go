// Package walk shows guard.Visit in other people's walkers.
package walk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/hcl/v2"
	"github.com/heimdalr/dag"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/sync/errgroup"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/recover/guard"
)

var g = guard.New(guard.Options{Name: "walker", Logger: hclog.NewNullLogger()})

func TestMain(m *testing.M) {
	os.Setenv("PLUGSAFE_DIR", "off")
	m.Run()
}

func build(_ context.Context, name string) error {
	if name == "database" {
		runtime.Goexit() // unguarded, errgroup reports success and a DAG walker hangs
	}
	return nil
}

func Example_errgroup() {
	visit := guard.Visit(g, build)
	var group errgroup.Group
	for _, name := range []string{"network", "database", "bucket"} {
		group.Go(func() error { return visit(context.Background(), name) })
	}
	var crash *diag.Crash
	if errors.As(group.Wait(), &crash) {
		fmt.Println(crash.Cause, crash.Scopes)
	}
	// Output: goexit [{vertex database}]
}

func Example_dag() {
	graph := dag.NewDAG()
	for _, name := range []string{"network", "database", "app", "bucket"} {
		_ = graph.AddVertexByID(name, name)
	}
	_ = errors.Join(graph.AddEdge("network", "database"), graph.AddEdge("database", "app"), graph.AddEdge("network", "bucket"))

	visit := guard.Visit(g, build)
	var results sync.Map
	_, _ = graph.DescendantsFlow("network", nil, func(_ *dag.DAG, name string, parents []dag.FlowResult) (any, error) {
		// This library runs a failed vertex's children, so they check for themselves.
		for _, parent := range parents {
			if parent.Error != nil {
				results.Store(name, "skipped")
				return nil, parent.Error
			}
		}
		if err := visit(context.Background(), name); err != nil {
			results.Store(name, "crashed")
			return nil, err
		}
		results.Store(name, "done")
		return nil, nil
	})
	for _, name := range []string{"database", "app", "bucket"} {
		result, _ := results.Load(name)
		fmt.Println(name, result)
	}
	// Output:
	// database crashed
	// app skipped
	// bucket done
}

func Example_diagnostics() {
	visit := guard.VisitDiags(g,
		func(context.Context, string) hcl.Diagnostics {
			fmt.Println(cty.NullVal(cty.String).AsString())
			return nil
		},
		func(_ string, crash *diag.Crash) hcl.Diagnostics {
			return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: crash.Summary(), Detail: crash.Detail()}}
		})
	fmt.Println(visit(context.Background(), "output.name")[0].Summary)
	// Output: walker crashed (vertex=output.name)
}

func TestRealCtyPanicsHaveAdviceAndBlameTheCaller(t *testing.T) {
	list := cty.List(cty.String)
	for _, tc := range []struct {
		kind   string
		misuse func()
	}{
		{"cty-marked", func() { cty.StringVal("a").Mark("sensitive").AsString() }},
		{"cty-unknown", func() { cty.UnknownVal(cty.String).AsString() }},
		{"cty-unknown", func() { cty.UnknownVal(list).ElementIterator() }},
		{"cty-null", func() { cty.NullVal(cty.Number).AsBigFloat() }},
		{"cty-null", func() { cty.NullVal(list).ElementIterator() }},
	} {
		var c *diag.Crash
		err := g.Do(context.Background(), func(context.Context) error { tc.misuse(); return nil })
		if !errors.As(err, &c) {
			t.Fatalf("%s: got %v", tc.kind, err)
		}
		if c.Kind != tc.kind || c.Advice == "" || c.Culprit == c.Frames[0].Function {
			t.Errorf("%q: kind %q, culprit %s", c.Message, c.Kind, c.Culprit)
		}
	}
}
