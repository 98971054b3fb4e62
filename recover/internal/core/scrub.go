package core

import (
	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/scrub"
	"github.com/plugsafe/plugsafe/internal/triage"
)

// ruleMargin is how much the author's rule sees past a text's final cut, so
// that it still recognises a secret that lies across it.
const ruleMargin = 1024

// A field is a text to scrub, and its final size.
type field struct {
	text  *string
	limit int
}

// Scrub takes secrets out of a crash's free text. Unless sure, secrets is known
// to be incomplete, and the message is withheld.
func (g *Guard) Scrub(c *diag.Crash, secrets []string, sure bool) {
	if !sure {
		withhold(c)
	}
	fields := make([]field, 0, 1+2*len(c.Scopes)+len(c.Evidence))
	fields = append(fields, field{&c.Message, maxMessage})
	for i := range c.Scopes {
		s := &c.Scopes[i]
		if scrub.SecretKey(s.Key) {
			s.Value = scrub.Redacted
		}
		fields = append(fields, field{&s.Key, maxScopeKey}, field{&s.Value, maxScopeValue})
	}
	for i := range c.Evidence {
		fields = append(fields, field{&c.Evidence[i], maxMessage / 2})
	}
	if !g.scrubFields(fields, secrets) {
		withhold(c)
		c.Evidence = []string{"The program's own scrub rule panicked or did not return."}
		for i := range c.Scopes {
			if !triage.NamesCode(c.Scopes[i].Key) {
				c.Scopes[i].Value = scrub.Redacted
			}
		}
	}
}

// ScrubLines is Scrub for log lines. It returns none if the author's rule fails.
func (g *Guard) ScrubLines(lines, secrets []string, limit int) []string {
	fields := make([]field, len(lines))
	for i := range lines {
		fields[i] = field{&lines[i], limit}
	}
	if !g.scrubFields(fields, secrets) {
		return nil
	}
	return lines
}

func withhold(c *diag.Crash) {
	if !triage.Impersonal(c.Message) {
		c.Message = triage.Withheld
	}
}

// scrubFields reports whether the author's rule, if there is one, worked.
func (g *Guard) scrubFields(fields []field, secrets []string) bool {
	g.environmentOnce.Do(func() { g.environment = scrub.New(scrub.Environment()) })
	scrubber := g.environment.With(secrets)
	texts := make([]string, len(fields))
	for i, f := range fields {
		texts[i] = scrubber.Scrub(*f.text, f.limit+ruleMargin)
	}
	ok := true
	if rule := g.config.Scrub; rule != nil {
		var ruled []string
		before := texts
		if ruled, ok = Try(patience, func() []string {
			after := make([]string, len(before))
			for i, text := range before {
				after[i] = rule(text)
				after[i] = scrub.Clean(after[i][:min(len(after[i]), 4*maxMessage)])
			}
			return after
		}); ok {
			texts = ruled
		}
	}
	for i, f := range fields {
		*f.text = scrub.Cut(texts[i], f.limit)
	}
	return ok
}
