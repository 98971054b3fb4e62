package methods

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

type model struct{ ID string }

func work() {}

type plain struct{}

func (plain) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) { // want `would lose the object`
	// The model that is saved is the one to keep.
	var config model
	var plan *model // a pointer
	req.Config.Get(ctx, &config)
	req.Plan.Get(ctx, &plan)
	resp.State.Set(ctx, plan)
}

type generic[T any] struct{}

func (*generic[T]) Create(c context.Context, req resource.CreateRequest, _ *resource.CreateResponse) { // want `would lose the object`
	resp := new(T)
	req.Plan.Get(c, resp)
}

type unnamed struct{}

func (unnamed) Create(context.Context, resource.CreateRequest, *resource.CreateResponse) { work() } // want `would lose the object`

func (unnamed) Invoke(_ context.Context, _ action.InvokeRequest, out *action.InvokeResponse) { // want `runs Invoke on a goroutine`
	work()
}

type lookalike struct{}

func (lookalike) Create(ctx context.Context, req model, resp *model) { work() }
