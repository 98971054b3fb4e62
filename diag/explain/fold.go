package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/logs"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
)

const (
	// near is how many lines may lie between a death and the host's word of it.
	near = 60
	// panicStatus is how a Go program ends after a trace.
	panicStatus  = "exit status 2"
	maxQuotes    = 8
	maxResources = 64
)

// findings folds everything that the text showed into distinct failures.
func (p *parser) findings() []Finding {
	p.traces.Close()
	p.foldViews()
	// A symptom goes to a failure that explains it, so those come first.
	list := p.symptoms.list
	slices.SortStableFunc(list, func(a, b symptom) int { return a.rank() - b.rank() })
	// A trace that has its own exit does not account for a kill near it.
	for _, s := range list {
		for _, c := range p.crashes {
			if s.message == panicStatus && c.who.matches(s.who) {
				c.exits += 1 + s.repeats
			}
		}
	}
	for _, s := range list {
		p.foldSymptom(s)
	}
	if s := p.symptoms.shutdown; s != nil && len(p.crashes) == 0 {
		s.cause, s.message = diag.CauseCleanExit, ""
		p.foldSymptom(*s)
	}
	findings := make([]Finding, len(p.crashes))
	for i, c := range p.crashes {
		findings[i] = p.finish(c)
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Line - b.Line })
	return findings
}

// foldViews merges each partial view of a crash into a fuller one.
func (p *parser) foldViews() {
	died := slices.ContainsFunc(p.symptoms.list, func(s symptom) bool { return s.traced || s.message == panicStatus })
	slices.SortStableFunc(p.crashes, func(a, b *crash) int { return int(b.grade) - int(a.grade) })
	var kept []*crash
	for _, c := range p.crashes {
		i := slices.IndexFunc(kept, c.viewOf)
		switch {
		case i >= 0:
			if c.own {
				kept[i].counts[viaError] += c.counts[viaError]
			}
			kept[i].absorb(c)
		case c.grade > logs.Bystanders || died: // else a dump that someone asked for
			kept = append(kept, c)
		}
	}
	p.crashes = kept
}

// viewOf reports whether c shows part of what whole does.
func (c *crash) viewOf(whole *crash) bool {
	switch {
	case c.grade == logs.Whole || !c.who.matches(whole.who):
		return false
	case c.ID != "" && c.ID == whole.ID, c.Culprit != "" && c.Fingerprint != "" && c.Fingerprint == whole.Fingerprint:
		return true
	case c.grade == logs.Bystanders:
		return true
	case c.short:
		return c.Kind == whole.Kind && c.Culprit == symbol.Short(whole.Culprit)
	case whole.short && c.Culprit != "":
		return symbol.Short(c.Culprit) == whole.Culprit
	case c.grade == logs.Words && c.Kind == "" && c.Role == "": // as a rule, a title
		return c.Cause == whole.Cause && whole.grade > logs.Words
	case c.Culprit == "":
		return c.Message == "" && !c.own || c.Cause == whole.Cause && (c.Kind != "" && c.Kind == whole.Kind || c.Cause != diag.CausePanic && c.Kind == whole.Kind ||
			whole.Message != "" && (strings.Contains(whole.Message, c.Message) || strings.Contains(c.Message, whole.Message)))
	case symbol.Stable(c.Culprit) == symbol.Stable(whole.Culprit):
		return c.Kind == "" || c.Kind == whole.Kind
	}
	// The lower part of a stack, quoted again or cut from its top.
	return c.grade == logs.Fragment && slices.ContainsFunc(whole.Frames, func(f diag.Frame) bool { return f.Function == c.Culprit })
}

func (s symptom) rank() int {
	rank := 0
	switch s.cause {
	case diag.CauseHandshake:
		if s.died {
			rank = 4 // after a kill, which says more
		}
	case diag.CauseKilled:
		rank = 2
	case diag.CauseExit:
		rank = 6
	case diag.CauseConnectionLost:
		rank = 8
	}
	if s.weak {
		return 10
	}
	if s.vague {
		rank++
	}
	if s.cause == diag.CauseHandshake && s.vague {
		rank = 5
	}
	return rank
}

