// Package repair gets a protobuf message with invalid UTF-8 over the wire.
package repair

import (
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// ServerOption makes one server repair what it sends. It takes a codec: a
// stream ends at its first failed send, so an interceptor could not try again,
// and scanning every message beforehand doubles the cost of the valid ones.
func ServerOption(g *core.Guard) grpc.ServerOption {
	c := &codec{Codec: encoding.GetCodec("proto"), guard: g}
	if c.Codec == nil { // newer gRPC registers its own under another interface
		c.Codec = protoCodec{}
	}
	return grpc.ForceServerCodec(c)
}

// A codec repairs only a message that has failed to marshal.
type codec struct {
	encoding.Codec
	guard  *core.Guard
	warned sync.Map // of protoreflect.FullName
}

func (c *codec) Marshal(v any) ([]byte, error) {
	data, err := c.Codec.Marshal(v)
	if err == nil {
		return data, nil
	}
	m := Message(v)
	if m == nil {
		return nil, err
	}
	m = proto.Clone(m) // the original is the caller's
	c.repair(m.ProtoReflect())
	return proto.Marshal(m)
}

func (c *codec) Unmarshal(data []byte, v any) error {
	c.guard.NoteInput(data)
	return c.Codec.Unmarshal(data, v)
}

func (c *codec) repair(m protoreflect.Message) {
	m.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case field.IsList():
			for i, list := 0, v.List(); i < list.Len(); i++ {
				list.Set(i, c.repaired(field, list.Get(i)))
			}
		case field.IsMap():
			c.repairMap(field, v.Map())
		default:
			m.Set(field, c.repaired(field, v))
		}
		return true
	})
}

// repairMap lists the keys first, since a map must not change while it is ranged over.
func (c *codec) repairMap(field protoreflect.FieldDescriptor, entries protoreflect.Map) {
	var keys []protoreflect.MapKey
	entries.Range(func(key protoreflect.MapKey, _ protoreflect.Value) bool {
		keys = append(keys, key)
		return true
	})
	for _, key := range keys {
		value := c.repaired(field, entries.Get(key))
		entries.Clear(key)
		key = c.repaired(field, key.Value()).MapKey()
		for entries.Has(key) { // two damaged keys must not merge
			key = protoreflect.ValueOfString(key.String() + "\uFFFD").MapKey()
		}
		entries.Set(key, value)
	}
}

func (c *codec) repaired(field protoreflect.FieldDescriptor, v protoreflect.Value) protoreflect.Value {
	switch x := v.Interface().(type) {
	case protoreflect.Message:
		c.repair(x)
	case string:
		if !utf8.ValidString(x) {
			if _, again := c.warned.LoadOrStore(field.FullName(), true); !again {
				c.guard.Warn("plugsafe repaired invalid UTF-8 in a message", "field", string(field.FullName()))
			}
			return protoreflect.ValueOfString(strings.ToValidUTF8(x, "\uFFFD"))
		}
	}
	return v
}

// Message returns v as a protobuf message of either generation, or nil.
func Message(v any) proto.Message {
	switch m := v.(type) {
	case proto.Message:
		return m
	case protoadapt.MessageV1:
		return protoadapt.MessageV2Of(m)
	}
	return nil
}

// protoCodec stands in for gRPC's own, where that is out of reach.
type protoCodec struct{}

func (protoCodec) Name() string { return "proto" }

func (protoCodec) Marshal(v any) ([]byte, error) {
	if m := Message(v); m != nil {
		return proto.Marshal(m)
	}
	return nil, notProtobuf(v)
}

func (protoCodec) Unmarshal(data []byte, v any) error {
	if m := Message(v); m != nil {
		return proto.Unmarshal(data, m)
	}
	return notProtobuf(v)
}

func notProtobuf(v any) error {
	return fmt.Errorf("plugsafe: UTF-8 repair needs protobuf, and %T is not a protobuf message", v)
}
