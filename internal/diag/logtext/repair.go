package logtext

import (
	"html"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/plugsafe/plugsafe/internal/diag/printable"
	"github.com/plugsafe/plugsafe/internal/lazy"
)

// A Line is a line of text, and the number of the input's line that it was in.
type Line struct {
	No   int
	Text string
}

const (
	// maxDepth bounds the layers of escapes that are taken off a line.
	maxDepth = 6
	// maxBatch bounds the lines held at once: one line of JSON may hold millions.
	maxBatch = 4096
)

// Repair gives emit the lines as they were first written, in one or more
// batches. Prefixes and suffixes stay. White space is folded to single spaces;
// a tab then marks where the message of a structured record ends.
func Repair(lines []Line, emit func([]Line)) {
	p := peeler{emit: emit, out: make([]Line, 0, len(lines))}
	// Lines are wrapped before they are escaped, or after.
	join(unframe(lines), func(_ int, l Line) {
		p.no = l.No
		p.peel("", l.Text, "", 0)
	})
	p.flush()
}

// A peeler takes layers of escapes off lines.
type peeler struct {
	emit   func([]Line)
	no     int
	out    []Line
	fields []string // of the record that each of out came from
	size   int
}

func (p *peeler) flush() {
	lines := make([]Line, 0, len(p.out))
	// The fields are kept apart until now, so that they add to no line's width.
	join(p.out, func(i int, l Line) {
		l.Text = fold(l.Text)
		if p.fields[i] != "" {
			l.Text += "\t" + fold(p.fields[i])
		}
		lines = append(lines, l)
	})
	p.emit(lines)
	p.out, p.fields, p.size = p.out[:0], p.fields[:0], 0
}

// peel adds the lines in text, each after prefix.
func (p *peeler) peel(prefix, text, fields string, depth int) {
	for more := true; more; {
		line := text
		end := strings.IndexByte(text, '\n')
		if end >= 0 {
			line = strings.TrimSuffix(text[:end], "\r")
		}
		for rest := true; rest; {
			var part string
			part, line, rest = strings.Cut(line, "\r")
			p.peelLine(prefix, part, fields, depth)
			fields = ""
		}
		text = text[end+1:]
		more = end >= 0 && text != ""
	}
}

func (p *peeler) peelLine(prefix, line, fields string, depth int) {
	if depth < maxDepth {
		line = uncolour(line)
		if p.record(prefix, line, fields, depth) || p.cells(prefix, line, fields, depth) {
			return
		}
		for _, undo := range [...]func(string) string{unescapeLine, unHTML, unMarkdown, unjoin} {
			if plain := undo(line); plain != line {
				p.peel(prefix, plain, fields, depth+1)
				return
			}
		}
	}
	p.out, p.fields = append(p.out, Line{p.no, prefix + line}), append(p.fields, fields)
	if p.size += len(prefix) + len(line) + len(fields); len(p.out) == maxBatch || p.size > MaxLine {
		p.flush()
	}
}

// uncolour removes colour codes, also where their escape was spelled out or lost.
func uncolour(s string) string {
	if strings.IndexByte(s, 0x1b) >= 0 {
		s = printable.Clean(s)
	}
	var b strings.Builder
	done := 0
	for i := 0; ; {
		open := strings.IndexByte(s[i:], '[')
		if open < 0 {
			break
		}
		open += i
		for i = open + 1; i < len(s) && (isDigit(s[i]) || s[i] == ';'); {
			i++
		}
		if i == len(s) || (s[i] != 'm' && s[i] != 'K') {
			continue
		}
		before := s[done:open]
		for _, escape := range [...]string{`\`, "^[", `\u001b`, `\u001B`, `\x1b`, `\033`, `\e`, "#033", "␛", "←", "\ufffd", "ESC"} {
			before = strings.TrimSuffix(before, escape)
		}
		// Without a trace of the escape, "[5m]" and "[10ms" are durations.
		if len(before) < open-done || (i > open+1 && !strings.HasPrefix(s[i:], "m]") && !strings.HasPrefix(s[i:], "ms]") && !startsDuration(s[i+1:])) {
			b.WriteString(before)
			done = i + 1
		}
	}
	if done == 0 {
		return s
	}
	return b.String() + s[done:]
}

func startsDuration(s string) bool {
	rest := strings.TrimLeft(s, "0123456789")
	return len(rest) < len(s) && strings.HasPrefix(rest, "s")
}

// unescapeLine undoes the escapes of a line that holds many. It takes more than
// a backslash to tell, since Windows paths have those too.
func unescapeLine(s string) string {
	if strings.Contains(s, "#01") && (strings.Contains(s, "#011") || strings.Contains(s, "#012")) { // syslog
		return strings.NewReplacer("#011", "\t", "#012", "\n", "#015", "").Replace(s)
	}
	if strings.Contains(s, "%0A") && strings.Contains(s, ".go") && !strings.Contains(s, "://") { // GitHub Actions
		return strings.NewReplacer("%0A", "\n", "%0D", "", "%09", "\t", "%25", "%").Replace(s)
	}
	if !strings.Contains(s, `\`) {
		return s
	}
	for _, sign := range [...]string{`\n\t`, `\n\n`, `\r\n`, `\\n\\`, `\ngoroutine`, `]:\n`, `)\n`, `\n│`, `\n `, `}\n{`, `\u00`, `"\t`, `'\t`} {
		if strings.Contains(s, sign) {
			return unescape(s)
		}
	}
	if strings.Contains(s, ".go:") && (strings.Contains(s, `\/`) || strings.HasPrefix(s, `\t`) || strings.Contains(s, ` \t`)) {
		return unescape(s)
	}
	return s
}

