package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/logs"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
	"github.com/plugsafe/plugsafe/internal/diag/triage"
	"github.com/plugsafe/plugsafe/internal/report/store"
)

// This file reads what plugsafe itself prints.

var causes = [...]diag.Cause{
	diag.CausePanic, diag.CauseGoexit, diag.CauseFatalError, diag.CauseOutOfMemory, diag.CauseKilled, diag.CauseExit,
	diag.CauseHandshake, diag.CauseInvalidUTF8, diag.CauseMessageTooLarge, diag.CauseConnectionLost, diag.CauseCleanExit,
}

const shortFrameExpr = `(\S+\.\S+)\s+\(([^\s()]+):(\d+)\)`

var (
	logField    = compiled(`([\w.@-]+)=(?:\n\| ?([^\n]*)|("(?:[^"\\]|\\.)*"?)|(\S*))`)
	fact        = compiled(`\b([A-Z][A-Za-z]+):\**\s*` + "(?:`+ ?([^`\n]*?) ?`|([^`\n]*))")
	heading     = compiled("(?s)^.*(?:crashed|memory|killed|unexpectedly|start|UTF-8|size|responding)\\s*```+\n(.*?)\n```")
	blamed      = compiled(`This is a bug in\s+(the program|\S+)(?:\s+(\S+))?,\s*$`)
	headline    = compiled(`(?s)^.*provider\s+(crashed\s+while|got\s+stuck\s+while|did\s+not\s+start)\s+(\w+)(?: +(\w+_\w+))?(?:\s+with\s+(\S.*?),\s)?`)
	summary     = compiled(`(?s)^.* crashed \(([^\n]*)\)\s+This is`)
	errorLine   = compiled(`^crashed(?:\s+\((.*?)\))?:\s+(.*?),\s+at\s+` + shortFrameExpr)
	lastName    = compiled(`([\w.-]+)\s*$`)
	firstFrame  = compiled(`(?:^|\s)at\s+` + shortFrameExpr)
	nextFrame   = compiled(`^\s+` + shortFrameExpr)
	reportPath  = compiled(`Report: +(\S[^\n]{0,300}[0-9a-f]{12}\.json)`)
	crashID     = compiled(`Crash ID:\s+([0-9a-f]{32})`)
	fingerprint = compiled(`[Ff]ingerprint(?:\+|%20|:?\s+)([0-9a-f]{16})\b`)
)

func ownCrash(s spot, what string) *crash {
	c := &crash{own: true, grade: logs.Whole, spans: []span{{s.no(), s.no()}}}
	c.Line, c.Evidence = s.no(), []string{fmt.Sprintf("line %d: %s", s.no(), what)}
	return c
}

// addOwn adds a crash whose culprit and fingerprint were given, not derived.
func (p *parser) addOwn(c *crash, via channel, count int) {
	if !slices.Contains(causes[:], c.Cause) {
		return
	}
	culprit, given := c.Culprit, c.Fingerprint
	fields.Complete(&c.Crash)
	c.Culprit, c.Fingerprint = cmp.Or(culprit, c.Culprit), given
	if !triage.ValidFingerprint(given) {
		if c.Fingerprint = ""; !c.short {
			c.Fingerprint = triage.Fingerprint(c.Cause, c.Kind, c.Culprit)
		}
	}
	if !store.ValidID(c.ID) {
		c.ID = ""
	}
	if pluginIn(c.who.name).name != "" || fields.Scope(&c.Crash, fields.ScopeRPC) != "" {
		c.Role = rolePlugin
	}
	c.counts[via] = min(count, 1<<30)
	p.add(c)
}

