package tflintguard

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/terraform-linters/tflint-plugin-sdk/hclext"
	"github.com/zclconf/go-cty/cty"

	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/recover/internal/core"
)

const (
	// maxSecrets bounds a language server's memory. Past it, messages are withheld.
	maxSecrets = 1 << 14
	// maxTargetDepth ends the walk of a target that refers to itself.
	maxTargetDepth = 16
)

// secrets are all that the ruleset was ever handed. They outlast the rule and
// the module, since a runner or a rule may keep a value and crash on it later.
type secrets struct {
	mu       sync.Mutex
	known    map[string]struct{}
	overflow bool
}

func (s *secrets) add(ctx context.Context, values []string) {
	if len(values) == 0 { // nearly every call, so it takes no lock
		return
	}
	var fresh []string
	s.mu.Lock()
	for _, value := range values {
		if _, ok := s.known[value]; ok {
			continue
		}
		fresh = append(fresh, value)
		s.overflow = len(s.known) == maxSecrets
		if !s.overflow {
			s.known[value] = struct{}{}
		}
	}
	s.mu.Unlock()
	if len(fresh) > 0 {
		core.WithSecrets(ctx, fresh) // tells the monitor, which cannot ask after a death
	}
}

func (s *secrets) all() (values []string, complete bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.known)), !s.overflow
}

// markedInValue appends the text of every part of a value that is under a mark.
// tflint's only marks are sensitive and ephemeral.
func markedInValue(found []string, value cty.Value, marked bool) []string {
	if value.Type() == cty.NilType {
		return found
	}
	marked = marked || value.IsMarked()
	value, _ = value.Unmark()
	switch t := value.Type(); {
	case value.IsNull():
	case !value.IsKnown():
		for _, part := range knownParts(value) {
			found = markedInValue(found, part, marked)
		}
	case value.CanIterateElements():
		for it := value.ElementIterator(); it.Next(); {
			key, element := it.Element()
			if marked && (t.IsMapType() || t.IsObjectType()) {
				found = append(found, key.AsString())
			}
			found = markedInValue(found, element, marked)
		}
	case !marked:
	case t == cty.String:
		found = append(found, value.AsString())
	case t == cty.Bool:
		found = append(found, strconv.FormatBool(value.True()))
	case t == cty.Number:
		n := value.AsBigFloat()
		float, _ := n.Float64()
		found = append(found, n.Text('f', -1), n.String(), fmt.Sprint(n), fmt.Sprint(float))
	}
	return found
}

// knownParts returns what is known of an unknown value, and printed with it.
// "${var.secret}-${var.unset}" has a prefix, and a choice of two numbers has bounds.
func knownParts(unknown cty.Value) []cty.Value {
	switch unknown.Type() {
	case cty.String:
		if prefix := unknown.Range().StringPrefix(); prefix != "" {
			return []cty.Value{cty.StringVal(prefix)}
		}
	case cty.Number:
		lower, _ := unknown.Range().NumberLowerBound()
		upper, _ := unknown.Range().NumberUpperBound()
		return slices.DeleteFunc([]cty.Value{lower, upper}, func(bound cty.Value) bool {
			return !bound.IsKnown() || bound.AsBigFloat().IsInf()
		})
	}
	return nil
}

// markedInTarget looks in what EvaluateExpr filled. Only a cty.Value can carry
// a mark, but with a WantType it may be inside the rule's own type.
func markedInTarget(found []string, target reflect.Value, depth int) []string {
	if !target.IsValid() || !target.CanInterface() || depth > maxTargetDepth {
		return found
	}
	switch target.Kind() {
	case reflect.Pointer:
		return markedInTarget(found, target.Elem(), depth+1)
	case reflect.Struct:
		if target.Type() == reflect.TypeFor[cty.Value]() {
			return markedInValue(found, target.Interface().(cty.Value), false)
		}
		for i := range target.NumField() {
			found = markedInTarget(found, target.Field(i), depth+1)
		}
	case reflect.Slice, reflect.Array:
		for i := range target.Len() {
			found = markedInTarget(found, target.Index(i), depth+1)
		}
	case reflect.Map:
		for it := target.MapRange(); it.Next(); {
			found = markedInTarget(found, it.Value(), depth+1)
		}
	}
	return found
}

// markedInContent looks in the expressions that came with their values.
func markedInContent(content *hclext.BodyContent) (found []string) {
	eachAttribute(content, func(attr *hclext.Attribute) {
		if bound, ok := attr.Expr.(*hclext.BoundExpr); ok {
			found = markedInValue(found, bound.Val, false)
		}
	})
	return found
}

// credentialsIn goes by the names in a plugin block, where nothing has a mark.
func credentialsIn(config *hclext.BodyContent) (found []string) {
	eachAttribute(config, func(attr *hclext.Attribute) {
		if !scrub.SecretKey(attr.Name) {
			return
		}
		if value, diags := attr.Expr.Value(nil); !diags.HasErrors() && value.Type() != cty.Bool {
			found = markedInValue(found, value, true)
		}
	})
	return found
}

func eachAttribute(content *hclext.BodyContent, visit func(*hclext.Attribute)) {
	if content == nil {
		return
	}
	for _, attr := range content.Attributes {
		visit(attr)
	}
	for _, block := range content.Blocks {
		eachAttribute(block.Body, visit)
	}
}
