package tfguard

import (
	"encoding/base64"
	"maps"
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

const testSchema = `
provider { block { attributes { name: "login" } attributes { name: "region" } attributes { name: "endpoint" } } }
resource_schemas { key: "" value { block {
  attributes { name: "id" computed: true }
  attributes { name: "name" }
  attributes { name: "code" sensitive: true }
  attributes { name: "later" sensitive: true }
  attributes { name: "admin_password" }
  attributes { name: "zones" type: "[\"list\",\"string\"]" }
  attributes { name: "env" type: "[\"map\",\"string\"]" }
  attributes { name: "extra" type: "\"dynamic\"" }
  attributes { name: "headers" sensitive: true type: "[\"map\",\"string\"]" }
  attributes { name: "users" nested_type { nesting: MAP attributes { name: "role" } attributes { name: "word" sensitive: true } } }
  block_types { type_name: "outer" nesting: LIST block { block_types { type_name: "inner" nesting: SINGLE block {
    attributes { name: "host" } attributes { name: "phrase" sensitive: true } } } } }
} } }`

type testObject = map[string]any

var testUnknown = msgpack.RawMessage{0xd4, 0, 0}

func serverWithSchema() *server {
	s := quietServer()
	s.schema.fetch = func() (proto.Message, error) {
		_, schema := newMessages("/tfplugin6.Provider/GetProviderSchema")
		return schema, prototext.Unmarshal([]byte(testSchema), schema)
	}
	return s
}

func callWith(t *testing.T, s *server, method string, values map[protoreflect.Name]testObject) *call {
	t.Helper()
	request, _ := newMessages("/tfplugin6.Provider/" + method)
	for name, value := range values {
		data, err := msgpack.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		setValue(request, name, "msgpack", string(data))
	}
	return s.newCall(method, request)
}

func TestSecretsAtAnyDepth(t *testing.T) {
	s := serverWithSchema()
	ofEnvironment, _ := s.secrets()
	s.keep(callWith(t, s, "ConfigureProvider", map[protoreflect.Name]testObject{
		"config": {"login": "unmarked", "region": "public", "endpoint": "https://ann:in-a-url@public.test/"},
	}))
	c := callWith(t, s, "PlanResourceChange", map[protoreflect.Name]testObject{"config": {
		"name": "public", "code": 4711, "later": testUnknown, "admin_password": "named",
		"env":     testObject{"MODE": "public", "DB_PASS": "named-by-its-key"},
		"headers": testObject{"map-key": "map-value"},
		"users":   testObject{"public": testObject{"role": "public", "word": "nested"}},
		"outer":   []any{testObject{"inner": testObject{"host": "public", "phrase": "deep"}}},
		"renamed": "from-an-older-schema",
	}})
	setValue(c.request, "prior_state", "json", `{"name": "public", "code": 12345678901234567890}`)
	private := `{"schema_version": "1", "lease": "` + base64.StdEncoding.EncodeToString([]byte(`{"token": "in-private-data"}`)) + `"}`
	c.request.ProtoReflect().Set(tfproto.Field(c.request.ProtoReflect(), "prior_private"), protoreflect.ValueOfBytes([]byte(private)))

	got, ok := s.secrets(c)
	got = slices.DeleteFunc(got, func(secret string) bool { return slices.Contains(ofEnvironment, secret) })
	const want = "12345678901234567890 4711 ann deep from-an-older-schema in-a-url in-private-data map-key map-value named named-by-its-key nested unmarked"
	if !ok || strings.Join(got, " ") != want {
		t.Errorf("got %v: %s", ok, got)
	}

	setValue(c.request, "config", "msgpack", "\x82\xa4name")
	if _, ok := s.secrets(c); ok {
		t.Error("sure of a value that is cut short")
	}
}

func TestShape(t *testing.T) {
	s := serverWithSchema()
	config := testObject{
		"id": nil, "name": "", "code": 4711, "later": testUnknown, "admin_password": nil,
		"zones": []any{"a", nil, "", "d"},
		"env":   testObject{"DATA": nil, "MORE": nil, "MOST": "data"},
		"extra": []any{[]byte(`["object",{"data":"string"}]`), testObject{"data": ""}},
		"users": testObject{"data": testObject{"role": "data", "word": nil}},
		"outer": []any{testObject{"inner": nil}, testObject{"inner": testObject{"host": "data", "phrase": nil}}},
	}
	planned := maps.Clone(config)
	planned["id"] = "data"
	prior := maps.Clone(planned)
	prior["code"], prior["admin_password"], prior["later"], prior["zones"] = 1, "data", "data", []any{"a", nil, ""}

	got := callWith(t, s, "PlanResourceChange", map[protoreflect.Name]testObject{"config": config, "proposed_new_state": planned, "prior_state": prior}).shape()
	const want = `env[*]: a null element
extra[*]: an empty element
outer[0]: an empty block
zones[1]: a null element
zones[2]: an empty element
later: unknown, changed
admin_password: null, changed from set
code: set, changed
zones: 4 elements, changed from 3 elements
zones[3]: set, changed from null
name: an empty string
outer[0].inner: null
outer[1].inner.phrase: null
users[*].word: null
env: 3 elements
extra: 1 element
outer: 2 blocks
outer[1].inner.host: set
users: 1 element
users[*].role: set
id: set (by the plan)`
	if strings.Join(got, "\n") != want {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}

	if got := callWith(t, quietServer(), "ReadResource", map[protoreflect.Name]testObject{"current_state": config}).shape(); got != nil {
		t.Errorf("with no schema to tell names from keys, got %q", got)
	}
}

func TestShapeOfAHugeRequestIsShort(t *testing.T) {
	got := callWith(t, serverWithSchema(), "ReadResource", map[protoreflect.Name]testObject{"current_state": {"zones": make([]any, 10_000)}}).shape()
	if len(got) != maxShapeLines+1 || got[maxShapeLines] != "… and 9881 more" {
		t.Errorf("got %d lines, the last %q", len(got), got[len(got)-1])
	}
}
