package logs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/hang"
	"github.com/plugsafe/plugsafe/internal/diag/hosts"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
	"github.com/plugsafe/plugsafe/internal/diag/triage"
)

// A channel is a way in which a text shows a crash. One crash may come through
// several, so its count is that of the fullest.
type channel uint8

const (
	viaStderr channel = iota
	viaHostLog
	viaBanner
	viaLogLine
	viaError
	viaReport
	channels
)

type span struct{ first, last int }

const maxSpans = 64

// A crash is a finding in the making.
type crash struct {
	diag.Crash
	extent extent
	who    program
	// versions are those in which it was seen, each with a line that says so.
	versions map[string]int
	counts   [channels]int
	// spans are the lines of its first occurrences, and line the first of all.
	spans []span
	line  int
	facts []fact
	// own is set when plugsafe described it, and so knew more than a trace shows.
	own bool
	// short is set when Culprit lacks its import path, as in plugsafe's errors.
	short bool
	// died is set when a view shows that the process ended. It outranks Recovered.
	died bool
	// hasTop and hasBottom say which ends of its stack are in the text. printed is
	// set if the program printed that stack itself, and may have gone on.
	hasTop, hasBottom, printed bool
	// atStart is set when the runtime failed before it ran any of the program.
	atStart bool
	// relayed is set when a host panicked with the error of a call to a plugin.
	relayed bool
	// functions are those of the configuration language in which it panicked.
	functions []string

	// The rest comes from its symptoms.
	exits            int
	seen             map[occurrence]int
	resources, calls []string
	advice           string
	lastWords        string
	forMemory        bool
	unexplained      bool
}

// addTrace takes a trace that has ended.
func (p *parser) addTrace(t *trace) {
	// A log that is full of traces has the same few again and again.
	key := t.hash(p.seed)
	if earlier, ok := p.repeats[key]; ok {
		earlier.crash.counts[earlier.via] = min(earlier.crash.counts[earlier.via]+1, 1<<30)
		return
	}
	found, shown := t.crash()
	logged := p.writerOf(t)
	isBareMessage := shown == onlyWords && t.banner.line == 0 && logged.name == ""
	if shown == noTrace || (isBareMessage && !believable(found, t.prefix)) {
		return
	}
	if len(t.dump) == maxGoroutines {
		p.warn("a dump has %d goroutines or more; the later ones are left out", maxGoroutines)
	}
	if t.cut {
		p.warn("a stack has more than %d frames; the outer ones are only counted", maxFrames)
	}
	c, via := p.describe(t, found, shown, logged), t.channel(logged)
	if isBareMessage { // people quote a message again and again, so it is not counted
		p.add(c, via, 0)
		return
	}
	kept := p.add(c, via, 1)
	isFrequent := kept >= 0 && len(p.crashes[kept].spans) == maxSpans
	if isFrequent && len(p.repeats) < maxSymptoms && len(t.dump) == 0 {
		p.repeats[key] = repeat{p.crashes[kept], via}
	}
}

// oldRelay is how go-plugin logged a plugin's stderr before it had named loggers, and
// how an old Packer logged that of its built-in plugins.
var oldRelay = compiled(`\[DEBUG\] plugin: ([\w.-]+):\s*$|^\d{4}/\d\d/\d\d [\d:]{8} (packer)(?:\.exe)?:\s*$`)

// writerOf returns the plugin under whose name a host logged a trace.
func (p *parser) writerOf(t *trace) program {
	logged := p.pluginLogged(t.prefix+" "+t.stackPrefix, t.fields+t.suffix).at(t.first)
	name := oldRelay.group(cmp.Or(t.prefix, t.stackPrefix))
	if logged.name == "" && name != "" {
		return pluginAt(name).at(t.first)
	}
	if logged.name == "" && t.Printed() { // a logger prefixes only the line above the stack
		writer, _ := relayed(t.lead)
		return writer.at(t.first - 1)
	}
	return logged
}

func (t *trace) channel(logged program) channel {
	inLog := hasLevel(t.prefix + " " + t.stackPrefix)
	switch {
	case t.banner.who.role == RolePlugin && (logged.name == "" || !inLog):
		return viaBanner
	case inLog || logged.name != "":
		return viaHostLog
	}
	return viaStderr
}

// describe adds to a trace's failure whose it is, and what became of its process.
func (p *parser) describe(t *trace, found *diag.Crash, shown extent, logged program) *crash {
	c := &crash{Crash: *found, extent: shown, line: t.first, spans: []span{{t.first, t.last}}}
	c.Recovered, c.printed = t.survived(), t.Printed() && !t.quit()
	c.hasTop, c.hasBottom = t.hasHeader() || t.Site() > 0, t.Failed.CreatedBy != nil
	c.died = shown > lowerFrames && !c.Recovered
	c.relayed = t.lineWith(func(h hosts.Host) []string { return h.Relays }) > 0
	if !c.relayed {
		c.who, c.Build.Module = t.blame(logged, hosts.Named(p.host))
	}
	if tflint, ok := p.versions[hosts.TFLint]; ok && t.numbered {
		c.who = c.who.fill(program{name: hosts.TFLint}.at(tflint.line))
	}
	c.atStart = t.failedAtStart()
	c.functions = addNew(nil, t.banner.function)
	c.addScope(fields.ScopeRPC, hang.RPC(c.Frames))
	c.facts = []fact{{kind: pointer, span: c.spans[0], text: "the trace"}}
	if shown == onlyWords {
		c.facts[0].text = "the message"
	}
	return c
}

// A repeat says where to count a trace that has nothing new to show.
type repeat struct {
	crash *crash
	via   channel
}

