package tfguard

import (
	"context"
	"reflect"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// resourceData is what we need of SDKv2's *schema.ResourceData.
type resourceData interface {
	Get(key string) any
	Partial(on bool)
}

// Resources guards the Create, Read and Update of each resource of an SDKv2 provider,
// in place. An object whose Create panics after d.SetId is then saved as
// tainted, not lost, and an Update that panics does not save the planned values.
//
//	p := provider.New()
//	tfguard.Resources(g, p.ResourcesMap)
//
// R is *schema.Resource.
func Resources[R interface{ TestResourceData() D }, D resourceData](g *guard.Guard, resources map[string]R) {
	noteSDKv2Schemas(resources)
	for _, resource := range resources {
		r := reflect.Indirect(reflect.ValueOf(resource))
		if r.Kind() != reflect.Struct {
			continue
		}
		for _, variant := range []string{"", "Context", "WithoutTimeout"} {
			for _, step := range []step{createStep, readStep, updateStep} {
				guardCallback((*core.Guard)(g), r.FieldByName(string(step)+variant), step)
			}
		}
	}
}

// A step is how the names of a resource's callbacks begin.
type step string

const (
	createStep step = "Create"
	readStep   step = "Read"
	updateStep step = "Update"
)

// guardCallback wraps a func(ctx, d, meta) diag.Diagnostics, or the older
// func(d, meta) error.
func guardCallback(g *core.Guard, callback reflect.Value, step step) {
	if callback.Kind() != reflect.Func || callback.IsNil() {
		return
	}
	inner := reflect.ValueOf(callback.Interface())
	callback.Set(reflect.MakeFunc(callback.Type(), func(args []reflect.Value) (results []reflect.Value) {
		ctx, _ := args[0].Interface().(context.Context)
		ctx = contextOfCall(ctx)
		d, _ := args[len(args)-2].Interface().(resourceData)
		if made, ok := d.(interface{ Id() string }); ok && step == createStep {
			track(ctx, func() snapshot { return snapshotOfID(made.Id()) })
		}
		crash, _ := g.Do(core.Wary(ctx), func(context.Context) error { //nolint:errorlint // a crash or nil
			defer func() {
				if results == nil {
					noteMade(ctx, func() any { return d.Get("") })
				}
			}()
			results = inner.Call(args)
			return nil
		}).(*diag.Crash)
		if crash == nil {
			return results
		}
		if d != nil && step == updateStep {
			d.Partial(true)
		}
		return []reflect.Value{asResult(crash, inner.Type().Out(0))}
	}))
}

func snapshotOfID(id string) snapshot {
	return snapshot{
		attributes: map[string]tftypes.Value{"id": tftypes.NewValue(tftypes.String, id)},
		types:      map[string]tftypes.Type{"id": tftypes.String},
		stateIsSet: id != "",
	}
}

// asResult returns a crash as an error, or as SDKv2's diag.Diagnostics.
func asResult(crash *diag.Crash, result reflect.Type) reflect.Value {
	if result.Kind() != reflect.Slice {
		return reflect.ValueOf(crash).Convert(result)
	}
	diags := reflect.MakeSlice(result, 1, 1) // the zero severity is Error
	diags.Index(0).FieldByName("Summary").SetString(crash.Summary())
	diags.Index(0).FieldByName("Detail").SetString(crash.Detail())
	return diags
}

// retryError is the shape of SDKv2's retry.RetryError.
type retryError = struct {
	Err       error
	Retryable bool
}

// Retry guards a function for SDKv2's retry.RetryContext, which runs it on a
// goroutine of its own. A crash is not retried. With no context at hand, pass
// context.Background(): like every helper, it then finds the call by itself.
//
//	err := retry.RetryContext(ctx, timeout, tfguard.Retry(ctx, func() *retry.RetryError { … }))
//
//go:noinline
func Retry[E ~struct {
	Err       error
	Retryable bool
}](ctx context.Context, fn func() *E) func() *E {
	site := core.Caller(1)
	return func() (result *E) {
		if crash := spawn(ctx, site, func() { result = fn() }); crash != nil {
			failed := E(retryError{Err: crash})
			return &failed
		}
		return result
	}
}

// Refresh guards the Refresh function of SDKv2's retry.StateChangeConf, which
// runs it on a goroutine of its own.
//
//	Refresh: tfguard.Refresh(ctx, statusOfQueue(client, id)),
//
//go:noinline
func Refresh(ctx context.Context, fn func() (result any, state string, err error)) func() (any, string, error) {
	site := core.Caller(1)
	return func() (result any, state string, err error) {
		if crash := spawn(ctx, site, func() { result, state, err = fn() }); crash != nil {
			return nil, "", crash
		}
		return result, state, err
	}
}

func spawn(ctx context.Context, site uintptr, fn func()) *diag.Crash {
	crash, _ := core.From(ctx).Run(core.Wary(ctx), core.Call{Site: site}, func(context.Context) error {
		fn()
		return nil
	})
	return crash
}
