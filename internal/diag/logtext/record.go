package logtext

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/plugsafe/plugsafe/internal/diag/printable"
)

const (
	maxFields = 64
	maxPrefix = 512
	maxSuffix = 40
)

type field struct{ key, value string }

// record reads a line of JSON or logfmt, and adds it in the shape of hclog's
// text: "module: message", then the other fields. It is lenient, since pasted
// JSON is often cut short or a single line of a larger document.
func (p *peeler) record(prefix, line, outer string, depth int) bool {
	start := recordStart(line)
	if start < 0 {
		return false
	}
	if start > maxPrefix { // lines that were joined, not a prefix
		p.peel(prefix, line[:start], "", depth+1)
	} else {
		prefix = printable.Cut(prefix+line[:start], maxPrefix)
	}
	var fields []field
	open := 0 // braces
	for rest, key := line[start:], ""; rest != ""; {
		var value string
		switch c := rest[0]; {
		case c == '"':
			value, rest = Quoted(rest)
		case strings.IndexByte(" \t,:=[]{}", c) >= 0:
			rest = rest[1:]
			if c == '}' && strings.HasPrefix(strings.TrimLeft(rest, ", "), "{") { // the next of a list
				p.addRecord(prefix, fields, outer, depth)
				fields = fields[:0]
			}
			switch c {
			case '{':
				key, open = "", open+1
			case '[':
				key = ""
			case '}':
				open--
			}
			if after := strings.TrimLeft(rest, ", "); c == '}' && open == 0 && len(after) > maxSuffix && strings.IndexByte(`{"]}`, after[0]) < 0 {
				p.addRecord(prefix, fields, outer, depth)
				p.peel("", after, "", depth+1)
				return true
			}
			continue
		default:
			stops := " \t,]}\"="
			if key != "" {
				stops = " \t,]}"
			}
			end := strings.IndexAny(rest, stops)
			if end < 0 {
				end = len(rest)
			}
			value, rest = rest[:end], rest[end:]
			if key == "" && !strings.HasPrefix(rest, "=") { // a suffix, or a number in a list
				continue
			}
		}
		if strings.HasPrefix(strings.TrimLeft(rest, " "), ":") && key == "" || strings.HasPrefix(rest, "=") {
			key = value
			continue
		}
		if key == "" { // a list of lines
			p.peel(prefix, value, "", depth+1)
			continue
		}
		if len(fields) == maxFields {
			p.addRecord(prefix, fields, outer, depth)
			fields = fields[:0]
		}
		fields, key = append(fields, field{key, value}), ""
	}
	p.addRecord(prefix, fields, outer, depth)
	return true
}

// recordStart returns where a line's structured part begins, or -1.
func recordStart(line string) int {
	quote := strings.IndexByte(line, '"')
	if quote < 0 {
		return -1
	}
	before := strings.TrimRight(line[:quote], " \t")
	// JSON in a panic's message is part of the message, and a Go literal is not JSON.
	if strings.Contains(before, "map[string]") || strings.Contains(before, "panic: ") || strings.Contains(before, "fatal error: ") {
		return -1
	}
	_, after := quotedRaw(line[quote:])
	isKey := strings.HasPrefix(strings.TrimLeft(after, " "), ":")
	switch lead := strings.TrimLeft(before, " \t>\ufeff"); {
	case isKey && strings.HasSuffix(before, "{"):
		return len(before) - 1
	case isKey && lead == "", lead == "[", lead == "" && (after == "" || after == ","):
		return quote
	}
	for _, key := range [...]string{`msg="`, `message="`} {
		if i := strings.Index(line, key); i == 0 || (i > 0 && line[i-1] == ' ' && strings.Count(line[:i], `"`)%2 == 0 && !strings.Contains(line[:i], ": ")) {
			return i
		}
	}
	return -1
}

