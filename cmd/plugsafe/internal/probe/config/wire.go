package config

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/plugsafe/plugsafe/internal/tfproto"
)

// A Phase says whether a value's unknown parts are known yet.
type Phase bool

// The phases.
const (
	Planning Phase = false
	Applying Phase = true
)

// packedUnknown is the msgpack extension that stands for an unknown value.
var packedUnknown = msgpack.RawMessage{0xd4, 0, 0}

// Pack returns v in msgpack, as Terraform sends a value of shape s.
func (s *Shape) Pack(v Value, phase Phase) []byte {
	var packed bytes.Buffer
	e := msgpack.NewEncoder(&packed)
	e.SetSortMapKeys(true)
	_ = e.Encode(s.plain(v, phase)) // plain holds only types that msgpack has
	return packed.Bytes()
}

// PackArguments returns each argument of a function in msgpack.
func (s *Shape) PackArguments(v Value) (packed [][]byte) {
	for _, f := range s.Fields {
		if !f.variadic {
			packed = append(packed, f.Pack(f.of(v), Applying))
			continue
		}
		for _, item := range f.of(v).Items {
			packed = append(packed, f.Element.Pack(item, Applying))
		}
	}
	return packed
}

// plain returns v as maps, slices and scalars.
func (s *Shape) plain(v Value, phase Phase) any {
	if v.IsNull() {
		// Terraform sends an empty collection for blocks that are left out.
		isEmptyInstead := s.block && s.Element != nil || s.group
		if !isEmptyInstead {
			return nil
		}
	}
	if v.Unknown && phase == Planning {
		return packedUnknown
	}
	switch s.Kind {
	case tfproto.Dynamic:
		actual, typ := infer(v)
		text, _ := json.Marshal(typ)
		return []any{text, actual.plain(v, phase)}
	case tfproto.List, tfproto.Set:
		items := []any{}
		for _, item := range v.Items {
			items = append(items, s.Element.plain(item, phase))
		}
		return items
	case tfproto.Tuple:
		items := []any{}
		for i, f := range s.Fields {
			items = append(items, f.plain(v.Items[i], phase))
		}
		return items
	case tfproto.Map:
		entries := map[string]any{}
		for key, entry := range v.Fields {
			entries[key] = s.Element.plain(entry, phase)
		}
		return entries
	case tfproto.Object:
		fields := make(map[string]any, len(s.Fields))
		for _, f := range s.Fields {
			fields[f.Name] = f.plain(v.Fields[f.Name], phase)
		}
		return fields
	case tfproto.Bool:
		return v.Text == "true"
	case tfproto.Number:
		// Any other number may travel as its text.
		if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
			return n
		}
	}
	return v.Text
}

// infer returns the shape that HCL gives to v where any type will do, and that
// type in the protocol's JSON form.
func infer(v Value) (s *Shape, typ any) {
	switch v.Kind {
	case tfproto.List:
		s, types := &Shape{Kind: tfproto.Tuple}, []any{}
		for _, item := range v.Items {
			field, typ := infer(item)
			s.Fields, types = append(s.Fields, field), append(types, typ)
		}
		return s, []any{tfproto.Tuple, types}
	case tfproto.Object:
		s, types := &Shape{Kind: tfproto.Object}, map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(v.Fields)) {
			field, typ := infer(v.Fields[name])
			field.Name = name
			s.Fields, types[name] = append(s.Fields, field), typ
		}
		return s, []any{tfproto.Object, types}
	case "":
		return &Shape{Kind: tfproto.Dynamic}, tfproto.Dynamic
	}
	return &Shape{Kind: v.Kind}, v.Kind
}
