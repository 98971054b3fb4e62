package tfguard

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plugsafe/plugsafe/internal/tfproto"
)

// minPart is the length from which a part of a secret document is a secret.
const minPart = 8

// decode reads a DynamicValue or a RawState without its schema, into the types
// that encoding/json uses.
func (h *harvest) decode(m protoreflect.Message) (value any) {
	var err error
	if packed := tfproto.Get[[]byte](m, "msgpack"); len(packed) > 0 {
		value, err = unpack(msgpack.NewDecoder(bytes.NewReader(packed)))
	} else if text := tfproto.Get[[]byte](m, "json"); len(text) > 0 {
		value, err = parseJSON(string(text))
	} else if flat := tfproto.Get[protoreflect.Map](m, "flatmap"); flat != nil {
		value = unflatten(flat)
	}
	h.unsure = h.unsure || err != nil
	return value
}

func parseJSON(text string) (value any, err error) {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	err = d.Decode(&value)
	return value, err
}

// unflatten groups a legacy state's values by their top-level attribute.
func unflatten(flat protoreflect.Map) map[string]any {
	state := map[string]any{}
	flat.Range(func(key protoreflect.MapKey, v protoreflect.Value) bool {
		name, _, _ := strings.Cut(key.String(), ".")
		values, _ := state[name].([]any)
		state[name] = append(values, v.String())
		return true
	})
	return state
}

// unpack is the decoder's DecodeInterface, but takes an unknown value, which is
// an extension type, for a null one.
func unpack(d *msgpack.Decoder) (any, error) {
	code, err := d.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case msgpcode.IsExt(code), msgpcode.IsBin(code): // binary is a dynamic value's type
		return nil, d.Skip()
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		var list []any
		n, err := d.DecodeArrayLen()
		for ; err == nil && n > 0; n-- {
			var element any
			element, err = unpack(d)
			list = append(list, element)
		}
		return list, err
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		object := map[string]any{}
		n, err := d.DecodeMapLen()
		for ; err == nil && n > 0; n-- {
			var key string
			if key, err = d.DecodeString(); err == nil {
				object[key], err = unpack(d)
			}
		}
		return object, err
	}
	return d.DecodeInterfaceLoose()
}

// all takes everything in a value for a secret, and its keys too if they are data.
func (h *harvest) all(value any, keys bool) {
	leaves(value, keys, func(text string) {
		h.secrets = append(h.secrets, text)
		h.parts(text, 0)
	})
}

// opaque takes text whose form only the provider knows.
func (h *harvest) opaque(text string, depth int) {
	if len(text) < minPart {
		return
	}
	h.secrets = append(h.secrets, text)
	h.parts(text, depth)
	// The framework stores private data in base64.
	if data, err := base64.StdEncoding.DecodeString(text); err == nil && json.Valid(data) {
		h.opaque(string(data), depth+1)
	}
}

// parts takes the fields of a secret that is JSON, such as a cloud's key file:
// a provider parses those, and may print just one.
func (h *harvest) parts(text string, depth int) {
	if text = strings.TrimSpace(text); depth > 3 || text == "" || !strings.Contains(`{["`, text[:1]) {
		return
	}
	if value, err := parseJSON(text); err == nil {
		leaves(value, false, func(part string) { h.opaque(part, depth+1) })
	}
}

func leaves(value any, keys bool, found func(string)) {
	switch v := value.(type) {
	case nil, bool:
	case []any:
		for _, element := range v {
			leaves(element, keys, found)
		}
	case map[string]any:
		for key, element := range v {
			if keys {
				found(key)
			}
			leaves(element, keys, found)
		}
	case float64:
		found(strconv.FormatFloat(v, 'f', -1, 64))
		found(fmt.Sprint(v))
	default:
		found(fmt.Sprint(v))
	}
}
