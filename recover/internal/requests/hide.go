package requests

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/internal/lazy"
)

// The lengths from which text that a line shares with a value is no accident.
const (
	echoedWord   = 4  // all of a value, or of a word in it that is not a plain one
	echoedRun    = 6  // part of a word
	echoedPhrase = 12 // any text, spaces included
)

// Hide hides what log lines repeat of a request's values, any of which may be a
// secret. Values also hold prose and names, so a plain word that is only part of
// one stays: else "connection" or "policy" would be gone from every line. Base64
// of text, and what looks like a key, are always hidden.
func Hide(lines, values []string) []string {
	e := echoes{}
	for _, line := range lines {
		eachPiece(lowerASCII(line), func(_ int, piece string) { e[piece] = false })
	}
	for _, value := range values {
		e.note(value)
		e.note(decodedText(value))
	}
	hidden := make([]string, len(lines))
	for i, line := range lines {
		hidden[i] = scrub.Generated(e.hide(line))
	}
	return hidden
}

// echoes has every short piece of the lines, in lower case, and whether a value
// holds it too.
type echoes map[string]bool

func eachPiece(line string, visit func(start int, piece string)) {
	for start := range len(line) {
		for end := start + echoedWord; end <= min(start+echoedPhrase, len(line)); end++ {
			visit(start, line[start:end])
		}
	}
}

func (e echoes) mark(piece string) {
	if _, inLines := e[piece]; inLines {
		e[piece] = true
	}
}

// note marks the pieces that would give a value away.
func (e echoes) note(value string) {
	lower := lowerASCII(value)
	e.mark(lower)
	for i := 0; i+echoedPhrase <= len(lower); i++ {
		if lower[i] != ' ' && lower[i+echoedPhrase-1] != ' ' { // or one long word would pass for a phrase
			e.mark(lower[i : i+echoedPhrase])
		}
	}
	if plainLength(value) == len(value) {
		e.markRuns(lower) // a value of one word may be a weak password
	}
	for _, word := range strings.Fields(value) {
		e.noteWord(strings.Trim(word, `.,:;"'()`))
	}
}

// noteWord marks a word and its runs, apart from those inside a plain word of it:
// of "db-password", it marks "b-pass" but not "passwo".
func (e echoes) noteWord(word string) {
	lower := lowerASCII(word)
	if plainLength(word) < len(word) {
		e.mark(lower)
	}
	plainUntil := 0
	for i := 0; i+echoedRun <= len(word); i++ {
		if i == 0 || !isAlphanumeric(word[i-1]) {
			plainUntil = i + plainLength(word[i:])
		}
		if i+echoedRun > plainUntil {
			e.mark(lower[i : i+echoedRun])
		}
	}
}

func (e echoes) markRuns(text string) {
	for i := 0; i+echoedRun <= len(text); i++ {
		e.mark(text[i : i+echoedRun])
	}
}

// plainLength returns the length of the plain word, such as "policy" or "Policy",
// with which text starts, or 0.
func plainLength(text string) int {
	n := 0
	for ; n < len(text) && isAlphanumeric(text[n]); n++ {
		small, capital := text[n] >= 'a', text[n] >= 'A' && n == 0
		if !small && !capital {
			return 0
		}
	}
	return n
}

var (
	// A term is hidden whole or not at all, so that no end of a value remains.
	term       = lazy.Regexp(`[^\s"=,&?/]+`)
	base64Term = lazy.Regexp(`[\w+/-]{8,}`)
)

func (e echoes) hide(line string) string {
	echoed := make([]bool, len(line))
	cover := func(start, end int) {
		for i := start; i < end; i++ {
			echoed[i] = true
		}
	}
	eachPiece(lowerASCII(line), func(start int, piece string) {
		end := start + len(piece)
		if e[piece] && (len(piece) >= echoedRun || standsAlone(line, start, end)) {
			cover(start, end)
		}
	})
	for _, at := range base64Term().FindAllStringIndex(line, -1) {
		if decodedText(line[at[0]:at[1]]) != "" {
			cover(at[0], len(line)-len(strings.TrimLeft(line[at[1]:], "=")))
		}
	}
	for _, at := range term().FindAllStringIndex(line, -1) {
		if slices.Contains(echoed[at[0]:at[1]], true) {
			cover(at[0], at[1])
		}
	}
	var b strings.Builder
	for i := range len(line) {
		if !echoed[i] {
			b.WriteByte(line[i])
		} else if i == 0 || !echoed[i-1] {
			b.WriteString(scrub.Redacted)
		}
	}
	return b.String()
}

func standsAlone(line string, start, end int) bool {
	return (start == 0 || !isAlphanumeric(line[start-1])) && (end == len(line) || !isAlphanumeric(line[end]))
}

// decodedText returns what base64 stands for, if that is ASCII text, or "".
func decodedText(encoded string) string {
	encoded = strings.TrimRight(encoded, "=")
	text, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil {
		text, err = base64.RawURLEncoding.DecodeString(encoded)
	}
	isBinary := func(c byte) bool { return c > '~' || (c < ' ' && c != '\n' && c != '\t') }
	if err != nil || len(text) < echoedRun || slices.ContainsFunc(text, isBinary) {
		return ""
	}
	return string(text)
}

// lowerASCII keeps every offset, which strings.ToLower does not.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if c >= 'A' && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}

func isAlphanumeric(c byte) bool { return (c >= '0' && c <= '9') || (c|0x20 >= 'a' && c|0x20 <= 'z') }
