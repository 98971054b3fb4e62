package tfguard

import (
	"bytes"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// The protocols' generated types are internal to terraform-plugin-go, and grow
// with each release. These functions reach into them by field name, and take a
// missing message or field for an empty one.

func field(m protoreflect.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	if m == nil {
		return nil
	}
	return m.Descriptor().Fields().ByName(name)
}

// get returns a field's value if it is set and of the given Go type.
func get[T any](m protoreflect.Message, name protoreflect.Name) (value T) {
	if f := field(m, name); f != nil && m.Has(f) {
		value, _ = m.Get(f).Interface().(T)
	}
	return value
}

func child(m protoreflect.Message, name protoreflect.Name) protoreflect.Message {
	return get[protoreflect.Message](m, name)
}

func children(m protoreflect.Message, name protoreflect.Name) (messages []protoreflect.Message) {
	list := get[protoreflect.List](m, name)
	for i := 0; list != nil && i < list.Len(); i++ {
		if item, ok := list.Get(i).Interface().(protoreflect.Message); ok {
			messages = append(messages, item)
		}
	}
	return messages
}

func setString(m protoreflect.Message, name protoreflect.Name, text string) {
	m.Set(field(m, name), protoreflect.ValueOfString(text))
}

const msgpackNil = 0xc0

// isNull reports whether a DynamicValue is absent or null.
func isNull(value protoreflect.Message) bool {
	if packed := get[[]byte](value, "msgpack"); len(packed) > 0 {
		return packed[0] == msgpackNil
	}
	text := bytes.TrimSpace(get[[]byte](value, "json"))
	return len(text) == 0 || string(text) == "null"
}

const severityError protoreflect.EnumNumber = 1

func isError(diagnostic protoreflect.Message) bool {
	return get[protoreflect.EnumNumber](diagnostic, "severity") == severityError
}

// diagnosticsField returns a message's list of diagnostics, whatever its name.
func diagnosticsField(m protoreflect.MessageDescriptor) protoreflect.FieldDescriptor {
	for i := range m.Fields().Len() {
		if f := m.Fields().Get(i); f.IsList() && f.Message() != nil && f.Message().Name() == "Diagnostic" {
			return f
		}
	}
	return nil
}

// diagnosticsOf returns the diagnostics of a response or a stream's event.
func diagnosticsOf(m protoreflect.Message) []protoreflect.Message {
	if completed := child(m, "completed"); completed != nil {
		m = completed
	}
	if f := diagnosticsField(m.Descriptor()); f != nil {
		return children(m, f.Name())
	}
	return nil
}

// isVerdict reports whether a host would stop reading a stream at a message.
func isVerdict(m protoreflect.Message) bool {
	for _, d := range diagnosticsOf(m) {
		if isError(d) {
			return true
		}
	}
	return child(m, "completed") != nil
}
