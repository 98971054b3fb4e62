package logtext

import (
	"html"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/printable"
	"github.com/plugsafe/plugsafe/internal/lazy"
)

const (
	// maxDepth bounds the layers of escapes that are taken off a line.
	maxDepth = 6
	// These bound what is held at once: one line of JSON may hold millions.
	maxBatchLines, maxBatchSize = 4096, 4 << 20
)

// Repair gives emit the lines as they were first written, in one or more batches.
// They keep their prefixes and suffixes, but not the white space around them.
func Repair(lines []Line, emit func([]Line)) {
	p := peeler{emit: emit, out: make([]Line, 0, len(lines))}
	for _, l := range unwrap(lines) {
		p.no = l.No
		if isPlain(l.Text) {
			p.add(Line{No: l.No, Text: strings.TrimSpace(l.Text)})
		} else {
			p.peel("", l.Text, "", 0)
		}
	}
	emit(p.out)
}

// marks has the bytes with which any damage that a peeler undoes starts or ends.
var marks = func() (set [256]bool) {
	for _, c := range []byte("\x1b\r\"\\#%<\xe2\xef") {
		set[c] = true
	}
	return set
}()

// isPlain spares most lines of a trace the search for each sort of damage.
func isPlain(s string) bool {
	for i := range len(s) {
		if marks[s[i]] {
			return false
		}
	}
	return !strings.HasSuffix(s, "=") && !mayBeColoured(s)
}

// mayBeColoured reports whether a line is red, or resets the colour.
func mayBeColoured(s string) bool { return strings.Contains(s, "[0m") || strings.Contains(s, "31m") }

// A peeler takes layers of escapes off lines.
type peeler struct {
	emit func([]Line)
	no   int
	out  []Line
	size int
}

// peel adds the lines in text, each after prefix. fields go after the first.
func (p *peeler) peel(prefix, text, fields string, depth int) {
	if strings.IndexByte(text, '\r') >= 0 { // a progress bar ends its lines so
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	}
	for more := true; more; fields = "" {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		p.peelLine(prefix, uncolour(line), fields, depth)
		more = text != ""
	}
}

func (p *peeler) peelLine(prefix, line, fields string, depth int) {
	if depth < maxDepth {
		if p.record(prefix, line, fields, depth) {
			return
		}
		if plain := unescapeLine(line); plain != line {
			p.peel(prefix, plain, fields, depth+1)
			return
		}
	}
	if fields != "" {
		fields = " " + strings.TrimSpace(fields)
	}
	p.add(Line{p.no, tidy(prefix+line) + fields, len(fields)})
}

func (p *peeler) add(l Line) {
	p.out, p.size = append(p.out, l), p.size+len(l.Text)
	if len(p.out) == maxBatchLines || p.size > maxBatchSize {
		p.emit(p.out)
		p.out, p.size = p.out[:0], 0
	}
}

// colourCode matches a code whose escape character was spelled out, or lost.
var colourCode = lazy.Regexp(`(\^\[|\\u001[bB]|\\x1b|\\033|\\e|#033|␛|←|\x{fffd}|ESC)?\[[\d;]*[mK]`)

func uncolour(s string) string {
	if strings.IndexByte(s, 0x1b) >= 0 {
		s = printable.Clean(s)
	}
	if !mayBeColoured(s) {
		return s
	}
	var b strings.Builder
	done := 0
	for _, m := range colourCode().FindAllStringSubmatchIndex(s, -1) {
		// A code's bracket never closes, unlike those of "[500m 1Gi]" and "[1m0s elapsed]".
		next := strings.IndexAny(s[m[1]:], "[]")
		if m[2] >= 0 || next < 0 || s[m[1]+next] == '[' {
			b.WriteString(s[done:m[0]])
			done = m[1]
		}
	}
	return b.String() + s[done:]
}

// escapeSigns show that a line holds many, as a string literal. It takes more
// than a backslash to tell, since Windows paths and messages have those too.
var escapeSigns = []string{`\n\t`, `\n\n`, `\r\n`, `\\n\\`, `\ngoroutine`, `]:\n`, `)\n`, `\n│`, `\n `, `}\n{`, `\u00`, `"\t`, `'\t`}

// unescapeLine undoes the escapes of a line that holds many.
func unescapeLine(s string) string {
	has := func(sign string) bool { return strings.Contains(s, sign) }
	switch {
	case strings.HasPrefix(strings.TrimSpace(s), "<") && has(` message="`): // tflint's checkstyle and JUnit, which has each text twice
		_, message, _ := strings.Cut(s, ` message="`)
		message, _, _ = strings.Cut(message, `"`)
		return html.UnescapeString(message)
	case !has(`\`) && !has("#01") && !has("%0A"), endsInMessage(s):
	case has("#011"), has("#012"): // syslog
		return strings.NewReplacer("#011", "\t", "#012", "\n", "#015", "").Replace(s)
	case has("%0A") && has(".go") && !has("://"): // GitHub Actions
		return strings.NewReplacer("%0A", "\n", "%0D", "", "%09", "\t", "%25", "%").Replace(s)
	case containsAny(s, escapeSigns...), has(".go:") && containsAny(" "+s, `\/`, ` \t`):
		return unescape(s)
	}
	return s
}

// endsInMessage reports whether a line is the first of a trace and no more. The
// escapes in it are then the message's own.
func endsInMessage(s string) bool {
	before, message, ok := strings.Cut(s, "panic: ")
	return ok && !containsAny(before, `"`, `'`, `\`) && !containsAny(message, "goroutine ", "[signal ", ".go:")
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// Terraform and others draw a box round an error. Editors put one character for
// three dots, which matters inside a frame.
var (
	boxes = strings.NewReplacer("│", " ", "┃", " ", "╷", " ", "╵", " ", "\u200b", "", "\ufeff", "")
	// Packer masks a password wherever it stands, and "packer" is a common one.
	masks = strings.NewReplacer("<sensitive>-plugin-", "packer-plugin-", "<sensitive>-builder-", "packer-builder-",
		"<sensitive>-provisioner-", "packer-provisioner-", "hashicorp/<sensitive>/", "hashicorp/packer/")
	ellipses = strings.NewReplacer("…", "...")
)

// tidy removes the boxes and white space around a line.
func tidy(s string) string {
	if strings.IndexByte(s, 0xe2) >= 0 || strings.IndexByte(s, 0xef) >= 0 { // all of those start so
		s = boxes.Replace(s)
		if containsAny(s, "0x", "(…)", "[…]", "elided…") {
			s = ellipses.Replace(s)
		}
	}
	if strings.Contains(s, "<sensitive>") {
		s = masks.Replace(s)
	}
	return strings.TrimSpace(s)
}

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
