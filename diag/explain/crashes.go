package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/logs"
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

// A crash is a finding in the making.
type crash struct {
	Finding
	grade  logs.Grade
	who    program
	counts [channels]int
	spans  []span // of its first occurrences
	// short is set when Culprit lacks its import path.
	short bool
	// own is set when plugsafe described it, and so knew more than a trace shows.
	own bool

	exits     int // the exits that it accounts for
	quoted    []quote
	seen      map[string]int // symptoms, by what they say
	resources []string
	calls     []string
	functions []string // of the configuration language, in which it panicked
	advice    string   // from its symptom
	lastWords string
	memory    bool // there is evidence of a kill for memory
}

const maxSpans = 64

// A banner is a host's announcement of a crash.
type banner struct {
	who  program
	role string
	line int
}

// A call is where a host said that one of its language's functions panicked.
type call struct {
	function string
	line     int
}

var (
	bannerPlugin = compiled(`^Stack\s*trace\s*from\s*the\s+(\S+)\s+plugin`)
	crashedName  = compiled(`The\s+(\S+)\s*$`)
	bannerHost   = compiled(`!!\s*([A-Z][A-Z0-9-]+)\s*$`)
)

func (p *parser) pluginBanner(s spot) {
	if name := bannerPlugin.group(s.ahead(3, 400)); name != "" {
		p.traces.Break()
		p.announced = banner{pluginAt(name), rolePlugin, s.no()}
	}
}

func (p *parser) hostBanner(s spot) {
	if name := bannerHost.group(s.before()); name != "" {
		p.traces.Break()
		p.announced = banner{program{name: strings.ToLower(name)}, roleHost, s.no()}
	}
}

func (p *parser) pluginCrashed(s spot) {
	if name := crashedName.group(s.behind(2)); name != "" {
		p.traces.Break()
		p.announced = banner{}
		p.symptoms.add(p, symptom{cause: diag.CauseConnectionLost, who: pluginAt(name), line: s.no(), traced: true,
			message: "The " + name + " plugin crashed!", quote: "Error: The " + name + " plugin crashed!"})
	}
}

// tflintCrashed names the program of the trace just before it.
func (p *parser) tflintCrashed(s spot) {
	p.traces.Break()
	for _, c := range p.crashes {
		if c.Role == "" && c.distance(s.no()) <= maxSkip {
			c.Role, c.who = roleHost, p.versioned(program{name: "tflint"})
		}
	}
}

func (p *parser) opened(t *logs.Trace) {
	if p.called.function != "" && t.First-p.called.line <= 2 {
		t.Label = p.called
	}
	if p.announced.role != "" && t.First-p.announced.line <= linesAfter {
		t.Label = p.announced
	}
	if p.announced.role == roleHost { // a plugin's lasts until its closing line
		p.announced = banner{}
	}
}

func (p *parser) closed(t *logs.Trace) {
	found, grade := t.Crash()
	if grade == logs.Nothing {
		return
	}
	c := &crash{Finding: Finding{Crash: *found, Line: t.First}, grade: grade, spans: []span{{t.First, t.Last}}}
	announced, _ := t.Label.(banner)
	prefix := t.Prefix + " " + t.StackPrefix
	logged := pluginIn(prefix)
	called, inFunction := t.Label.(call)
	if grade == logs.Words && !inFunction && announced.role == "" && logged.name == "" && !believable(c, t.Prefix) {
		return
	}
	via := viaStderr
	switch {
	case announced.role == rolePlugin && (logged.name == "" || !hasLevel(prefix)):
		via = viaBanner
	case hasLevel(prefix) || logged.name != "":
		via = viaHostLog
	}
	c.counts[via] = 1
	p.blame(c, announced, logged)
	if rpc := rpcInFrames(c.Frames); rpc != "" {
		c.Scopes = []diag.Scope{{Key: fields.ScopeRPC, Value: rpc}}
	}
	if inFunction {
		c.functions = []string{called.function}
		if c.Role == "" { // no plugin runs these
			c.Role, c.who = roleHost, program{name: cmp.Or(p.host.name, "the host")}
		}
	}
	where := fmt.Sprintf("lines %d-%d: the trace", t.First, t.Last)
	if t.First == t.Last {
		where = fmt.Sprintf("line %d: the trace", t.First)
	}
	c.Evidence = append([]string{where}, c.Evidence...)
	if t.Cut {
		p.warn(fmt.Sprintf("a stack has more than %d frames; the outer ones are only counted", logs.MaxFrames))
	}
	p.add(c)
}

// believable reports whether a message with no stack is the runtime's, and not
// prose or another tool's "fatal error".
func believable(c *crash, prefix string) bool {
	return c.Kind != "" || c.Cause == diag.CauseOutOfMemory && triage.Impersonal(c.Message) || strings.HasPrefix(c.Message, "runtime error: ") ||
		(c.Cause == diag.CausePanic && c.Message != "" && logtext.Writer(prefix) == "")
}

