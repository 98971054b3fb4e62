// Package scrub takes secrets, home folders and terminal escapes out of text.
package scrub

import (
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/printable"
)

// Redacted stands where a secret stood.
const Redacted = "[redacted]"

// lookahead is how far past a cut a credential is still recognised.
const lookahead = 4096

// A Scrubber knows a set of secrets. The zero value knows none, and still
// removes well-known credential shapes.
type Scrubber struct {
	forms   []form
	longest int
}

// New returns a Scrubber for the given secrets, in each of their spellings.
func New(secrets []string) Scrubber { return Scrubber{}.With(secrets) }

// With returns a Scrubber that knows more secrets than s.
func (s Scrubber) With(secrets []string) Scrubber {
	s.forms = slices.Clip(s.forms)
	seen := map[string]bool{}
	for _, secret := range secrets {
		for _, f := range formsOf(secret) {
			if f.text != "" && !seen[f.text] {
				seen[f.text] = true
				s.forms = append(s.forms, f)
				s.longest = max(s.longest, len(f.text))
			}
		}
	}
	return s
}

// A span is a range of bytes to hide.
type span struct{ start, end int }

// Scrub returns about the first limit bytes of text, cleaned and with secrets
// hidden. Its cost does not grow with the text's length, and a secret that lies
// across the cut is hidden too.
func (s Scrubber) Scrub(text string, limit int) string {
	margin := lookahead + s.longest
	window := 2 * (limit + margin) // escapes may take up some of it
	cut := len(text) > window
	text = printable.Clean(text[:min(len(text), window)])
	shown := min(limit, len(text))
	if cut {
		shown = max(0, min(shown, len(text)-margin))
	}
	shown = printable.RuneStart(text, shown)

	spans := shapeSpans(text)
	for _, f := range s.forms {
		spans = f.appendSpans(spans, text, shown)
	}
	out := Home(hide(text[:shown], spans))
	if cut || shown < len(text) {
		out += printable.Ellipsis
	}
	return out
}

// hide works on all spans at once: replacing one secret after another would
// leave the remains of those that overlap.
func hide(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var b strings.Builder
	done := 0
	for i, sp := range spans {
		if sp.start >= len(text) {
			break
		}
		if i == 0 || sp.start > done {
			b.WriteString(text[done:sp.start])
			b.WriteString(Redacted)
		}
		done = max(done, min(sp.end, len(text)))
	}
	b.WriteString(text[done:])
	return b.String()
}

func isWord(c byte) bool {
	return c == '_' || (c >= '0' && c <= '9') || (c|0x20 >= 'a' && c|0x20 <= 'z')
}