// believable reports whether a message with no stack is the runtime's, and not
// prose or another tool's "fatal error".
func believable(c *diag.Crash, prefix string) bool {
	switch {
	case c.Kind != "", strings.HasPrefix(c.Message, "runtime error: "), strings.HasSuffix(c.Message, " - deadlock!"):
		return true
	case c.Cause == diag.CauseOutOfMemory:
		return triage.Impersonal(c.Message)
	}
	startsText := logtext.Writer(prefix) == "" || strings.HasSuffix(prefix, `"`) || strings.HasSuffix(prefix, "`")
	return c.Cause == diag.CausePanic && c.Message != "" && startsText
}

// add counts a crash in with its earlier occurrences, if there are any. It returns
// the index of the one that stands for them all, or -1 if there is no room for another.
func (p *parser) add(c *crash, via channel, count int) int {
	c.who = p.versioned(c.who)
	c.addVersion(c.who)
	i := slices.IndexFunc(p.crashes, c.same)
	if i >= 0 {
		p.crashes[i].absorb(c)
	} else if p.keep(c) {
		i = len(p.crashes) - 1
	} else {
		return -1
	}
	c = p.crashes[i]
	if via != viaLogLine { // each of those gives the total so far
		count = min(count, 1<<30) + c.counts[via]
	}
	c.counts[via] = min(max(count, c.counts[via]), 1<<30)
	return i
}

// keep adds a distinct failure, if there is room.
func (p *parser) keep(c *crash) bool {
	if len(p.crashes) == maxFindings {
		p.tooMany()
		return false
	}
	p.crashes = append(p.crashes, c)
	return true
}

func (p *parser) tooMany() {
	p.warn("there are more than %d distinct failures; the later ones are left out", maxFindings)
}

// same reports whether c and d are occurrences of one bug.
func (c *crash) same(d *crash) bool {
	switch {
	case c.Cause != d.Cause || c.Kind != d.Kind || c.short != d.short:
		return false
	case c.Fingerprint != d.Fingerprint && c.Fingerprint != "" && d.Fingerprint != "":
		return false
	case c.Signature != d.Signature && c.Signature != "" && d.Signature != "":
		return false
	case c.Culprit == "" || d.Culprit == "":
		return c.Culprit == d.Culprit && c.who.matches(d.who) && (c.Kind != "" || c.Message == d.Message)
	case c.short:
		return c.Culprit == d.Culprit && c.who.matches(d.who)
	}
	// A library's bug is the same in any program, but each has its own package main.
	return c.who.matches(d.who) || !strings.HasPrefix(c.Culprit, "main.")
}

// absorb completes c with another view of the same bug.
func (c *crash) absorb(d *crash) {
	c.line = min(c.line, d.line)
	c.spans = append(c.spans, d.spans[:min(len(d.spans), max(0, maxSpans-len(c.spans)))]...)
	if c.who.matches(d.who) {
		c.addVersion(d.who)
		for version, line := range d.versions {
			c.addVersion(program{version: version}.at(line))
		}
	}
	c.who = c.who.fill(d.who)
	fuller := len(c.Frames) == 0 || (d.extent >= c.extent && len(d.Frames) > len(c.Frames))
	if fuller && d.Culprit == c.Culprit && !d.short {
		c.Frames, c.FramesOmitted, c.CreatedBy = d.Frames, d.FramesOmitted, d.CreatedBy
		c.hasTop, c.hasBottom = d.hasTop, d.hasBottom
		c.Build.Module = cmp.Or(c.Build.Module, d.Build.Module)
	}
	if c.Cause == d.Cause && d.Message != "" && (c.Message == "" || d.extent > c.extent) {
		c.Message = d.Message
		if c.Kind == "" && d.Kind != "" && !c.own { // the kind is part of its identity
			c.Kind = d.Kind
			fields.Complete(&c.Crash)
		}
	}
	if c.extent == onlyWords && d.extent > onlyWords && !d.own { // a title quotes the message before its trace does
		c.facts = d.facts
	}
	if d.own && !c.own && d.extent < wholeTrace {
		c.facts, c.Evidence = append(c.facts, d.facts...), append(c.Evidence, d.Evidence...)
	}
	c.extent = max(c.extent, d.extent)
	c.own, c.Recovered, c.died = c.own || d.own, c.Recovered || d.Recovered, c.died || d.died
	c.ID, c.Report, c.Signature = cmp.Or(c.ID, d.ID), cmp.Or(c.Report, d.Report), cmp.Or(c.Signature, d.Signature)
	c.functions = addNew(c.functions, d.functions...)
	for _, s := range d.Scopes {
		c.addScope(s.Key, s.Value)
	}
}

func (c *crash) addVersion(who program) {
	if c.versions == nil {
		c.versions = map[string]int{}
	}
	if who.version != "" && c.versions[who.version] == 0 && len(c.versions) < maxSpans {
		c.versions[who.version] = who.lines.version
	}
}

func (c *crash) survived() bool { return c.Recovered && !c.died }

func (c *crash) count() int { return max(1, slices.Max(c.counts[:])) }

func (c *crash) addScope(key, value string) {
	const maxScopes = 24
	if value != "" && fields.Scope(&c.Crash, key) == "" && len(c.Scopes) < maxScopes {
		c.Scopes = append(c.Scopes, diag.Scope{Key: key, Value: value})
	}
}

// distance is how many lines lie between a line and the crash's nearest occurrence.
func (c *crash) distance(line int) int {
	least := 1 << 30
	for _, s := range c.spans {
		least = min(least, max(0, s.first-line, line-s.last))
	}
	return least
}