func hasLevel(prefix string) bool {
	return slices.ContainsFunc(strings.Fields(prefix), logtext.IsLevel)
}

// blame says whose trace it is. What a host says outranks the frames.
func (p *parser) blame(c *crash, announced banner, logged program) {
	inFrames, module := pluginInFrames(&c.Crash)
	c.Build.Module = module
	host, hostModule := hostInFrames(c.Frames)
	switch {
	case logged.name != "":
		c.Role, c.who = rolePlugin, logged.fill(inFrames)
	case announced.role == rolePlugin:
		c.Role, c.who = rolePlugin, announced.who.fill(inFrames)
	case announced.role == roleHost && !servesPlugin(c.Frames):
		c.Role, c.who, c.Build.Module = roleHost, announced.who, hostModule
	case inFrames.name != "" && (host == "" || servesPlugin(c.Frames)), servesPlugin(c.Frames):
		c.Role, c.who = rolePlugin, inFrames
	case host != "":
		c.Role, c.who, c.Build.Module = roleHost, program{name: host}, hostModule
	}
}

// add counts a crash in with its earlier occurrences, if there are any.
func (p *parser) add(c *crash) {
	c.who = p.versioned(c.who)
	for _, earlier := range p.crashes {
		if earlier.same(c) {
			for via, n := range c.counts {
				if channel(via) == viaLogLine { // each gives the total so far
					earlier.counts[via] = max(earlier.counts[via], n)
				} else {
					earlier.counts[via] = min(earlier.counts[via]+n, 1<<30)
				}
			}
			earlier.absorb(c)
			return
		}
	}
	if len(p.crashes) == maxFindings {
		p.tooMany()
		return
	}
	p.crashes = append(p.crashes, c)
}

func (p *parser) tooMany() {
	p.warn(fmt.Sprintf("there are more than %d distinct failures; the later ones are left out", maxFindings))
}

func (c *crash) same(d *crash) bool {
	switch {
	case c.Cause != d.Cause || c.Kind != d.Kind || c.short != d.short:
		return false
	case c.short:
		return c.Culprit == d.Culprit && c.who.matches(d.who)
	case c.Culprit == "":
		return d.Culprit == "" && c.who.matches(d.who) && (c.Kind != "" || c.Message == d.Message)
	}
	// Every program has a package main.
	return c.Fingerprint == d.Fingerprint && (c.who.matches(d.who) || !strings.HasPrefix(c.Culprit, "main."))
}

// absorb completes c with another view of the same bug.
func (c *crash) absorb(d *crash) {
	c.Line = min(c.Line, d.Line)
	c.spans = append(c.spans, d.spans[:min(len(d.spans), max(0, maxSpans-len(c.spans)))]...)
	if c.who.matches(d.who) {
		c.addVersions(append(d.Versions, d.who.version)...)
	}
	c.who, c.Role = c.who.fill(d.who), cmp.Or(c.Role, d.Role)
	if d.Culprit == c.Culprit && !d.short && (len(c.Frames) == 0 || (d.grade >= c.grade && len(d.Frames) > len(c.Frames))) {
		c.Frames, c.FramesOmitted, c.CreatedBy = d.Frames, d.FramesOmitted, d.CreatedBy
		c.Build.Module = cmp.Or(c.Build.Module, d.Build.Module)
	}
	if c.Cause == d.Cause && (c.Message == "" || (d.grade > c.grade && d.Message != "")) {
		c.Message = d.Message
	}
	c.grade = max(c.grade, d.grade)
	if d.own && !c.own {
		c.own, c.Recovered = true, d.Recovered
		if d.grade < logs.Whole {
			c.Evidence = append(c.Evidence, d.Evidence...)
		}
	}
	// Neither part of a stack nor our own short error shows that the process died.
	silent := !d.own && d.grade <= logs.Fragment || d.own && d.grade == logs.Headline
	c.Recovered = c.Recovered && (d.Recovered || silent) || d.Recovered && c.counts[viaStderr]+c.counts[viaHostLog]+c.counts[viaBanner] == 0
	c.ID, c.Report = cmp.Or(c.ID, d.ID), cmp.Or(c.Report, d.Report)
	for _, name := range d.functions {
		if !slices.Contains(c.functions, name) && len(c.functions) < maxQuotes {
			c.functions = append(c.functions, name)
		}
	}
	for _, s := range d.Scopes {
		c.addScope(s.Key, s.Value)
	}
}

func (c *crash) addVersions(versions ...string) {
	for _, v := range versions {
		if v != "" && !slices.Contains(c.Versions, v) && len(c.Versions) < maxSpans {
			c.Versions = append(c.Versions, v)
		}
	}
}

func (c *crash) addScope(key, value string) {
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
