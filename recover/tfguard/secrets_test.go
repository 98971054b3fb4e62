package tfguard

import (
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plugsafe/plugsafe/internal/tfproto"
)

func setValue(request proto.Message, name, encoding protoreflect.Name, data string) {
	m := request.ProtoReflect()
	value := m.Mutable(tfproto.Field(m, name)).Message()
	value.Set(tfproto.Field(value, encoding), protoreflect.ValueOfBytes([]byte(data)))
}

const testSchema = `resource_schemas { key: "" value { block {
  attributes { name: "name" }
  attributes { name: "pin" sensitive: true }
  attributes { name: "key_file" sensitive: true }
  attributes { name: "later" sensitive: true }
  attributes { name: "headers" sensitive: true type: "[\"map\",\"string\"]" }
  attributes { name: "users" nested_type { nesting: MAP attributes { name: "role" } attributes { name: "password" sensitive: true } } }
  block_types { type_name: "outer" nesting: SET block { block_types { type_name: "inner" nesting: SINGLE block {
    attributes { name: "host" } attributes { name: "token" sensitive: true } } } } }
} } }`

func TestSecretsAtAnyDepth(t *testing.T) {
	s := quietServer()
	s.schema.fetch = func() (proto.Message, error) {
		_, schema := newMessages("/tfplugin6.Provider/GetProviderSchema")
		return schema, prototext.Unmarshal([]byte(testSchema), schema)
	}
	type object = map[string]any
	const keyFile = `{"private_key_id": "inside-a-document"}`
	packed, err := msgpack.Marshal(object{
		"name": "public", "pin": 4711, "key_file": keyFile, "later": msgpack.RawMessage{0xd4, 0, 0}, // unknown
		"headers": object{"map-key": "map-value"},
		"users":   object{"ann": object{"role": "public", "password": "nested"}},
		"outer":   []any{object{"inner": object{"host": "public", "token": "deep"}}},
		"renamed": "from-an-older-schema",
	})
	if err != nil {
		t.Fatal(err)
	}
	_, request := methodOf("tfplugin6.Provider.PlanResourceChange")
	setValue(request, "config", "msgpack", string(packed))
	setValue(request, "prior_state", "json", `{"name": "public", "pin": 12345678901234567890}`)

	got, ok := s.secrets(s.newCall("PlanResourceChange", request))
	slices.Sort(got)
	want := []string{"12345678901234567890", "4711", "deep", "from-an-older-schema", "inside-a-document", "map-key", "map-value", "nested", keyFile}
	if !ok || !slices.Equal(got, want) {
		t.Errorf("got %v: %s", ok, strings.Join(got, ", "))
	}

	setValue(request, "config", "msgpack", string(packed[:len(packed)/2]))
	if _, ok := s.secrets(s.newCall("PlanResourceChange", request)); ok {
		t.Error("sure of a value that is cut short")
	}
}
