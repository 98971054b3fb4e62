package logs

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
	lines []logtext.Line
	// payloads say where each line stops repeating the prefix of the one before.
	payloads []int
}

// A spot is where a sign was found. Its methods give the text around it.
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
func (s spot) rest() string { return clip(s.lines[s.index].Text[s.column:], maxQuote) }

// said returns the sign's error from the sign on, without what follows its closing
// quote or its record's message.
func (s spot) said() string {
	text, message := s.rest(), s.lines[s.index].Message()
	if s.column < len(message) {
		text = clip(text, len(message)-s.column)
	}
	if end := strings.IndexAny(text, "\"`\\"); end >= 0 {
		text = text[:end]
	}
	return strings.Clone(text)
}

// logged reports whether the sign is in a logger's line, and not on the screen.
func (s spot) logged() bool { return hasLevel(s.before()) }

var errorLevel = compiled(`\[ERROR\]|\bERROR\[|\b(?:level|lvl)="?err?or\b`)

// loggedAsError reports whether the sign is in a logger's line of the level "error".
func (s spot) loggedAsError() bool { return errorLevel().MatchString(s.before() + s.rest()) }

// leadUp returns the end of what the sign's error says before it. An error on the
// screen is wrapped over several lines, and a logged one is not.
func (s spot) leadUp(lines, size int) string {
	text := s.before()
	if !s.logged() {
		text = oneLine(s.behind(lines))
		text = text[max(0, strings.LastIndex(text, "Error: ")):] // what stands above is not part of it
	}
	return text[max(0, len(text)-size):]
}

// quote returns the line as evidence.
func (s spot) quote() string {
	const lead = 160
	before, rest := s.before(), s.rest()
	if !strings.Contains(rest, s.phrase) { // it was wrapped
		rest = s.ahead(2, maxQuote)
	}
	switch {
	case s.column > maxQuote:
		before = ""
	case len(before) > lead && len(withoutStamp(before)) > lead:
		// The end of a secret cannot be told once its start is cut off.
		before = scrub.New(nil).Scrub(before, maxQuote)
		_, before, _ = strings.Cut(before[max(0, len(before)-lead/2):], " ")
		before = "…" + before
	}
	return strings.Clone(before + rest)
}

// ahead returns the text from the sign on, over at most n lines.
func (s spot) ahead(n, size int) string {
	text := clip(s.lines[s.index].Text[s.column:], size)
	for i := s.index + 1; i < s.index+n && s.follows(i) && len(text) < size; i++ {
		text += "\n" + clip(s.payload(i), size-len(text))
	}
	return text
}

// entry returns the text from the sign to the end of its log entry, which may
// have been wrapped, or have a value of several lines.
func (s spot) entry(size int) string {
	n := 1
	for ; n < 24 && s.follows(s.index+n); n++ {
		next := clip(s.lines[s.index+n].Text, maxQuote)
		if s.payload(s.index+n) == "" || hasLevel(next) || strings.Contains(next, s.phrase) {
			break
		}
	}
	return s.ahead(n, size)
}

// behind returns the text before the sign, over at most n lines.
func (s spot) behind(n int) string {
	parts := []string{s.lines[s.index].Text[max(s.payloads[s.index], s.column-maxQuote):s.column]}
	for i := s.index - 1; i > s.index-n && s.follows(i+1); i-- {
		parts = append(parts, clip(s.payload(i), maxQuote))
	}
	slices.Reverse(parts)
	return strings.Join(parts, "\n")
}

// follows reports whether line i is there, and is the neighbour of the one before.
func (p *page) follows(i int) bool {
	return i > 0 && i < len(p.lines) && p.lines[i].No-p.lines[i-1].No <= maxSkip
}

// payload returns line i without the prefix that it shares with the one before.
func (p *page) payload(i int) string {
	text := p.lines[i].Text
	// hclog writes an empty message without the colon before it.
	if i > 0 && len(text) < maxQuote && logtext.Payload(text+":", p.lines[i-1].Text) > len(text) {
		return ""
	}
	return strings.TrimSpace(text[p.payloads[i]:])
}

// A pattern is compiled when it is first used.
type pattern func() *regexp.Regexp

func compiled(expr string) pattern { return lazy.Regexp(expr) }

// find returns the groups of the first match, which hold on to none of text.
// With no match they are all empty.
func (p pattern) find(text string) (groups []string, ok bool) {
	groups = p().FindStringSubmatch(text)
	if groups == nil {
		return make([]string, 1+p().NumSubexp()), false
	}
	for i := range groups {
		groups[i] = strings.Clone(groups[i])
	}
	return groups, true
}

// group returns what the groups of the first match hold, or "". It is for a
// pattern with one group, or with one in each of its alternatives.
func (p pattern) group(text string) string {
	groups, _ := p.find(text)
	return strings.Join(groups[1:], "")
}

func hasLevel(prefix string) bool {
	return slices.ContainsFunc(strings.Fields(prefix), logtext.IsLevel)
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func clip(s string, size int) string { return s[:min(len(s), size)] }

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// addNew appends the values that are neither empty nor in the list, up to a limit.
func addNew(list []string, values ...string) []string {
	const limit = 64
	for _, v := range values {
		if v != "" && len(list) < limit && !slices.Contains(list, v) {
			list = append(list, v)
		}
	}
	return list
}
