package tfguard

import (
	"context"
	"math/big"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// noteMade tells a call that is panicking what its resource's state holds by now.
// A secret that the provider has just generated is in no request.
func noteMade(ctx context.Context, state func() any) {
	if ctx == nil {
		return
	}
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		made, _ := core.Try(time.Second, state)
		c.server.mu.Lock()
		defer c.server.mu.Unlock()
		c.made = made
	}
}

// fromSDKv2 turns what ResourceData.Get returns into the types of harvest.decode.
func fromSDKv2(value any) any {
	switch v := value.(type) {
	case interface{ List() []any }: // a set
		return fromSDKv2(v.List())
	case []any:
		return mapList(v, fromSDKv2)
	case map[string]any:
		return mapObject(v, fromSDKv2)
	case int:
		if v == 0 { // or not set
			return nil
		}
	}
	return value
}

// fromFramework is fromSDKv2 for a framework resource's state.
func fromFramework(value tftypes.Value) any {
	var (
		text   string
		number big.Float
		list   []tftypes.Value
		object map[string]tftypes.Value
	)
	switch {
	case !value.IsKnown() || value.IsNull():
	case value.As(&text) == nil:
		return text
	case value.As(&number) == nil:
		return number.Text('f', -1)
	case value.As(&list) == nil:
		return mapList(list, fromFramework)
	case value.As(&object) == nil:
		return mapObject(object, fromFramework)
	}
	return nil
}

func mapList[T any](list []T, convert func(T) any) []any {
	out := make([]any, len(list))
	for i, element := range list {
		out[i] = convert(element)
	}
	return out
}

func mapObject[T any](object map[string]T, convert func(T) any) map[string]any {
	out := make(map[string]any, len(object))
	for name, member := range object {
		out[name] = convert(member)
	}
	return out
}
