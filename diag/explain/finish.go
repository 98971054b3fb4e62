package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/known"
	"github.com/plugsafe/plugsafe/internal/diag/logs"
	"github.com/plugsafe/plugsafe/internal/diag/notes"
	"github.com/plugsafe/plugsafe/internal/diag/printable"
	"github.com/plugsafe/plugsafe/internal/diag/scrub"
)

const (
	maxMessage  = 2048
	maxEvidence = 300
	maxField    = 256
	maxScopes   = 24
)

// finish completes a crash with what the whole text says, and scrubs it.
func (p *parser) finish(c *crash) Finding {
	c.who = p.versioned(c.who)
	c.addVersions(c.who.version)
	slices.SortStableFunc(c.Versions, func(a, b string) int {
		order, _ := known.Compare(a, b)
		return order
	})
	c.Build.Name, c.Build.Version = c.who.name, ""
	if len(c.Versions) > 0 {
		c.Build.Version = c.Versions[len(c.Versions)-1]
	}
	if c.Build.Name == "" && c.Role == rolePlugin {
		c.Build.Name = unnamedPlugin
	}
	c.Count = max(1, slices.Max(c.counts[:]))

	if c.lastWords != "" && c.grade == logs.Nothing {
		c.Evidence = append(c.Evidence, notes.LastWords+c.lastWords)
	}
	slices.SortStableFunc(c.quoted, func(a, b quote) int { return a.line - b.line })
	for _, q := range c.quoted {
		c.Evidence = append(c.Evidence, fmt.Sprintf("line %d: %s", q.line, withoutStamp(q.text)))
	}
	// Of several calls that failed together, the text does not show the guilty one.
	if len(c.calls) == 1 {
		c.addScope(fields.ScopeRPC, c.calls[0])
	}
	if len(c.resources) == 1 {
		c.addScope(fields.ScopeVertex, c.resources[0])
	} else if len(c.resources) > 1 {
		c.Evidence = append(c.Evidence, "Calls that failed with it: "+strings.Join(c.resources, ", "))
	}
	if c.Role != roleHost {
		c.addScope(fields.ScopeHost, strings.TrimSpace(p.host.name+" "+p.host.version))
	}
	if at := p.symptoms.interrupted; c.Cause == diag.CauseConnectionLost && c.advice == "" && at > 0 && at < c.Line {
		c.advice = interruptAdvice
	}
	if len(c.Notes) == 0 {
		c.Notes = c.notes(p.host.name)
	}
	scrubFinding(&c.Finding)
	return c.Finding
}

// unnamedPlugin is Build.Name when the text shows only that a plugin failed.
const unnamedPlugin = "a plugin"

var logStamp = compiled(`^[^="]{0,120}?\[(?:TRACE|DEBUG|INFO|WARN|ERROR)\] `)

func withoutStamp(line string) string {
	return strings.ReplaceAll(logStamp().ReplaceAllString(line, ""), "\t", " ")
}

// scrubFinding covers every field: a pasted report may hold anything in any.
func scrubFinding(f *Finding) {
	var s scrub.Scrubber
	line := func(limit int, texts ...*string) {
		for _, text := range texts {
			*text = strings.ReplaceAll(s.Scrub(*text, limit), "\n", " ")
		}
	}
	// A function's name is not free text: "oauth2.Token" is no secret.
	frame := func(fr *diag.Frame) {
		fr.Function = printable.Line(fr.Function, 4*maxField)
		line(2*maxField, &fr.File)
	}
	f.Message, f.Culprit = s.Scrub(f.Message, maxMessage), printable.Line(f.Culprit, 4*maxField)
	b := &f.Build
	line(maxField, &f.Kind, &f.Type, &f.Advice, &b.Name, &b.Version, &b.Module, &b.Revision, &b.GoVersion, &b.OS, &b.Arch)
	line(2*maxField, &f.Report, &b.IssueURL)
	for i := range f.Frames {
		frame(&f.Frames[i])
	}
	if f.CreatedBy != nil {
		frame(f.CreatedBy)
	}
	for i := range f.Scopes {
		scope := &f.Scopes[i]
		if scrub.SecretKey(scope.Key) {
			scope.Value = scrub.Redacted
		}
		line(maxField, &scope.Key, &scope.Value)
	}
	for i := range f.Evidence {
		line(maxEvidence, &f.Evidence[i])
	}
	for i := range f.Notes {
		line(maxMessage, &f.Notes[i])
	}
	for i := range f.Versions {
		line(maxField, &f.Versions[i])
	}
	if k := f.Known; k != nil {
		line(maxMessage, &k.Link, &k.FixedIn, &k.Workaround)
	}
}

// debugLog says how to get a host's debug log, in which a plugin's stderr shows.
func (c *crash) debugLog(host string) string {
	switch name := cmp.Or(host, c.who.name); {
	case strings.HasPrefix(name, "tflint"), strings.Contains(strings.Join(c.Evidence, " "), "ruleset"):
		return "TFLINT_LOG=debug"
	case strings.HasPrefix(name, "packer"):
		return "PACKER_LOG=1"
	case strings.HasPrefix(name, "terraform"), name == "opentofu", len(c.resources) > 0, c.Message == "Plugin did not respond":
		return "TF_LOG=debug"
	}
	return "the host's debug log on"
}