// cells reads a row of CSV, whose longest quoted cell is the message.
func (p *peeler) cells(prefix, line, outer string, depth int) bool {
	open := strings.IndexByte(line, '"')
	if open < 0 || open > maxPrefix || (open > 0 && line[open-1] != ',') || strings.Contains(line[:open], ": ") || strings.Contains(line, `\"`) && !strings.Contains(line, `\""`) {
		return false
	}
	start, end := 0, 0
	for i := open; i < len(line); i++ {
		if line[i] != '"' {
			continue
		}
		from := i + 1
		for i++; i < len(line) && (line[i] != '"' || strings.HasPrefix(line[i:], `""`)); i++ {
			if line[i] == '"' {
				i++
			}
		}
		if i >= len(line) || (i+1 < len(line) && line[i+1] != ',' && (line[i+1] != ' ' || open == 0)) {
			return false
		}
		if end == 0 || i-from > end-start {
			start, end = from, i
		}
	}
	prefix = printable.Cut(prefix+strings.ReplaceAll(line[:start], `"`, ""), maxPrefix) + " "
	p.peel(prefix, strings.ReplaceAll(line[start:end], `""`, `"`), strings.TrimLeft(line[end+1:], ",")+outer, depth+1)
	return true
}

func (p *peeler) addRecord(prefix string, fields []field, outer string, depth int) {
	if len(fields) == 0 {
		return
	}
	take := func(keys ...string) string {
		for _, key := range keys {
			if i := slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.key, key) }); i >= 0 {
				value := fields[i].value
				fields = slices.Delete(fields, i, i+1)
				return value
			}
		}
		return ""
	}
	message := take("@message", "message", "msg", "log", "textPayload", "text", "line", "body", "output", "content", "data")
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
		first, more, _ := strings.Cut(f.value, "\n")
		if more != "" || strings.Contains(first, `{"`) || (strings.Contains(first, `\n`) && strings.Contains(first, ".go:")) {
			nested = append(nested, f.value)
			if strings.Contains(f.value, ".go") || strings.Contains(first, "panic: ") {
				continue // a trace is read once, where it is whole
			}
		}
		rest.WriteString(f.key + `="` + strings.ReplaceAll(strings.ReplaceAll(uncolour(first), `\`, `\\`), `"`, `\"`) + `" `)
	}
	if pairs := rest.String() + outer; message == "" && pairs != "" { // the fields may follow a plain line
		p.peel("", prefix, printable.Cut(pairs, 64<<10), depth+1)
	} else if message != "" || len(nested) == 0 {
		p.peel(prefix, message, printable.Cut(pairs, 64<<10), depth+1)
	}
	for _, text := range nested {
		p.peel(prefix, text, "", depth+1)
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
	if !strings.Contains(s, `\`) {
		return s
	}
	b := make([]byte, 0, len(s))
	for {
		before, after, found := strings.Cut(s, `\`)
		b = append(b, before...)
		if after == "" {
			if found {
				b = append(b, '\\')
			}
			return string(b)
		}
		s = after[1:]
		if i := strings.IndexByte(`ntr"'\/`, after[0]); i >= 0 {
			b = append(b, "\n\t\r\"'\\/"[i])
		} else if r, ok := hexEscape(after, 'u', 4); ok {
			s = after[5:]
			if low, ok := hexEscape(strings.TrimPrefix(s, `\`), 'u', 4); ok && utf16.IsSurrogate(r) && s[0] == '\\' {
				r, s = utf16.DecodeRune(r, low), s[6:]
			}
			b = utf8.AppendRune(b, r)
		} else if r, ok := hexEscape(after, 'x', 2); ok {
			b, s = append(b, byte(r)), after[3:]
		} else {
			b, s = append(b, '\\'), after
		}
	}
}

func hexEscape(s string, letter byte, digits int) (rune, bool) {
	if len(s) <= digits || s[0] != letter {
		return 0, false
	}
	n, err := strconv.ParseUint(s[1:1+digits], 16, 16)
	return rune(n), err == nil
}
