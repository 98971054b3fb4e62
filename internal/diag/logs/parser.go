package logs

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
	"github.com/plugsafe/plugsafe/internal/diag/phrase"
)

// A parser collects what the lines show: traces, symptoms and versions.
type parser struct {
	Options
	traces reader
	// banner is the latest announcement of a trace.
	banner  banner
	crashes []*crash
	// repeats has the traces that have been seen often, by their hashes.
	repeats  map[uint64]repeat
	seed     maphash.Seed
	symptoms symptoms
	versions map[string]statement
	// host is the last one that the text named.
	host string
	// hostRan is set once the text has shown a host at work. That outranks a list of versions.
	hostRan bool
	// plugins are those whose start or end it shows, and provisioners those that it runs.
	plugins, provisioners []string
	// opening is its start, in which a person may say what happened.
	opening strings.Builder
	// idleStacks is set if it has goroutines' stacks that show no failure, and
	// idleWriter is whose they are.
	idleStacks bool
	idleWriter string
	warnings   []string
	damaged    error

	// These are only reused.
	tokens []gotrace.Token
	prose  []byte
	hits   []phrase.Hit
}

func newParser(opts Options) *parser {
	p := &parser{Options: opts, repeats: map[uint64]repeat{}, seed: maphash.MakeSeed(), versions: map[string]statement{}}
	p.symptoms.latest = map[[3]string]int{}
	p.traces.opened, p.traces.closed, p.traces.stray = p.announce, p.addTrace, p.addTraceEnd
	return p
}

func (p *parser) warn(format string, limit int) {
	if text := fmt.Sprintf(format, limit); !slices.Contains(p.warnings, text) {
		p.warnings = append(p.warnings, text)
	}
}

// parse reads a batch of repaired lines.
func (p *parser) parse(lines []logtext.Line) {
	// Search the lines as one text without their prefixes, so that it does not
	// matter where a sentence was wrapped.
	page := &page{lines: lines, payloads: make([]int, len(lines))}
	starts := make([]int, len(lines)+1)
	p.prose = p.prose[:0]
	for i, l := range lines {
		if p.opening.Len() < batchSize {
			p.opening.WriteString(clip(l.Text, batchSize) + "\n")
		}
		if i > 0 {
			page.payloads[i] = logtext.Payload(l.Text, lines[i-1].Text)
		}
		if words := strings.TrimLeft(l.Text[page.payloads[i]:], " \t"); words != "" {
			p.prose, page.payloads[i] = append(append(p.prose, words...), ' '), len(l.Text)-len(words)
		}
		starts[i+1] = len(p.prose)
	}
	p.hits = slices.DeleteFunc(sieve().Append(p.hits[:0], p.prose), func(h phrase.Hit) bool { return h.ID >= len(signs) })
	slices.SortFunc(p.hits, func(a, b phrase.Hit) int { return a.At - b.At })

	hits := p.hits
	for i := range lines {
		n := 0
		for ; n < len(hits) && hits[n].At < starts[i+1]; n++ {
			hits[n].At += page.payloads[i] - starts[i] // now a column of the line
		}
		p.line(page, i, hits[:n])
		hits = hits[n:]
	}
}

// line takes a line's tokens and signs, in the order in which they stand.
func (p *parser) line(page *page, i int, hits []phrase.Hit) {
	line := page.lines[i]
	p.tokens = gotrace.Tokens(p.tokens[:0], line.Text)
	p.traces.startLine(line, p.tokens)
	readSigns := func(before int) {
		for ; len(hits) > 0 && hits[0].At < before; hits = hits[1:] {
			s := signs[hits[0].ID]
			s.read(p, spot{page, i, hits[0].At, s.phrase})
		}
	}
	for n, tok := range p.tokens {
		readSigns(tok.Start)
		end := nextToken(p.tokens[n+1:], len(line.Text))
		// A message may quote a symptom, but ends where a banner begins.
		for ; tok.Kind.Opens() && len(hits) > 0 && hits[0].At < end; hits = hits[1:] {
			if signs[hits[0].ID].banner {
				end = max(tok.End, hits[0].At)
				break
			}
		}
		p.traces.add(tok, end)
	}
	readSigns(len(line.Text))
}

// nextToken returns where the next part of a trace starts, or else end. A message
// may mention "x.Close()" or "main.go:12", and goes on after those.
func nextToken(tokens []gotrace.Token, end int) int {
	for _, t := range tokens[:min(len(tokens), 7)] {
		mentioned := t.Kind == gotrace.Place || (t.Kind == gotrace.Call && !strings.Contains(t.Text, "/"))
		if t.Sure || !mentioned {
			return t.Start
		}
	}
	return end
}
