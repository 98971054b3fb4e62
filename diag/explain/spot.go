package explain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/logtext"
	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/internal/lazy"
)

// A page is a batch of repaired lines.
type page struct {
	lines    []logtext.Line
	payloads []int // where each stops repeating the prefix of the one before
}

// A spot is where a sign was found.
type spot struct {
	*page
	index, column int
	phrase        string
}

const (
	// maxQuote is how much of a line is kept, so that the scrubber sees well past
	// what is shown.
	maxQuote = 1500
	// maxSkip is the step in line numbers beyond which lines are not neighbours.
	maxSkip = 12
)

func (s spot) no() int { return s.lines[s.index].No }

// before returns the line up to the sign.
func (s spot) before() string { return s.lines[s.index].Text[max(0, s.column-maxQuote):s.column] }

// rest returns the line from the sign on.
func (s spot) rest() string {
	text := s.lines[s.index].Text[s.column:]
	return text[:min(len(text), maxQuote)]
}

// quote returns the line as evidence.
func (s spot) quote() string {
	const lead = 160
	before, rest := s.before(), s.rest()
	if !strings.Contains(rest, s.phrase) { // it was wrapped
		rest = strings.ReplaceAll(s.ahead(2, maxQuote), "\n", " ")
	}
	switch {
	case s.column > maxQuote:
		return strings.Clone(rest)
	case len(withoutStamp(before)) > lead:
		// The end of a secret cannot be told once its start is cut off.
		before = scrub.Scrubber{}.Scrub(before, maxQuote)
		_, before, _ = strings.Cut(before[max(0, len(before)-lead/2):], " ")
		before = "…" + before
	}
	return strings.Clone(before + rest)
}

// ahead returns the text from the sign on, over at most n lines.
func (s spot) ahead(n, size int) string {
	var b strings.Builder
	for i := s.index; i < min(len(s.lines), s.index+n) && b.Len() < size; i++ {
		text := s.lines[s.index].Text[s.column:]
		if i > s.index {
			if s.lines[i].No-s.lines[i-1].No > maxSkip {
				break
			}
			b.WriteByte('\n')
			text = s.payload(i)
		}
		b.WriteString(text[:min(len(text), max(0, size-b.Len()))])
	}
	return b.String()
}

// behind returns the text before the sign, over at most n lines.
func (s spot) behind(n int) string {
	parts := []string{s.before()}
	if start := s.payloads[s.index]; s.column <= maxQuote {
		parts[0] = strings.TrimLeft(parts[0][start:], " ")
	}
	for i := s.index - 1; i >= max(0, s.index-n+1) && s.lines[i+1].No-s.lines[i].No <= maxSkip; i-- {
		text := s.payload(i)
		parts = append(parts, text[:min(len(text), maxQuote)])
	}
	slices.Reverse(parts)
	return strings.Join(parts, "\n")
}

func (p *page) payload(i int) string {
	text := p.lines[i].Text
	if i > 0 && len(text) < maxQuote {
		// hclog writes an empty message without the colon before it.
		if logtext.Payload(text+":", p.lines[i-1].Text) > len(text) {
			return ""
		}
	}
	return strings.TrimLeft(text[p.payloads[i]:], " ")
}

// A pattern is compiled when it is first used: plugins link this package.
type pattern func() *regexp.Regexp

func compiled(expr string) pattern { return lazy.Regexp(expr) }

// find returns the groups of the first match, which hold on to none of text.
// With no match they are all empty.
func (p pattern) find(text string) (groups []string, ok bool) {
	if groups = p().FindStringSubmatch(text); groups == nil {
		return make([]string, 1+p().NumSubexp()), false
	}
	for i := range groups {
		groups[i] = strings.Clone(groups[i])
	}
	return groups, true
}

// group returns the first group of the first match, or "".
func (p pattern) group(text string) string {
	groups, _ := p.find(text)
	return groups[1]
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }
