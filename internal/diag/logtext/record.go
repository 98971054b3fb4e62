package logtext

import (
	"slices"
	"strconv"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/printable"
)

const maxPrefix, maxFields = 512, 64 << 10

// messageKeys name the field that holds a record's message, the likeliest first.
var messageKeys = []string{"@message", "message", "msg", "log", "textPayload", "text", "line", "body", "output", "content", "data"}

type field struct{ key, value string }

// record reads a line of JSON or logfmt, and adds it in the shape of hclog's
// text: "[LEVEL] module: message", then the other fields. encoding/json will not
// do, since pasted JSON is often cut short, or one line of a larger document.
func (p *peeler) record(prefix, line, outer string, depth int) bool {
	start := recordStart(line)
	if start < 0 {
		return false
	}
	all := fieldsOf(line[start:])
	listsLines := len(all) > 0 && all[0].key == ""
	if !listsLines && !slices.ContainsFunc(all, func(f field) bool { return isMessageKey(f.key) || holdsLines(f.value) }) {
		return false // it is data, and no log
	}
	if start > maxPrefix { // lines that were joined, not a prefix
		p.peel(prefix, line[:start], "", depth+1)
	} else {
		prefix = printable.Cut(prefix+line[:start], maxPrefix)
	}
	// The line may hold a list of records. Each starts where a key comes again.
	from := 0
	for i, f := range all {
		if f.key == "" || len(all[from:i]) == 64 || slices.ContainsFunc(all[from:i], func(g field) bool { return g.key == f.key }) {
			p.addRecord(prefix, all[from:i], outer, depth)
			from = i
		}
	}
	p.addRecord(prefix, all[from:], outer, depth)
	return true
}

// recordStart returns where a line's structured part begins, or -1.
func recordStart(line string) int {
	quote := strings.IndexByte(line, '"')
	before := line
	if quote >= 0 {
		before = strings.TrimRight(line[:quote], " \t")
	} else if !strings.HasSuffix(line, "msg=") {
		return -1
	}
	// What is quoted in a panic's message is part of the message.
	if containsAny(before, "map[string]", "panic: ", "fatal error: ") {
		return -1
	}
	head, _, ok := strings.Cut(line, " msg=")
	if ok && containsAny(head, "level=", "lvl=") && strings.Count(head, `"`)%2 == 0 {
		return len(head) + 1
	}
	if quote < 0 {
		return -1
	}
	_, after := quotedRaw(line[quote:])
	isKey, margin := strings.HasPrefix(strings.TrimLeft(after, " "), ":"), strings.TrimLeft(before, " \t>")
	switch {
	case isKey && strings.HasSuffix(before, "{"):
		return len(before) - 1
	case margin == "[", margin == "" && (isKey || after == "," || after == ""): // a line of indented JSON
		return quote
	}
	return -1
}

// fieldsOf returns the keys and values in a text, however deep they lie. A string
// in a list has no key.
func fieldsOf(text string) (all []field) {
	for key := ""; text != ""; {
		var word string
		quoted := text[0] == '"'
		switch {
		case quoted:
			isCut := cutWord(text)
			word, text = Quoted(text)
			if isCut && key != "" && !isMessageKey(key) { // half a name would pass for another
				word = ""
			}
		case strings.IndexByte("{[", text[0]) >= 0:
			key, text = "", text[1:]
			continue
		case strings.IndexByte(" \t,:=]}", text[0]) >= 0:
			text = text[1:]
			continue
		default:
			stops := " \t,]}"
			if key == "" {
				stops += `="`
			}
			end := strings.IndexAny(text, stops)
			if end < 0 {
				end = len(text)
			}
			word, text = text[:end], text[end:]
		}
		switch {
		case text == "=", strings.HasPrefix(text, "= "): // logfmt's empty value
			all = append(all, field{word, ""})
		case strings.HasPrefix(text, "="), key == "" && quoted && strings.HasPrefix(strings.TrimLeft(text, " "), ":"):
			key = word
		case key != "" || quoted:
			all, key = append(all, field{key, word}), ""
		}
	}
	return all
}

// cutWord reports whether a text is a string literal of one word that has lost its end.
func cutWord(text string) bool { return !strings.ContainsAny(text[1:], `" \`) }

func isMessageKey(key string) bool {
	return slices.ContainsFunc(messageKeys, func(known string) bool { return strings.EqualFold(key, known) })
}

// holdsLines reports whether a value is itself a log, or a record of one.
func holdsLines(value string) bool {
	return containsAny(value, "\n", `{"`) || strings.Contains(value, `\n`) && strings.Contains(value, ".go:")
}

func (p *peeler) addRecord(prefix string, fields []field, outer string, depth int) {
	if len(fields) == 0 {
		return
	}
	fields = slices.Clone(fields)
	take := func(keys ...string) (value string) {
		for _, key := range keys {
			if i := slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.key, key) }); i >= 0 {
				value = fields[i].value
				fields = slices.Delete(fields, i, i+1)
				break
			}
		}
		return value
	}
	message := take("") + take(messageKeys...)
	take("@timestamp")
	if level := strings.ToUpper(take("@level")); IsLevel(level) {
		prefix += "[" + level + "] "
	}
	if module := take("@module", "logger"); module != "" {
		prefix += printable.Line(module, maxPrefix) + ": "
	}
	var rest strings.Builder
	var nested []string
	for _, f := range fields {
		first, _, _ := strings.Cut(f.value, "\n")
		if holdsLines(f.value) {
			nested = append(nested, f.value)
			if containsAny(f.value, ".go", "panic: ", "[running]") {
				continue // a trace is read once, where it is whole
			}
		}
		rest.WriteString(f.key + "=" + strconv.Quote(uncolour(first)) + " ")
	}
	pairs := printable.Cut(rest.String()+outer, maxFields)
	if message != "" || pairs != "" || len(nested) == 0 {
		p.peel(prefix, message, pairs, depth+1)
	}
	for _, text := range nested {
		p.peel(prefix, text, pairs, depth+1) // the other fields say whose it is
	}
}

// Quoted returns the value of the string literal that starts s, and what
// follows it. A literal with no end takes all of s.
func Quoted(s string) (value, rest string) {
	value, rest = quotedRaw(s)
	return unescape(value), rest
}

func quotedRaw(s string) (value, rest string) {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			return s[1:i], s[i+1:]
		}
	}
	return s[1:], ""
}

// unescape undoes the escapes of JSON and Go, and keeps any that it does not know.
func unescape(s string) string {
	var b strings.Builder
	for {
		at := strings.IndexByte(s, '\\')
		if at < 0 || at == len(s)-1 {
			return b.String() + s
		}
		b.WriteString(s[:at])
		r, _, rest, err := strconv.UnquoteChar(s[at:], '"')
		switch c := s[at+1]; {
		case c == '/' || c == '\'':
			r, rest = rune(c), s[at+2:]
		case err != nil || strings.IndexByte(`ntr"\ux`, c) < 0: // "\a" and "\b" are likelier in a Windows path
			r, rest = '\\', s[at+1:]
		}
		b.WriteRune(r)
		s = rest
	}
}