// logLine reads the line that every guard logs.
func (p *parser) logLine(s spot) {
	lines := strings.Split(s.ahead(24, 8<<10), "\n")
	for i := 1; i < len(lines); i++ {
		if lines[i] == "" || hasLevel(s.lines[s.index+i].Text) || strings.Contains(lines[i], s.phrase) {
			lines = lines[:i]
		}
	}
	c, fields := ownCrash(s, s.phrase), map[string]string{}
	for _, m := range logField().FindAllStringSubmatch(strings.Join(lines, "\n"), -1) {
		value := m[2] + m[4]
		if m[3] != "" {
			value, _ = logtext.Quoted(strings.ReplaceAll(m[3], "\n", " "))
		}
		if key, ok := strings.CutPrefix(m[1], "scope."); ok {
			c.addScope(strings.Clone(key), strings.Clone(value))
		} else if _, seen := fields[m[1]]; !seen {
			fields[m[1]] = strings.Clone(value)
		}
	}
	c.ID, c.Cause, c.Kind, c.Message = fields["crash_id"], diag.Cause(fields["cause"]), fields["kind"], fields["error"]
	c.Culprit, c.Fingerprint, c.Report = fields["culprit"], fields["fingerprint"], fields["report"]
	c.who, c.Recovered = program{fields["program"], fields["version"]}, strings.Contains(s.phrase, "recovered")
	count, _ := strconv.Atoi(fields["count"])
	p.addOwn(c, viaLogLine, max(count, 1))
}

// markdownFacts reads Crash.Markdown, as its source or as a browser shows it.
// Its stack is read as a trace, and folded in later.
func (p *parser) markdownFacts(s spot) {
	value := s.ahead(2, 40)
	if !slices.ContainsFunc(causes[:], func(c diag.Cause) bool { return strings.Contains(value, string(c)) }) {
		return
	}
	text := s.ahead(40, 8<<10)
	if !strings.Contains(text, "Fingerprint:") {
		return
	}
	c, count := ownCrash(s, "a plugsafe report"), 1
	for i, m := range fact().FindAllStringSubmatch(text, -1) {
		value := strings.Clone(strings.TrimSpace(m[2] + m[3]))
		if m[1] == "Cause" && i > 0 {
			break
		}
		switch m[1] {
		case "Cause":
			c.Cause = diag.Cause(value)
		case "Kind":
			c.Kind = value
		case "Type":
			c.Type = value
		case "Culprit":
			c.Culprit = value
		case "Scope":
			key, value, _ := strings.Cut(value, "=")
			c.addScope(key, value)
		case "Build":
			c.who.name, c.who.version, _ = strings.Cut(value, " ")
		case "Count":
			count, _ = strconv.Atoi(value)
		case "Fingerprint":
			c.Fingerprint = value
		case "ID":
			c.ID = value
		}
	}
	behind := s.behind(16)
	if c.Message = heading.group(behind); c.Message == "" {
		lines := strings.FieldsFunc(behind[:max(0, strings.LastIndexByte(behind, '\n'))], func(r rune) bool { return r == '\n' })
		if n := len(lines); n > 1 && strings.Contains(lines[n-2], c.who.name) {
			c.Message = lines[n-1]
		}
	}
	p.addOwn(c, viaReport, max(count, 1))
}

// shortDetail reads Crash.Detail under a host's headline, or under Crash.Summary.
func (p *parser) shortDetail(s spot) {
	behind := s.behind(14)
	who, ok := blamed.find(behind)
	if !ok {
		return
	}
	_, text, _ := strings.Cut(s.ahead(50, 8<<10), ".")
	text, _, _ = strings.Cut(text, "This is a bug in")
	c, count := ownCrash(s, "plugsafe's error"), 1
	if who[1] != "the program" {
		c.who = program{who[1], who[2]}
	}
	if m, ok := headline.find(behind); ok {
		c.Recovered = true
		if strings.HasPrefix(m[1], "crashed") {
			c.addScope(fields.ScopeOperation, m[2])
			c.addScope(fields.ScopeResourceType, m[3])
			c.addScope(fields.ScopeVertex, m[4])
		} else {
			count = 0 // another call's crash stopped this one
		}
	} else {
		c.addScopes(summary.group(behind))
	}
	c.readExcerpt(text)
	c.Cause = causeOf(c.Message)
	p.addShort(c, count)
}

