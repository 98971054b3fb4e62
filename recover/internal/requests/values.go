// Package requests keeps the values that a plugin was sent out of the log lines
// that are shown after its death. By then there is no schema to say which of them
// were sensitive, so it finds them all, in the bytes that came over the wire.
package requests

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/plugsafe/plugsafe/internal/lazy"
)

// maxDepth bounds the recursion. What lies deeper is taken as one value.
const maxDepth = 64

// Values returns the texts and numbers in a protobuf message, and in the msgpack
// and JSON inside it, without the names of attributes. Bytes that it cannot take
// apart are one value.
func Values(message []byte) []string { return inBytes(nil, message, 0) }

// inBytes tries each format, since protobuf does not say what a field's bytes are.
// Like the functions below it appends to found.
func inBytes(found []string, data []byte, depth int) []string {
	more, ok := inMsgpackDocument(found, data)
	if !ok {
		more, ok = inProtobuf(found, data, depth)
	}
	if !ok {
		return inText(found, string(data))
	}
	if isText(data) { // text can pass for either format by chance
		return inText(more, string(data))
	}
	return more
}

// isText tells text from a message, which as a rule starts with the tag "\n".
func isText(data []byte) bool {
	isControl := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	return utf8.Valid(data) && !bytes.HasPrefix(data, []byte("\n")) && !bytes.ContainsFunc(data, isControl)
}

func inProtobuf(found []string, data []byte, depth int) (_ []string, ok bool) {
	for len(data) > 0 {
		_, kind, size := protowire.ConsumeField(data)
		if size < 0 || depth == maxDepth {
			return nil, false
		}
		_, _, tag := protowire.ConsumeTag(data)
		switch kind {
		case protowire.BytesType:
			field, _ := protowire.ConsumeBytes(data[tag:])
			found = inBytes(found, field, depth+1)
		case protowire.VarintType:
			n, _ := protowire.ConsumeVarint(data[tag:])
			found = append(found, fmt.Sprint(n))
		}
		data = data[size:]
	}
	return found, true
}

func inMsgpackDocument(found []string, data []byte) (_ []string, ok bool) {
	rest := bytes.NewReader(data)
	found, err := inMsgpack(found, msgpack.NewDecoder(rest), 0)
	return found, err == nil && rest.Len() == 0
}

func inMsgpack(found []string, d *msgpack.Decoder, depth int) ([]string, error) {
	code, err := d.PeekCode()
	if err != nil {
		return nil, err
	}
	isMap := msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
	var n int
	switch {
	case depth == maxDepth:
		return nil, errors.New("nested too deeply")
	case isMap:
		n, err = d.DecodeMapLen()
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		n, err = d.DecodeArrayLen()
	case msgpcode.IsExt(code): // an unknown value, which may come with the start of its text
		raw, err := d.DecodeRaw()
		return append(found, string(raw)), err
	case msgpcode.IsString(code), msgpcode.IsBin(code):
		text, err := d.DecodeString()
		return inText(found, text), err
	default:
		scalar, err := d.DecodeInterface()
		return inTree(found, scalar), err
	}
	for ; n > 0 && err == nil; n-- {
		if isMap {
			key, err := d.DecodeString()
			if err != nil {
				return nil, err
			}
			found = inKey(found, key)
		}
		found, err = inMsgpack(found, d, depth+1)
	}
	return found, err
}

func inText(found []string, text string) []string {
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		var tree any
		if json.Unmarshal([]byte(text), &tree) == nil {
			return inTree(found, tree)
		}
	}
	return append(found, text)
}

func inTree(found []string, tree any) []string {
	switch v := tree.(type) {
	case nil, bool:
	case map[string]any:
		for key, value := range v {
			found = inTree(inKey(found, key), value)
		}
	case []any:
		for _, value := range v {
			found = inTree(found, value)
		}
	case string:
		found = inText(found, v)
	case float64:
		found = append(found, strconv.FormatFloat(v, 'f', -1, 64))
	default:
		found = append(found, fmt.Sprint(v))
	}
	return found
}

var attributeName = lazy.Regexp(`^(?:[a-z][a-z0-9_]*|[A-Za-z]+)$`)

// inKey takes a key for a value unless it could be the name of an attribute. The
// formats do not tell those from the keys of a user's map.
func inKey(found []string, key string) []string {
	if attributeName().MatchString(key) {
		return found
	}
	return append(found, key)
}
