package tfproto

import (
	"reflect"
	"slices"
	"testing"

	_ "github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server" // registers the messages
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protoregistry"
)

func TestSchema(t *testing.T) {
	typ, err := protoregistry.GlobalTypes.FindMessageByName("tfplugin6.GetProviderSchema.Response")
	if err != nil {
		t.Fatal(err)
	}
	s := Schema{typ.New()}
	err = prototext.Unmarshal([]byte(`
		provider { block { attributes { name: "token" type: '"string"' optional: true sensitive: true } } }
		resource_schemas { key: "b" value { block {
			attributes { name: "z" required: true nested_type { nesting: MAP attributes { name: "n" type: '"number"' computed: true } } }
			attributes { name: "a" type: '"bool"' optional: true }
			block_types { type_name: "rule" nesting: SET min_items: 1 max_items: 2 } } } }
		resource_schemas { key: "a" value {} }`), s.Response.Interface())
	if err != nil {
		t.Fatal(err)
	}

	want := &Block{
		Attributes: []Attribute{
			{Name: "a", Type: Type{Kind: Bool}, Optional: true},
			{Name: "z", Required: true, Nesting: NestingMap, Nested: &Block{Attributes: []Attribute{{Name: "n", Type: Type{Kind: Number}, Computed: true}}}},
		},
		Blocks: []NestedBlock{{Name: "rule", Block: &Block{}, Nesting: NestingSet, MinItems: 1, MaxItems: 2}},
	}
	if got := s.Block(Resources, "b"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if names := s.Names(Resources); !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("names %q", names)
	}
	if !s.Block(Provider, "").Attribute("token").Sensitive {
		t.Error("the token is not sensitive")
	}
	for what, block := range map[string]*Block{
		"another type": s.Block(Resources, "c"), "an empty section": s.Block(DataSources, "b"),
		"a later protocol's section": s.Block(Actions, "b"), "no schema": Schema{}.Block(Provider, ""),
	} {
		if block != nil {
			t.Errorf("%s has the block %+v", what, block)
		}
	}
}

func TestParseType(t *testing.T) {
	text := Type{Kind: String}
	for form, want := range map[string]Type{
		`"dynamic"`:                       {Kind: Dynamic},
		`["set","string"]`:                {Kind: Set, Element: &text},
		`["tuple",["string"]]`:            {Kind: Tuple, Elements: []Type{text}},
		`["object",{"a":"string"},["a"]]`: {Kind: Object, Fields: map[string]Type{"a": text}},
		`"list"`:                          {},
		`["list"]`:                        {},
		`["object",1]`:                    {},
		``:                                {},
	} {
		if got := ParseType([]byte(form)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", form, got, want)
		}
	}
	deep := ParseType([]byte(`["list",["object",{"a":["tuple",[["map","bool"]]]}]]`))
	if !deep.Contains(Map) || deep.Contains(Dynamic) {
		t.Errorf("Contains is wrong about %+v", deep)
	}
}
