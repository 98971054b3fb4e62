// Package printable makes any text safe to show, and keeps it to a size. It
// knows nothing of secrets: that is the job of package scrub.
package printable

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean makes text safe to show: valid UTF-8, with no terminal escape, no
// control character but tab and newline, and nothing that reorders a line.
func Clean(s string) string {
	if IsASCII(s) {
		return s
	}
	var b strings.Builder
	b.Grow(len(s))
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == 0x1b:
			size = escapeLen(s)
		case r == '\r' && !strings.HasPrefix(s, "\r\n"), r == '\u2028', r == '\u2029':
			b.WriteByte(' ')
		case r == '\n', r == '\t', !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r):
			b.WriteRune(r) // U+FFFD for an invalid byte
		}
		s = s[size:]
	}
	return b.String()
}

// IsASCII reports whether s has only the ASCII characters that Clean keeps.
func IsASCII(s string) bool {
	for _, c := range []byte(s) {
		if c > '~' || (c < ' ' && c != '\n' && c != '\t') {
			return false
		}
	}
	return true
}

// escapeLen measures the ECMA-48 sequence that starts s. None runs past the
// end of its line, so one that was cut short hides little.
func escapeLen(s string) int {
	if len(s) < 2 {
		return 1
	}
	i := 2
	switch s[1] {
	case '[': // a control sequence: parameters, then one final byte
		for i < len(s) && s[i] >= 0x20 && s[i] <= 0x3f {
			i++
		}
	case ']', 'P', 'X', '^', '_': // a string, such as a window's title or a link
		end := strings.IndexAny(s[2:], "\a\x1b\n")
		switch {
		case end < 0:
			return len(s)
		case s[2+end] == '\a':
			return end + 3
		default: // the terminator is a sequence of its own
			return end + 2
		}
	default: // any other: intermediate bytes, then one final byte
		for i = 1; i < len(s) && s[i] >= 0x20 && s[i] <= 0x2f; {
			i++
		}
	}
	if i < len(s) && s[i] >= 0x30 && s[i] <= 0x7e {
		i++
	}
	return i
}

// Text is Clean, cut to at most limit bytes.
func Text(s string, limit int) string { return Cut(Clean(s), limit) }

// Line is Text on one line.
func Line(s string, limit int) string { return strings.ReplaceAll(Text(s, limit), "\n", " ") }

// Ellipsis marks the place where a text was cut.
const Ellipsis = "…"

// Cut shortens s to at most limit bytes, between characters, and marks the cut.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return s[:RuneStart(s, max(0, limit-len(Ellipsis)))] + Ellipsis
}

// RuneStart returns the start of the character that holds byte i of s.
func RuneStart(s string, i int) int {
	for i > 0 && i < len(s) && !utf8.RuneStart(s[i]) {
		i--
	}
	return i
}
