package tfguard

import (
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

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

// secrets returns the sensitive values of some calls and of the provider's
// configuration. ok is false if there may be others.
func (s *server) secrets(calls ...*call) (secrets []string, ok bool) {
	s.mu.Lock()
	calls = slices.Concat(calls, s.configs)
	broken := s.broken != nil
	made := mapList(calls, func(c *call) any { return c.made })
	s.mu.Unlock()

	found := harvest{schema: s.schema.get}
	if broken {
		found.schema = func() protoreflect.Message { return nil }
	}
	for i, c := range calls {
		if strings.HasSuffix(c.method, "StateBytes") { // a whole state, of any provider
			return nil, false
		}
		if c.request != nil {
			found.request(c)
		}
		if made[i] != nil {
			found.block(found.blockOf(c, "new_state"), made[i])
		}
	}
	return found.secrets, !found.unsure
}

// everyValue is for the monitor, which needs a configuration's secrets before a
// death, when the schema would cost a healthy run too much.
func everyValue(c *call) []string {
	found := harvest{schema: func() protoreflect.Message { return nil }}
	found.request(c)
	// Short ones are mostly counts and time-outs, and would shred a log line.
	return slices.DeleteFunc(found.secrets, func(s string) bool { return len(s) < 4 })
}

// A harvest collects secrets. It errs on the safe side: what the schema does not
// describe counts as secret.
type harvest struct {
	schema  func() protoreflect.Message
	secrets []string
	unsure  bool
}

func (h *harvest) request(c *call) {
	c.request.ProtoReflect().Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case f.Kind() == protoreflect.BytesKind && !f.IsList(): // private data
			h.opaque(string(v.Bytes()), 0)
		case f.Message() == nil || f.IsMap():
		case f.Message().Name() != "DynamicValue" && f.Message().Name() != "RawState":
		case f.IsList(): // a function's arguments: the host does not say which are sensitive
			for _, argument := range tfproto.Children(c.request.ProtoReflect(), f.Name()) {
				h.all(h.decode(argument), true)
			}
		case f.Name() == "limit" || strings.HasSuffix(string(f.Name()), "_identity"): // never sensitive
		case f.Name() == "source_state": // of another type, perhaps another provider's
			h.all(h.decode(v.Message()), false)
		default:
			if value := h.decode(v.Message()); value != nil {
				h.block(h.blockOf(c, f.Name()), value)
			}
		}
		return true
	})
}

// blockOf returns the schema of a request's field.
func (h *harvest) blockOf(c *call, name protoreflect.Name) protoreflect.Message {
	root, where := h.schema(), protoreflect.Name(c.operation().schemas)
	if name == "provider_meta" {
		where = name
	}
	schema := tfproto.Child(root, where)
	if byType := tfproto.Get[protoreflect.Map](root, where); byType != nil {
		if v := byType.Get(protoreflect.ValueOfString(c.subject()).MapKey()); v.IsValid() {
			schema = v.Message()
		}
	}
	if inner := tfproto.Child(schema, "schema"); inner != nil { // an action's
		schema = inner
	}
	h.unsure = h.unsure || root == nil
	return tfproto.Child(schema, "block")
}

const nestingMap protoreflect.EnumNumber = 4 // for blocks and nested attributes alike

// block walks a value by its schema, which is a Block or a nested attribute's Object.
func (h *harvest) block(schema protoreflect.Message, value any) {
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			h.block(schema, element)
		}
	case map[string]any:
		described := map[string]bool{}
		for _, attribute := range tfproto.Children(schema, "attributes") {
			name := tfproto.Get[string](attribute, "name")
			described[name] = true
			h.attribute(attribute, v[name])
		}
		for _, nested := range tfproto.Children(schema, "block_types") {
			name := tfproto.Get[string](nested, "type_name")
			described[name] = true
			h.nested(tfproto.Child(nested, "block"), tfproto.Get[protoreflect.EnumNumber](nested, "nesting"), v[name])
		}
		for name, member := range v {
			if !described[name] { // from an older schema
				h.all(member, false)
			}
		}
	default:
		h.all(value, false)
	}
}

func (h *harvest) attribute(schema protoreflect.Message, value any) {
	object := tfproto.Child(schema, "nested_type")
	nesting := tfproto.Get[protoreflect.EnumNumber](object, "nesting")
	switch {
	case tfproto.Get[bool](schema, "sensitive") || tfproto.Get[bool](schema, "write_only"):
		typ := string(tfproto.Get[[]byte](schema, "type"))
		h.all(value, nesting == nestingMap || strings.Contains(typ, `"map"`) || strings.Contains(typ, `"dynamic"`))
	case object != nil:
		h.nested(object, nesting, value)
	}
}

func (h *harvest) nested(schema protoreflect.Message, nesting protoreflect.EnumNumber, value any) {
	if nesting != nestingMap {
		h.block(schema, value)
		return
	}
	switch v := value.(type) {
	case map[string]any:
		for _, element := range v {
			h.block(schema, element)
		}
	case []any: // a dynamic value's type, then the map
		for _, element := range v {
			h.nested(schema, nesting, element)
		}
	default:
		h.all(value, false)
	}
}