// readExcerpt takes the message and the frames of a short form.
func (c *crash) readExcerpt(text string) {
	c.ID, c.Fingerprint, c.Report = crashID.group(text), fingerprint.group(text), reportPath.group(text)
	excerpt, _, _ := strings.Cut(strings.TrimSpace(text), "\n\n")
	at := firstFrame().FindStringIndex(excerpt)
	if at == nil {
		c.Message, _, _ = strings.Cut(strings.Clone(excerpt), "\n")
		return
	}
	c.Message = strings.Clone(strings.TrimSpace(excerpt[:at[0]]))
	rest := excerpt[at[0]:]
	for m, ok := firstFrame.find(rest); ok; m, ok = nextFrame.find(rest) {
		c.addShortFrame(m[1:])
		rest = rest[len(m[0]):]
	}
}

func (c *crash) addShortFrame(m []string) {
	line, _ := strconv.Atoi(m[2])
	c.Frames = append(c.Frames, diag.Frame{Function: m[0], File: m[1], Line: line})
}

// shortError reads Crash.Error.
func (p *parser) shortError(s spot) {
	if m, ok := errorLine.find(oneLine(s.ahead(8, 2<<10))); ok {
		c := ownCrash(s, "plugsafe's error")
		if name := lastName.group(s.behind(2)); name != "program" {
			c.who.name = name
		}
		c.Message, c.Cause = m[2], causeOf(m[2])
		c.addScopes(m[1])
		c.addShortFrame(m[3:])
		p.addShort(c, 1)
	}
}

func (p *parser) addShort(c *crash, count int) {
	c.grade = logs.Headline
	if len(c.Frames) > 0 {
		c.Culprit = c.Frames[0].Function
		c.short = symbol.Package(c.Culprit) != "main"
	}
	p.addOwn(c, viaError, count)
}

func (c *crash) addScopes(list string) {
	for _, pair := range strings.Split(list, ", ") {
		key, value, _ := strings.Cut(pair, "=")
		c.addScope(key, value)
	}
}

// causeOf tells the cause of a crash that a short form calls a bug.
func causeOf(message string) diag.Cause {
	switch {
	case strings.HasPrefix(message, triage.GoexitMessage[:len("runtime.Goexit ended")]):
		return diag.CauseGoexit
	case triage.KindOf(diag.CauseFatalError, message) != "":
		return diag.CauseFatalError
	}
	return diag.CausePanic
}

// monitorSummary reads the monitor's account of a death. For a bug the rest is
// an ordinary Detail.
func (p *parser) monitorSummary(s spot) {
	_, text, _ := strings.Cut(s.ahead(40, 8<<10), "plugsafe:")
	first, rest, _ := strings.Cut(text, "\n")
	for _, cause := range causes[3:] {
		verb := (&diag.Crash{Cause: cause, Build: diag.Build{Name: "-"}}).Summary()[1:]
		if name, scopes, ok := strings.Cut(strings.Clone(first), verb); ok {
			c := ownCrash(s, "plugsafe's monitor")
			if c.Cause, c.who.name = cause, strings.TrimSpace(name); c.who.name == "the program" {
				c.who.name = ""
			}
			c.addScopes(strings.TrimSuffix(strings.TrimPrefix(scopes, " ("), ")"))
			c.readExcerpt(rest)
			if parts := strings.SplitN(strings.Clone(strings.TrimSpace(rest)), "\n\n", 3); len(c.Frames) == 0 {
				c.Evidence = append(c.Evidence, strings.Split(parts[0], "\n")[1:]...)
				// The monitor saw the memory evidence, so its advice is the better one.
				if cause == diag.CauseKilled && len(parts) == 3 && strings.HasSuffix(parts[1], ".") {
					c.Notes = strings.Split(parts[1], "\n")
				}
			}
			p.addShort(c, 1)
			return
		}
	}
}
