package tfguard

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/internal/tfproto"
	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// schemaPatience is above the few seconds that the largest providers need.
const schemaPatience = 10 * time.Second

// A schemaSource fetches the provider's schema once, and only after a crash.
// That runs provider code, which can panic again or wait for a lost lock.
type schemaSource struct {
	fetch func() (proto.Message, error)
	once  sync.Once
	got   protoreflect.Message
}

// get returns nil if the schema cannot be had.
func (s *schemaSource) get() protoreflect.Message {
	s.once.Do(func() {
		s.got, _ = core.Try(schemaPatience, func() protoreflect.Message {
			response, err := s.fetch()
			if err != nil || slices.ContainsFunc(tfproto.Diagnostics(response.ProtoReflect()), tfproto.IsError) {
				return nil
			}
			return response.ProtoReflect()
		})
	})
	return s.got
}

// A layout is what a schema says of one place in a value. A schema has three ways
// to nest (blocks, nested attributes and types), and a layout makes them one.
type layout struct {
	// fields is set for an object, whose keys are names in the provider's code.
	fields map[string]*layout
	// element is set for a list, a set or a map. With neither, the value is a
	// single one, or dynamic: then its keys are its user's data, as a map's are.
	element *layout

	isBlock, isSet bool
	// computed: the provider may set it.
	computed bool
	secrecy  secrecy
}

// A secrecy says which of the strings and numbers below a place are secret.
type secrecy int

const (
	byName   secrecy = iota // those that are named or shaped like a credential
	possibly                // all that could be a credential
	surely                  // all
)

// inside returns the layout of an element or a member. It is nil for a field that
// the schema does not have, as in a state of an older version.
func (l *layout) inside(key string) *layout {
	switch {
	case l.fields != nil:
		return l.fields[key]
	case l.element != nil:
		return l.element
	}
	return &layout{}
}

// makesSecrets reports whether the provider itself may put a secret at or below a
// place that has a name.
func (l *layout) makesSecrets(name string, computed bool) bool {
	computed = computed || l.computed
	if computed && (l.secrecy == surely || scrub.CredentialName(name)) {
		return true
	}
	for name, field := range l.fields {
		if field.makesSecrets(name, computed) {
			return true
		}
	}
	return l.element != nil && l.element.makesSecrets(name, computed)
}

// layoutOf returns the layout of the values in a section of the schema for a
// type, or nil if there is none. known is false if there is no schema at all.
func (s *server) layoutOf(section tfproto.Section, typeName string) (l *layout, known bool) {
	s.mu.Lock()
	broken := s.broken != nil
	s.mu.Unlock()
	if broken || s.schema.get() == nil {
		return nil, false
	}
	block := tfproto.Schema{Response: s.schema.get()}.Block(section, typeName)
	if block == nil {
		return nil, true
	}
	l = layoutOfBlock(block)
	// SDKv2 gives every type an id that is both optional and computed.
	id := block.Attribute("id")
	switch {
	case section == tfproto.Provider, section == tfproto.StateStores: // few mark their credentials
		l.secrecy = possibly
	case id != nil && id.Optional && id.Computed:
		addSDKv2Secrecy(l, section, typeName)
	}
	return l, true
}

func layoutOfBlock(block *tfproto.Block) *layout {
	object := &layout{fields: map[string]*layout{}}
	for _, a := range block.Attributes {
		l := layoutOfType(a.Type)
		if a.Nested != nil {
			l = nest(layoutOfBlock(a.Nested), a.Nesting)
		}
		if a.Sensitive || a.WriteOnly {
			l.secrecy = surely
		}
		l.computed = a.Computed
		object.fields[a.Name] = l
	}
	for _, b := range block.Blocks {
		inner := layoutOfBlock(b.Block)
		inner.isBlock = true
		object.fields[b.Name] = nest(inner, b.Nesting)
	}
	return object
}

func nest(object *layout, nesting tfproto.Nesting) *layout {
	if nesting == tfproto.NestingSingle || nesting == tfproto.NestingGroup {
		return object
	}
	return &layout{element: object, isSet: nesting == tfproto.NestingSet}
}

func layoutOfType(t tfproto.Type) *layout {
	l := &layout{isSet: t.Kind == tfproto.Set}
	if t.Element != nil {
		l.element = layoutOfType(*t.Element)
	}
	if t.Kind == tfproto.Object {
		l.fields = map[string]*layout{}
		for name, field := range t.Fields {
			l.fields[name] = layoutOfType(field)
		}
	}
	return l
}

// sdkv2Resources holds the map of each SDKv2 provider that Resources was given.
var sdkv2Resources struct {
	sync.Mutex
	maps []reflect.Value
}

// noteSDKv2Schemas keeps a map of *schema.Resource, to read after a crash.
func noteSDKv2Schemas[R any](resources map[string]R) {
	sdkv2Resources.Lock()
	defer sdkv2Resources.Unlock()
	sdkv2Resources.maps = append(sdkv2Resources.maps, reflect.ValueOf(resources))
}

// addSDKv2Secrecy makes up for what SDKv2 leaves out of the schema that it sends:
// Sensitive on a block, or on or within an Elem. Where we cannot see its own
// schema, any block or collection may have been marked so.
func addSDKv2Secrecy(l *layout, section tfproto.Section, typeName string) {
	sdkv2Resources.Lock()
	providers := sdkv2Resources.maps
	sdkv2Resources.Unlock()
	for _, resources := range slices.Backward(providers) {
		resource := resources.MapIndex(reflect.ValueOf(typeName))
		if section != tfproto.Resources || !resource.IsValid() {
			continue
		}
		if places, ok := core.Try(time.Second, func() []*layout { return sensitiveInSDKv2(l, resource) }); ok {
			for _, place := range places {
				place.secrecy = surely
			}
			return
		}
	}
	for _, field := range l.fields {
		if field.element != nil {
			field.secrecy = max(field.secrecy, possibly)
		}
	}
}

// sensitiveInSDKv2 returns the places at or below l that a *schema.Resource or a
// *schema.Schema marks. It reads exported fields only.
func sensitiveInSDKv2(l *layout, schema reflect.Value) (places []*layout) {
	schema = reflect.Indirect(schema)
	if l == nil || schema.Kind() != reflect.Struct {
		return nil
	}
	if sensitive := schema.FieldByName("Sensitive"); sensitive.IsValid() {
		if sensitive.Bool() {
			return []*layout{l}
		}
		return sensitiveInSDKv2(l.element, schema.FieldByName("Elem").Elem())
	}
	fields := schema.FieldByName("Schema")
	if build := schema.FieldByName("SchemaFunc"); build.IsValid() && !build.IsNil() {
		fields = build.Call(nil)[0]
	}
	for name, field := range l.fields {
		places = append(places, sensitiveInSDKv2(field, fields.MapIndex(reflect.ValueOf(name)))...)
	}
	return places
}
