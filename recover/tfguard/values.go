package tfguard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plugsafe/plugsafe/internal/tfproto"
)

// A value is a Terraform value that was read without its schema. So a set looks
// like a list, and an object like a map. The zero value is null.
type value struct {
	kind     valueKind
	text     string           // of a string, a number or a bool
	elements []value          // of a list
	members  map[string]value // of a map
}

type valueKind int

const (
	nullValue valueKind = iota
	unknownValue
	stringValue
	numberValue
	boolValue
	listValue
	mapValue
)

// eachText calls found with each string and number in v, and with the keys of its
// maps if those are wanted.
func (v value) eachText(keys bool, found func(string)) {
	if v.kind == stringValue || v.kind == numberValue {
		found(v.text)
	}
	for _, element := range v.elements {
		element.eachText(keys, found)
	}
	for key, member := range v.members {
		if keys {
			found(key)
		}
		member.eachText(keys, found)
	}
}

// decode reads a DynamicValue or a RawState. After an error it returns as much as
// it could read.
func decode(m protoreflect.Message) (value, error) {
	if data := tfproto.Get[[]byte](m, "msgpack"); len(data) > 0 {
		return unpack(msgpack.NewDecoder(bytes.NewReader(data)))
	}
	if text := tfproto.Get[[]byte](m, "json"); len(text) > 0 {
		return parseJSON(string(text))
	}
	if flat := tfproto.Get[protoreflect.Map](m, "flatmap"); flat != nil {
		return unflatten(flat), nil
	}
	return value{}, nil
}

func parseJSON(text string) (value, error) {
	var parsed any
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	err := d.Decode(&parsed)
	return valueOf(parsed), err
}

// unflatten groups a legacy state's values by their top-level attribute.
func unflatten(flat protoreflect.Map) value {
	state := map[string][]string{}
	flat.Range(func(key protoreflect.MapKey, v protoreflect.Value) bool {
		name, _, _ := strings.Cut(key.String(), ".")
		state[name] = append(state[name], v.String())
		return true
	})
	return mapOf(state, func(texts []string) value {
		return listOf(texts, func(text string) value { return valueOf(text) })
	})
}

func unpack(d *msgpack.Decoder) (value, error) {
	switch code, err := d.PeekCode(); {
	case err != nil:
		return value{}, err
	case msgpcode.IsExt(code):
		return value{kind: unknownValue}, d.Skip()
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		return unpackList(d)
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		return unpackMap(d)
	}
	simple, err := d.DecodeInterfaceLoose()
	return valueOf(simple), err
}

func unpackList(d *msgpack.Decoder) (value, error) {
	list := value{kind: listValue}
	n, err := d.DecodeArrayLen()
	// A dynamic value is a pair: its type, as the protocol's only binary, and then itself.
	if first, _ := d.PeekCode(); n == 2 && msgpcode.IsBin(first) {
		if err := d.Skip(); err != nil {
			return value{}, err
		}
		return unpack(d)
	}
	for ; err == nil && n > 0; n-- {
		var element value
		element, err = unpack(d)
		list.elements = append(list.elements, element)
	}
	return list, err
}

func unpackMap(d *msgpack.Decoder) (value, error) {
	object := value{kind: mapValue, members: map[string]value{}}
	n, err := d.DecodeMapLen()
	for ; err == nil && n > 0; n-- {
		var key string
		key, err = d.DecodeString()
		if err == nil {
			object.members[key], err = unpack(d)
		}
	}
	return object, err
}

// valueOf converts what a decoder returns, or what either SDK keeps a state in.
func valueOf(x any) value {
	switch x := x.(type) {
	case nil:
		return value{}
	case string:
		return value{kind: stringValue, text: x}
	case bool:
		return value{kind: boolValue, text: strconv.FormatBool(x)}
	case float64:
		return value{kind: numberValue, text: strconv.FormatFloat(x, 'f', -1, 64)}
	case []any:
		return listOf(x, valueOf)
	case map[string]any:
		return mapOf(x, valueOf)
	case interface{ List() []any }: // SDKv2's set
		return listOf(x.List(), valueOf)
	case tftypes.Value:
		return fromFramework(x)
	}
	return value{kind: numberValue, text: fmt.Sprint(x)}
}

func fromFramework(v tftypes.Value) value {
	var (
		text   string
		number big.Float
		list   []tftypes.Value
		object map[string]tftypes.Value
	)
	switch {
	case !v.IsKnown() || v.IsNull():
	case v.As(&text) == nil:
		return value{kind: stringValue, text: text}
	case v.As(&number) == nil:
		return value{kind: numberValue, text: number.Text('f', -1)}
	case v.As(&list) == nil:
		return listOf(list, fromFramework)
	case v.As(&object) == nil:
		return mapOf(object, fromFramework)
	}
	return value{}
}

func listOf[T any](list []T, convert func(T) value) value {
	v := value{kind: listValue, elements: make([]value, len(list))}
	for i, element := range list {
		v.elements[i] = convert(element)
	}
	return v
}

func mapOf[T any](members map[string]T, convert func(T) value) value {
	v := value{kind: mapValue, members: make(map[string]value, len(members))}
	for key, member := range members {
		v.members[key] = convert(member)
	}
	return v
}
