package guard_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/recover/guard"
)

func Example() {
	g := guard.New(guard.Options{Name: "acme", Logger: hclog.NewNullLogger()})

	ctx := guard.With(context.Background(), slog.String("queue", "jobs"))
	ctx = guard.WithSecrets(ctx, "hunter2")
	err := g.Do(ctx, func(context.Context) error {
		panic("cannot log in with hunter2")
	})

	var crash *diag.Crash
	if errors.As(err, &crash) {
		fmt.Println(crash.Summary())
		fmt.Println(crash.Message)
	}
	// Output:
	// acme crashed (queue=jobs)
	// cannot log in with [redacted]
}

func ExampleGuard_Recover() {
	g := guard.New(guard.Options{Logger: hclog.NewNullLogger()})
	first := func(ctx context.Context, names []string) (name string, err error) {
		defer g.Recover(ctx, &err)
		return names[0], nil
	}

	_, err := first(context.Background(), nil)
	fmt.Println(errors.Unwrap(err))
	// Output: runtime error: index out of range [0] with length 0
}

func ExampleVisit() {
	g := guard.New(guard.Options{Name: "acme", Logger: hclog.NewNullLogger()})
	visit := guard.Visit(g, func(_ context.Context, vertex string) error {
		if vertex == "database" {
			panic("no engine")
		}
		return nil
	})

	for _, vertex := range []string{"network", "database", "bucket"} {
		var crash *diag.Crash
		if err := visit(context.Background(), vertex); errors.As(err, &crash) {
			fmt.Println(crash.Summary())
		} else {
			fmt.Println(vertex, "done")
		}
	}
	// Output:
	// network done
	// acme crashed (vertex=database)
	// bucket done
}
