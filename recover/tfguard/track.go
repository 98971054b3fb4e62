package tfguard

import (
	"context"
	"reflect"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// Track shows the guard where a framework method keeps its values: the
// response's state, and the struct that it read the plan into, if there is one.
// It is not deferred, and the guard looks there only if the call fails.
//
//	var plan queueModel
//	tfguard.Track(ctx, &resp.State.Raw, &plan)
//
// In Create, an object whose id is in either is then saved as tainted: if Create
// panics before it has set the state, and also if it never returns. In Update,
// Read and an ephemeral resource's Open, a sensitive value that the method has
// just set is then hidden. model may be nil.
func Track(ctx context.Context, state *tftypes.Value, model any) {
	if state == nil {
		return
	}
	object, _ := state.Type().(tftypes.Object)
	track(ctx, func() snapshot {
		now := snapshot{attributes: map[string]tftypes.Value{}, types: object.AttributeTypes}
		var inState map[string]tftypes.Value
		if state.IsKnown() && !state.IsNull() && state.As(&inState) == nil {
			now.stateIsSet = true
		}
		// The state comes last, since it is what the provider chose to save.
		for _, attributes := range []map[string]tftypes.Value{fieldsOf(ctx, model), inState} {
			for name, value := range attributes {
				if value.IsKnown() && !value.IsNull() {
					now.attributes[name] = value
				}
			}
		}
		return now
	})
}

// A snapshot is what a resource's method has made of its object so far.
type snapshot struct {
	// attributes are the top-level ones that have a value.
	attributes map[string]tftypes.Value
	// types are the schema's, which differ from a value's own if it is dynamic.
	types map[string]tftypes.Type
	// stateIsSet is true if the method has said that there is an object.
	stateIsSet bool
}

// track gives the call that ctx belongs to a way to take a snapshot.
func track(ctx context.Context, take func() snapshot) {
	if c := callOf(contextOfCall(ctx)); c != nil {
		c.server.mu.Lock()
		defer c.server.mu.Unlock()
		c.takeSnapshot = take
	}
}

// snapshot returns the zero value if the call is not tracked.
func (c *call) snapshot() snapshot {
	c.server.mu.Lock()
	take := c.takeSnapshot
	c.server.mu.Unlock()
	if take == nil {
		return snapshot{}
	}
	// The methods of a provider's own value types can panic too.
	now, _ := core.Try(time.Second, take)
	return now
}

// frameworkValue is the framework's attr.Value.
type frameworkValue interface {
	ToTerraformValue(context.Context) (tftypes.Value, error)
}

// fieldsOf returns the framework's values in a struct, by their tfsdk tags.
func fieldsOf(ctx context.Context, model any) map[string]tftypes.Value {
	v := reflect.ValueOf(model)
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	if v.Kind() != reflect.Struct {
		return nil
	}
	values := map[string]tftypes.Value{}
	for _, f := range reflect.VisibleFields(v.Type()) {
		name := f.Tag.Get("tfsdk")
		field, err := v.FieldByIndexErr(f.Index)
		if name == "" || err != nil || !field.CanInterface() || field.IsZero() {
			continue
		}
		if typed, ok := field.Interface().(frameworkValue); ok {
			if value, err := typed.ToTerraformValue(ctx); err == nil {
				values[name] = value
			}
		}
	}
	return values
}
