package core

import (
	"sync"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/printable"
	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/internal/diag/triage"
)

// ruleMargin is how much the author's rule sees past a text's final cut, so
// that it still recognises a secret that lies across it.
const ruleMargin = 1024

// processSecrets are the secrets that every crash of a guard is scrubbed of.
type processSecrets struct {
	once        sync.Once
	environment scrub.Scrubber
}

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
	parts := make([]field, 0, 1+2*len(c.Scopes)+len(c.Evidence))
	parts = append(parts, field{&c.Message, maxMessage})
	for i := range c.Scopes {
		s := &c.Scopes[i]
		if scrub.SecretKey(s.Key) {
			s.Value = scrub.Redacted
		}
		parts = append(parts, field{&s.Key, maxScopeKey}, field{&s.Value, maxScopeValue})
	}
	for i := range c.Evidence {
		parts = append(parts, field{&c.Evidence[i], maxMessage / 2})
	}
	if !g.scrubFields(parts, secrets) {
		withhold(c)
		c.Evidence = []string{"The program's own scrub rule panicked or did not return."}
		for i := range c.Scopes {
			if !fields.NamesCode(c.Scopes[i].Key) {
				c.Scopes[i].Value = scrub.Redacted
			}
		}
	}
}

// ScrubLines is Scrub for log lines. It returns none if the author's rule fails.
func (g *Guard) ScrubLines(lines, secrets []string, limit int) []string {
	parts := make([]field, len(lines))
	for i := range lines {
		parts[i] = field{&lines[i], limit}
	}
	if !g.scrubFields(parts, secrets) {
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
func (g *Guard) scrubFields(parts []field, secrets []string) bool {
	g.secrets.once.Do(func() { g.secrets.environment = scrub.New(scrub.Environment()) })
	scrubber := g.secrets.environment.With(secrets)
	texts := make([]string, len(parts))
	for i, f := range parts {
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
				after[i] = printable.Clean(after[i][:min(len(after[i]), 4*maxMessage)])
			}
			return after
		}); ok {
			texts = ruled
		}
	}
	for i, f := range parts {
		*f.text = printable.Cut(texts[i], f.limit)
	}
	return ok
}