var timestamp = lazy.Regexp(` (\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} [ \d]?\d )?\d\d:\d\d:\d\d)`)

// unjoin splits a log that was pasted as one line, at its timestamps.
func unjoin(s string) string {
	const several = 4
	if len(s) < 400 || strings.Count(s, ":") < 3*several ||
		!strings.Contains(s, "goroutine ") && !strings.Contains(s, "runtime stack:") && !strings.Contains(s, "plugin process exited") {
		return s
	}
	if len(timestamp().FindAllStringIndex(s, several)) < several {
		return s
	}
	return timestamp().ReplaceAllString(s, "\n$1")
}

var (
	breakTag  = lazy.Regexp(`(?i)<br ?/?>|</(?:p|div|li|tr|pre)>`)
	inlineTag = lazy.Regexp(`(?i)</?(?:a|b|i|p|em|strong|code|pre|span|div|font|li|ul|tr|td|tt|details|summary|blockquote)(?: [^<>]*)?>`)
	entity    = lazy.Regexp(`&(?:#\d+|#[xX][\da-fA-F]+|[a-zA-Z]+);`)
)

func unHTML(s string) string {
	if strings.Contains(s, "<") && strings.Contains(s, ">") {
		if plain := inlineTag().ReplaceAllString(breakTag().ReplaceAllString(s, "\n"), ""); plain != s {
			return plain
		}
	}
	if strings.Contains(s, "&") && strings.Contains(s, ";") {
		// Only whole entities: a URL's "&copy=1" is not one.
		return entity().ReplaceAllStringFunc(s, html.UnescapeString)
	}
	return s
}

var (
	escapedMark = lazy.Regexp(`\\([*_\[\](){}<>#+!|~.-])`)
	chatLink    = lazy.Regexp(`<(?:https?://|mailto:)[^|<>\s]*\|([^<>]*)>`)
)

func unMarkdown(s string) string {
	if strings.Contains(s, `\`) && !strings.Contains(s, `:\`) {
		s = escapedMark().ReplaceAllString(s, "$1")
	}
	if strings.Contains(s, "<http") || strings.Contains(s, "<mailto:") {
		s = chatLink().ReplaceAllString(s, "$1")
	}
	if strings.Contains(s, "](http") || strings.Contains(s, "](mailto:") {
		s = unlink(s)
	}
	return s
}

// unlink keeps the text of each link. An import path that was made a link takes
// its unpaired brackets along into the target.
func unlink(s string) string {
	var b strings.Builder
	for {
		before, target, found := strings.Cut(s, "](")
		if !found {
			return b.String() + s
		}
		open := strings.LastIndexByte(before, '[')
		for open > 0 && strings.HasPrefix(before[open:], "[...]") {
			open = strings.LastIndexByte(before[:open], '[')
		}
		label := before[open+1:]
		rest := strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(target, "http://"), "https://"), "mailto:")
		isLink := open >= 0 && len(rest) < len(target)
		_, rest, closed := strings.Cut(strings.TrimPrefix(rest, label), ")")
		switch {
		case !closed:
			return b.String() + s
		case isLink:
			b.WriteString(before[:open] + label)
			s = rest
		default:
			b.WriteString(before + "](")
			s = target
		}
	}
}

// fold makes white space and box drawing single spaces, and undoes typography.
func fold(s string) string {
	s = strings.Trim(s, " \t")
	i := 0
	for i < len(s) && s[i] < 0x7f && (s[i] > ' ' || (s[i] == ' ' && s[i-1] != ' ')) {
		i++
	}
	if i == len(s) {
		return s
	}
	b := append(make([]byte, 0, len(s)), s[:i]...)
	for _, r := range s[i:] {
		switch {
		case r > ' ' && r < 0x7f:
			b = append(b, byte(r))
		case unicode.IsSpace(r), r >= 0x2500 && r <= 0x257f:
			if len(b) > 0 && b[len(b)-1] != ' ' {
				b = append(b, ' ')
			}
		case r == '…':
			b = append(b, "..."...)
		case r == '‘', r == '’':
			b = append(b, '\'')
		case r == '“', r == '”':
			b = append(b, '"')
		case !unicode.IsControl(r) && !unicode.Is(unicode.Cf, r):
			b = utf8.AppendRune(b, r)
		}
	}
	return strings.TrimSuffix(string(b), " ")
}

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
