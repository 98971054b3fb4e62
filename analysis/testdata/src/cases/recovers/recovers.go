package recovers

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/tfguard"
)

func work() {}

func called(ctx context.Context, g *guard.Guard) (err error) {
	defer func() {
		// A comment to keep.
		g.Recover(ctx, &err) // want `Recover recovers nothing`
	}()
	return nil
}

func deferred(ctx context.Context, g *guard.Guard) (err error) {
	defer func() { defer g.Recover(ctx, &err) }() // want `recovers nothing`
	return nil
}

func first(ctx context.Context, g *guard.Guard) (err error) {
	defer func() {
		g.Recover(ctx, &err) // want `recovers nothing`
		work()
	}()
	return nil
}

func last(ctx context.Context, g *guard.Guard) (err error) {
	defer func() {
		work()
		g.Recover(ctx, &err) // want `recovers nothing`
	}()
	return nil
}

func noFix(ctx context.Context, g *guard.Guard) {
	defer func() {
		var err error
		g.Recover(ctx, &err) // want `recovers nothing`
	}()
	g.Recover(ctx, nil) // want `recovers nothing`
}

func right(ctx context.Context, g *guard.Guard) (err error) {
	defer g.Recover(ctx, &err)
	defer func() {
		defer g.Recover(ctx, &err)
		work()
	}()
	return nil
}

type queue struct{}

func (queue) Create(ctx context.Context, _ resource.CreateRequest, resp *resource.CreateResponse) {
	defer func() { tfguard.RecoverCreate(ctx, &resp.Diagnostics, &resp.State.Raw) }() // want `RecoverCreate recovers nothing`
}
