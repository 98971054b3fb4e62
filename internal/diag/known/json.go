package known

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/plugsafe/plugsafe/internal/diag/printable"
)

// A value is valid JSON that knows its line, which encoding/json does not tell.
type value struct {
	key  string // in the object that holds it
	raw  json.RawMessage
	line int
}

// A kind is a JSON type, as a message names it.
type kind string

const (
	nothing  kind = "empty" // null, or a missing key
	anObject kind = "an object"
	aList    kind = "a list"
	aString  kind = "text"
	aBoolean kind = "true or false"
	aNumber  kind = "a number"
)

// readJSON returns the one value that a file holds.
func readJSON(data []byte) (value, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return value{}, fmt.Errorf("not text: %w", err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))

	// The added line end makes an error at the file's end differ from one in its last byte.
	var raw json.RawMessage
	var syntax *json.SyntaxError
	if errors.As(json.Unmarshal([]byte(text+"\n"), &raw), &syntax) {
		at := min(int(syntax.Offset)-1, len(text))
		return value{}, syntaxError(text[:at], text[at:])
	}
	blank := text[:strings.IndexByte(text, raw[0])]
	return value{raw: raw, line: 1 + strings.Count(blank, "\n")}, nil
}

// syntaxError says why JSON that starts with before cannot go on with rest.
func syntaxError(before, rest string) error {
	next, _ := utf8.DecodeRuneInString(rest)
	written := strings.TrimRight(before, " \t\n")
	last, _ := utf8.DecodeLastRuneInString(written)
	var cause string
	switch {
	case written == "" && rest == "":
		return errors.New("not a known-issues file: it is empty")
	case rest == "":
		before, cause = written, `the file ends before its last ", ] or }`
	case strings.ContainsRune(before+rest, 0):
		cause = "the file is not UTF-8 text"
	case next == '\n' || next == '\t':
		cause = `a closing " is missing, or text holds a line break or tab; write those as \n and \t`
	case last == '\\':
		cause = `write a backslash as \\`
	case last == ',' && (next == '}' || next == ']'):
		before, cause = written, fmt.Sprintf("remove the comma before %c", next)
	case next == '/' || next == '#':
		cause = `JSON has no comments; use a key of your own, such as "note"`
	case next == '`':
		cause = "remove Markdown's ``` lines"
	case strings.ContainsRune("'“”‘’„", next):
		cause = fmt.Sprintf(`write " in place of %c`, next)
	case json.Valid([]byte(before)):
		cause = "there is more after the JSON's end"
	case strings.ContainsRune(`"}]`, last) && strings.ContainsRune(`"{[`, next):
		before, cause = written, "a comma or a colon is missing"
	default:
		cause = fmt.Sprintf("%q does not belong here; keys and text go in double quotes", next)
	}
	return fmt.Errorf("line %d: not valid JSON: %s", 1+strings.Count(before, "\n"), cause)
}

func (v value) kind() kind {
	if len(v.raw) == 0 {
		return nothing
	}
	switch v.raw[0] {
	case 'n':
		return nothing
	case '{':
		return anObject
	case '[':
		return aList
	case '"':
		return aString
	case 't', 'f':
		return aBoolean
	}
	return aNumber
}

// children returns an object's members or a list's elements, in order. The
// decoder cannot fail, since the whole file was checked first.
func (v value) children() (children []value) {
	decoder := json.NewDecoder(bytes.NewReader(v.raw))
	_, _ = decoder.Token() // the opening bracket
	line, counted := v.line, 0
	for decoder.More() {
		var child value
		if v.kind() == anObject {
			key, _ := decoder.Token()
			child.key, _ = key.(string)
		}
		_ = decoder.Decode(&child.raw)
		start := int(decoder.InputOffset()) - len(child.raw)
		line += bytes.Count(v.raw[counted:start], []byte("\n"))
		child.line, counted = line, start
		children = append(children, child)
	}
	return children
}

// text returns a string without the space around it, and "" for any other kind.
func (v value) text() string {
	var s string
	_ = json.Unmarshal(v.raw, &s)
	return strings.TrimSpace(s)
}

// excerpt is the value as it was written, short and safe to print.
func (v value) excerpt() string { return printable.Line(string(v.raw), 60) }

func (v value) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s", v.line, fmt.Sprintf(format, args...))
}
