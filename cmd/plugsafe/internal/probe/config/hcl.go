package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/plugsafe/plugsafe/internal/tfproto"
)

// UnknownSource is the resource whose output stands for an unknown value in HCL.
const UnknownSource = "later"

// Body returns the inside of the block that holds v, a line for each argument.
func (s *Shape) Body(v Value) string {
	var b strings.Builder
	for _, f := range s.Fields {
		value := v.Fields[f.Name]
		switch {
		case value.IsNull():
		case !f.block:
			fmt.Fprintf(&b, "%s = %s\n", f.Name, f.Expression(value))
		case f.Element == nil:
			b.WriteString(Block(f.Name, f.Body(value)))
		default:
			for _, item := range value.Items {
				b.WriteString(Block(f.Name, f.Element.Body(item)))
			}
			for _, key := range slices.Sorted(maps.Keys(value.Fields)) {
				b.WriteString(Block(f.Name+" "+Quote(key), f.Element.Body(value.Fields[key])))
			}
		}
	}
	return b.String()
}

// Block returns a block with a header, such as `resource "a" "b"`, and a body.
func Block(header, body string) string {
	if body == "" {
		return header + " {}\n"
	}
	return header + " {\n" + body + "}\n"
}

// Expression returns v, which has shape s, as HCL on one line.
func (s *Shape) Expression(v Value) string {
	switch {
	case v.Unknown:
		return "terraform_data." + UnknownSource + ".output"
	case v.Variable != "":
		return "var." + v.Variable
	case v.IsNull():
		return "null"
	case s.Kind == tfproto.Dynamic:
		s, _ = infer(v)
	}
	var parts []string
	switch s.Kind {
	case tfproto.String:
		return Quote(v.Text)
	case tfproto.List, tfproto.Set:
		for _, item := range v.Items {
			parts = append(parts, s.Element.Expression(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case tfproto.Tuple:
		for i, f := range s.Fields {
			parts = append(parts, f.Expression(v.Items[i]))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case tfproto.Map:
		for _, key := range slices.Sorted(maps.Keys(v.Fields)) {
			parts = append(parts, objectKey(key)+" = "+s.Element.Expression(v.Fields[key]))
		}
	case tfproto.Object:
		for _, f := range s.Fields {
			if value := v.Fields[f.Name]; s.whole || !value.IsNull() {
				parts = append(parts, objectKey(f.Name)+" = "+f.Expression(value))
			}
		}
	default:
		return v.Text
	}
	if len(parts) == 0 {
		return "{}"
	}
	return "{ " + strings.Join(parts, ", ") + " }"
}

// Arguments returns what stands between the parentheses of a function's call.
func (s *Shape) Arguments(v Value) string {
	var parts []string
	for _, f := range s.Fields {
		if !f.variadic {
			parts = append(parts, f.Expression(f.of(v)))
			continue
		}
		for _, item := range f.of(v).Items {
			parts = append(parts, f.Element.Expression(item))
		}
	}
	return strings.Join(parts, ", ")
}

// Show returns what stands at an attribute or a block on one line, for a person.
func (s *Shape) Show(root Value) string {
	v := s.In(root)
	switch {
	case v.Unknown:
		return "(known after apply)"
	case s.block && len(v.Items) > 0:
		return s.Element.Expression(v.Items[0])
	}
	return s.Expression(v)
}

// Describe is Show with the path before it, such as `rule.ports = [""]`.
func (s *Shape) Describe(root Value) string {
	if s.block {
		return s.Path() + " " + s.Show(root)
	}
	return s.Path() + " = " + s.Show(root)
}

// IsName reports whether HCL takes a text as the name of a type or an argument.
// A schema may hold any text, which must not be written where HCL expects a name.
func IsName(text string) bool { return hclsyntax.ValidIdentifier(text) }

func objectKey(name string) string {
	// A bare "for" would start a loop.
	if IsName(name) && name != "for" {
		return name
	}
	return Quote(name)
}

// Quote returns text as an HCL string, in which nothing is a template.
func Quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

// Parse reads what a user typed for s: a string as it stands, and anything else
// as HCL. Its errors do not repeat the text, which may be a secret.
func (s *Shape) Parse(text string) (Value, error) {
	if s.Kind == tfproto.String {
		return Text(text), nil
	}
	var parsed cty.Value
	expression, problems := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
	if !problems.HasErrors() {
		parsed, problems = expression.Value(nil)
	}
	switch {
	case !problems.HasErrors():
		return s.fromCty(parsed)
	case s.Kind == tfproto.Dynamic:
		return Text(text), nil
	}
	return Value{}, s.mismatch()
}

// maxExponent is the power of two at which a float64 ends.
const maxExponent = 1024

func (s *Shape) fromCty(v cty.Value) (Value, error) {
	takes := func(kinds ...tfproto.Kind) bool { return s.Kind == tfproto.Dynamic || slices.Contains(kinds, s.Kind) }
	switch t := v.Type(); {
	case v.IsNull() && !s.Named().block:
		return Value{}, nil
	case v.IsNull():
	case t == cty.String && takes(tfproto.String):
		return Text(v.AsString()), nil
	case t == cty.Number && takes(tfproto.Number, tfproto.String):
		// To spell out 1e1000000000 would take hours.
		if n := v.AsBigFloat(); n.IsInf() || max(n.MantExp(nil), -n.MantExp(nil)) > maxExponent {
			return Value{}, errors.New(s.Path() + " has a number that is out of range")
		}
		return number(v.AsBigFloat().Text('f', -1)), nil
	case t == cty.Bool && takes(tfproto.Bool, tfproto.String):
		return boolean(fmt.Sprint(v.True())), nil
	case t.IsTupleType() && takes(tfproto.List, tfproto.Set):
		return s.listFromCty(v.AsValueSlice())
	case t.IsObjectType() && takes(tfproto.Map, tfproto.Object):
		return s.objectFromCty(v.AsValueMap())
	case t.IsObjectType() && s.block: // one block, where there may be several
		return s.listFromCty([]cty.Value{v})
	}
	return Value{}, s.mismatch()
}

func (s *Shape) listFromCty(items []cty.Value) (Value, error) {
	v := list()
	for _, item := range items {
		converted, err := s.part("").fromCty(item)
		if err != nil {
			return Value{}, err
		}
		v.Items = append(v.Items, converted)
	}
	return v, nil
}

func (s *Shape) objectFromCty(fields map[string]cty.Value) (Value, error) {
	v := object(map[string]Value{})
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		part := s.part(name)
		if part == nil {
			return Value{}, fmt.Errorf("%s has no argument %q", s.Path(), name)
		}
		converted, err := part.fromCty(fields[name])
		if err != nil {
			return Value{}, err
		}
		v.Fields[name] = converted
	}
	return v, nil
}

// part returns the shape of an element or a field of s, or nil.
func (s *Shape) part(name string) *Shape {
	switch {
	case s.Kind == tfproto.Dynamic:
		return s
	case s.Element != nil:
		return s.Element
	}
	return s.Field(name)
}

func (s *Shape) mismatch() error {
	wanted := "a " + string(s.Kind)
	switch {
	case s.Kind == tfproto.Bool:
		wanted = "true or false"
	case s.block || s.Kind == tfproto.Object || s.Kind == tfproto.Map:
		wanted = `names and values, such as {a = "b"}`
	case s.Element != nil:
		wanted += `, such as ["a", "b"]`
	}
	return errors.New(s.Path() + " takes " + wanted)
}
