package explain

import (
	"slices"
	"strings"
	"sync"

	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/internal/diag/logs"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
	"github.com/plugsafe/plugsafe/internal/diag/phrase"
)

// A parser collects what the lines show: traces, symptoms and versions.
type parser struct {
	traces logs.Reader
	// announced is the banner that the next trace belongs to.
	announced banner
	called    call
	crashes   []*crash
	symptoms  symptoms
	versions  map[string]string // of plugins, by name
	host      program
	warnings  []string
	damaged   error

	tokens []gotrace.Token
	prose  []byte
	hits   []phrase.Hit
}

func newParser() *parser {
	p := &parser{versions: map[string]string{}}
	p.traces.Opened, p.traces.Closed = p.opened, p.closed
	return p
}

func (p *parser) warn(text string) {
	if !slices.Contains(p.warnings, text) && len(p.warnings) < 20 {
		p.warnings = append(p.warnings, text)
	}
}

func (p *parser) batch(lines []logtext.Line) {
	p.takeReports(lines)
	logtext.Repair(lines, p.parse)
}

// tightSigns finds signs in text that has no spaces, so it does not matter
// where a line was wrapped.
var tightSigns = sync.OnceValue(func() *phrase.Set {
	var phrases []string
	for _, s := range signs() {
		phrases = append(phrases, strings.ReplaceAll(s.phrase, " ", ""))
	}
	return phrase.New(phrases, strings.ReplaceAll(usualText, " ", ""))
})

func (p *parser) parse(lines []logtext.Line) {
	page := &page{lines: lines, payloads: make([]int, len(lines))}
	ends := make([]int, len(lines)) // of each line in prose
	p.prose = p.prose[:0]
	for i, l := range lines {
		if i > 0 {
			page.payloads[i] = logtext.Payload(l.Text, lines[i-1].Text)
		}
		p.prose = appendTight(p.prose, l.Text[page.payloads[i]:])
		ends[i] = len(p.prose)
	}
	p.hits = tightSigns().Append(p.hits[:0], p.prose)
	slices.SortFunc(p.hits, func(a, b phrase.Hit) int { return a.At - b.At })

	hits, start := p.hits, 0
	for i := range lines {
		n := 0
		// Each hit's place in prose becomes its place in the line.
		for column, at := page.payloads[i], start; n < len(hits) && hits[n].At < ends[i]; column++ {
			if lines[i].Text[column] > ' ' {
				for ; n < len(hits) && hits[n].At == at; n++ {
					hits[n].At = column
				}
				at++
			}
		}
		p.line(page, i, hits[:n])
		hits, start = hits[n:], ends[i]
	}
}

func appendTight(b []byte, s string) []byte {
	n := len(b)
	b = append(b, s...)
	for _, c := range b[n:] {
		if b[n] = c; c > ' ' {
			n++
		}
	}
	return b[:n]
}

// line takes a line's tokens and signs, in the order in which they stand.
func (p *parser) line(page *page, i int, hits []phrase.Hit) {
	line := page.lines[i]
	p.tokens = gotrace.Tokens(p.tokens[:0], line.Text)
	p.traces.Line(line, p.tokens)
	take := func(before int) {
		for ; len(hits) > 0 && hits[0].At < before; hits = hits[1:] {
			if s := signs()[hits[0].ID]; s.read != nil {
				s.read(p, spot{page, i, hits[0].At, s.phrase})
			}
		}
	}
	for n, tok := range p.tokens {
		take(tok.Start)
		end := len(line.Text)
		next := slices.IndexFunc(p.tokens[n+1:min(len(p.tokens), n+8)], func(t gotrace.Token) bool {
			return t.Sure || (t.Kind != gotrace.Place && t.Kind != gotrace.Call) || (t.Kind == gotrace.Call && strings.Contains(t.Text, "/"))
		})
		if next >= 0 {
			end = p.tokens[n+1+next].Start
		}
		if tok.Kind == gotrace.Panic || tok.Kind == gotrace.Fatal {
			// A message may quote a symptom, but ends where a banner begins.
			for len(hits) > 0 && hits[0].At < end {
				if signs()[hits[0].ID].banner {
					end = max(tok.End, hits[0].At)
					break
				}
				hits = hits[1:]
			}
		}
		p.traces.Token(tok, end)
	}
	take(len(line.Text))
}