// explains reports whether a failure accounts for a symptom.
func (c *crash) explains(s symptom) bool {
	if !c.who.matches(s.who) {
		return false
	}
	traced := c.grade != logs.Nothing && !c.Recovered
	close := c.distance(s.line) <= near
	switch {
	case s.cause == diag.CauseConnectionLost:
		return !c.Recovered && (!s.traced || traced || c.Cause == s.cause || c.Message == panicStatus)
	case s.cause == c.Cause && s.cause == diag.CauseHandshake:
		return s.vague || s.advice == c.advice
	case s.cause == c.Cause && (s.cause == diag.CauseExit || s.cause == diag.CauseKilled):
		return s.message == c.Message || s.message == "" || c.grade != logs.Nothing
	case s.cause == c.Cause:
		return true
	case s.cause == diag.CauseHandshake:
		return traced && (s.died || close || s.vague) || (s.died || s.vague) && c.Cause == diag.CauseKilled
	case s.cause != diag.CauseExit && s.cause != diag.CauseKilled:
		return false
	case c.Cause == diag.CauseHandshake: // go-plugin kills a plugin whose handshake fails
		return close
	case c.Role == roleHost || !traced:
		return false
	case s.message == panicStatus, s.message == "signal: aborted":
		return true
	}
	return close && s.line >= c.Line && c.exits < slices.Max(c.counts[:]) && (!s.memory || c.Cause == diag.CauseOutOfMemory)
}

// ownership is 1 if a symptom's resource has a type of the provider that failed.
func (c *crash) ownership(s symptom) int {
	if s.resource != "" && c.who.name == "terraform-provider-"+typePrefix.group(s.resource) {
		return 1
	}
	return 0
}

func (p *parser) foldSymptom(s symptom) {
	var c *crash
	for _, other := range p.crashes {
		if other.explains(s) && (c == nil || cmp.Or(c.ownership(s)-other.ownership(s), other.distance(s.line)-c.distance(s.line)) < 0) {
			c = other
		}
	}
	if c == nil {
		// A Packer or an old Terraform says no more than this of a death.
		if s.weak && (s.cause != diag.CauseConnectionLost || p.symptoms.shutdown == nil || hasLevel(s.quote) && !strings.Contains(s.quote, "ERR")) {
			return
		}
		if len(p.crashes) >= maxFindings {
			p.tooMany()
			return
		}
		c = &crash{Finding: Finding{Line: s.line, Role: rolePlugin}, advice: s.advice}
		if c.Cause, c.Message = s.cause, s.message; s.cause == diag.CauseKilled && s.vague && pluginIn(s.who.name+"er-x").name == "" {
			c.Role = ""
		}
		fields.Complete(&c.Crash)
		p.crashes = append(p.crashes, c)
	}
	c.take(s)
}

// take adds what a symptom says to the failure that it belongs to.
func (c *crash) take(s symptom) {
	close := c.grade == logs.Nothing || c.distance(s.line) <= near
	if c.Role != roleHost && (close || c.who.name != "") {
		if c.who = c.who.fill(s.who); s.who.name != "" && !s.vague {
			c.Role = rolePlugin
		}
		c.addVersions(s.who.version)
	}
	if c.grade == logs.Nothing && s.cause == c.Cause {
		if len(c.spans) < maxSpans {
			c.spans = append(c.spans, span{s.line, s.line})
		}
		c.count(s)
	}
	if s.cause == diag.CauseExit || s.cause == diag.CauseKilled {
		c.exits++
		c.lastWords, c.memory = cmp.Or(c.lastWords, s.lastWords), c.memory || s.memory
	}
	if s.traced && c.Cause == diag.CauseConnectionLost {
		c.advice = lostTraceAdvice
	}
	if s.resource != "" && len(c.resources) < maxResources && !slices.Contains(c.resources, s.resource) {
		c.resources = append(c.resources, s.resource)
	}
	if s.call != "" && len(c.calls) < maxResources && !slices.Contains(c.calls, s.call) {
		c.calls = append(c.calls, s.call)
	}
	c.addScope(fields.ScopeRule, s.rule)
	// One line of each sort is enough.
	sort := string(s.cause) + s.message
	if s.quote != "" && len(c.quoted) < maxQuotes && !slices.ContainsFunc(c.quoted, func(q quote) bool {
		return q.sort == sort && !s.memory || q.line == s.line && strings.Contains(q.text, s.quote)
	}) {
		c.quoted = append(c.quoted, quote{s.line, sort, s.quote})
	}
}

// count counts the occurrences of a failure that has no trace. One death fails
// every call in flight, so those count only when the same one fails again.
func (c *crash) count(s symptom) {
	if c.seen == nil {
		c.seen = map[string]int{}
	}
	key := fmt.Sprint(s.vague, hasLevel(s.quote), s.message, s.resource, s.advice)
	if s.cause == diag.CauseConnectionLost && (s.resource == "" || s.vague) && !s.traced {
		return
	}
	c.seen[key] += 1 + s.repeats
	c.counts[viaHostLog] = max(c.counts[viaHostLog], c.seen[key])
}

// A quote is a line of evidence.
type quote struct {
	line       int
	sort, text string
}
