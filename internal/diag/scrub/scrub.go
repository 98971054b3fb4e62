// Package scrub takes secrets, home folders and terminal escapes out of text.
//
// A known secret is hidden by one rule: any run of six of its characters,
// whatever their case. Programs print values quoted, escaped, in hex or in
// base64. Rather than spell each secret in all those ways, we read the text in
// each of them, and apply the rule to every reading. So a Scrubber costs nothing
// to make, and a text costs its own length plus that of the secrets.
//
// To add
//
//	a way to print a value             readings.go, or escapes.go for an escape
//	a credential with a known shape    shapes.go
//	a name that credentials go by      names.go
//	a phrase that must stay readable   public.go
package scrub

import (
	"slices"
	"sort"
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
	secrets []string
	public  []string
	process *Process // nil unless it came from one
}

// New returns a Scrubber for the given secrets.
func New(secrets []string) Scrubber { return Scrubber{secrets: secrets} }

// With returns a Scrubber that knows more secrets than s.
func (s Scrubber) With(secrets []string) Scrubber {
	if len(s.secrets) == 0 {
		s.secrets = secrets
	} else if len(secrets) > 0 {
		s.secrets = slices.Concat(s.secrets, secrets)
	}
	return s
}

// Sparing returns a Scrubber that leaves some names whole, such as those of the
// functions on a stack, even if a secret shares a run with them.
func (s Scrubber) Sparing(names []string) Scrubber {
	s.public = slices.Concat(s.public, names)
	return s
}

// Scrub returns about the first limit bytes of text, cleaned and with secrets
// hidden. It reads little past the limit, but enough to hide a secret that lies
// across the cut.
func (s Scrubber) Scrub(text string, limit int) string {
	window := 2 * (limit + lookahead) // terminal escapes may take up some of it
	cut := len(text) > window
	text = printable.Clean(text[:min(len(text), window)])
	shown := min(limit, len(text))
	if cut {
		shown = max(0, min(shown, len(text)-lookahead))
	}
	shown = printable.RuneStart(text, shown)

	read := text[:min(len(text), shown+lookahead)]
	out := Home(hide(text[:shown], append(shapeSpans(read), s.secretSpans(read)...)))
	if cut || shown < len(text) {
		out += printable.Ellipsis
	}
	return out
}

// ScrubOwn is Scrub for text that a programmer wrote, such as a sentence of ours
// or an RPC's name. A run that it shares with a secret is an accident, and hiding
// it would only give that run away. So it takes a whole secret to change it.
func (s Scrubber) ScrubOwn(text string, limit int) string {
	if all(text, func(c byte) bool { return isLetter(c) || c == '_' || c == ' ' }) {
		s.process = nil // plain words are not worth a look at the environment
	}
	inText := func(secret string) bool { return hasWord(text, secret) }
	if !slices.ContainsFunc(s.secrets, inText) && !slices.ContainsFunc(s.process.ofEnvironment(), inText) {
		s = Scrubber{}
	}
	return s.Scrub(text, limit)
}

// hasWord reports whether word is in text, and not just as a part of a longer one.
func hasWord(text, word string) (found bool) {
	eachOccurrence(text, word, func(at span) {
		found = found || !isWord(byteAt(text, at.start-1)) && !isWord(byteAt(text, at.end))
	})
	return found
}

// secretSpans finds the known secrets in text.
func (s Scrubber) secretSpans(text string) []span {
	s = s.With(s.process.ofEnvironment())
	if len(s.secrets) == 0 || s.process.clears(text, s.secrets) {
		return nil
	}
	spans := merge(matchSecrets(text, s.secrets))
	if len(spans) == 0 {
		return nil
	}
	return wholeWords(text, withoutPublic(text, spans, s.public))
}

// A span is a range of bytes to hide.
type span struct{ start, end int }

// merge sorts spans, and joins those that overlap or touch.
func merge(spans []span) []span {
	// Package sort, unlike slices, adds no code for each type to a plugin's binary.
	sort.Slice(spans, func(i, j int) bool { return spans[i].start < spans[j].start })
	merged := spans[:0]
	for _, sp := range spans {
		merged = appendSpan(merged, sp)
	}
	return merged
}

// appendSpan adds a span, or extends the last one if sp starts within it.
func appendSpan(spans []span, sp span) []span {
	if n := len(spans) - 1; n >= 0 && spans[n].start <= sp.start && sp.start <= spans[n].end {
		spans[n].end = max(spans[n].end, sp.end)
		return spans
	}
	return append(spans, sp)
}

// wholeWords widens sorted spans so that none leaves a part of a word, which
// would be a scrap of the secret or a hint at what was hidden.
func wholeWords(text string, spans []span) []span {
	inWord := func(i int) bool { return continuesWord(byteAt(text, i-1)) && continuesWord(byteAt(text, i)) }
	isPlus := oneOf("+") // runs leave these out, but a secret can start or end with one
	done := 0
	for i := range spans {
		sp := &spans[i]
		for sp.start > done && (inWord(sp.start) || isPlus(text[sp.start-1])) {
			sp.start--
		}
		sp.end = max(sp.end, done)
		for inWord(sp.end) || isPlus(byteAt(text, sp.end)) {
			sp.end++
		}
		done = sp.end
	}
	return spans
}

// eachOccurrence calls found with each place where text holds phrase.
func eachOccurrence(text, phrase string, found func(span)) {
	for from := 0; phrase != ""; {
		i := strings.Index(text[from:], phrase)
		if i < 0 {
			return
		}
		start := from + i
		from = start + len(phrase)
		found(span{start, from})
	}
}

// hide works on all spans at once: replacing one secret after another would
// leave the remains of those that overlap.
func hide(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	// Some text is scrubbed twice. A span that takes in a part of an earlier mark
	// then takes all of it, and leaves no stray bracket.
	eachOccurrence(text, Redacted, func(mark span) { spans = append(spans, mark) })

	var b strings.Builder
	done := 0
	for _, sp := range merge(spans) {
		if sp.start >= len(text) {
			break
		}
		b.WriteString(text[done:sp.start])
		b.WriteString(Redacted)
		done = min(sp.end, len(text))
	}
	b.WriteString(text[done:])
	return b.String()
}
