package logs

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/known"
	"github.com/plugsafe/plugsafe/internal/diag/printable"
	"github.com/plugsafe/plugsafe/internal/diag/scrub"
)

// A fact is a line of evidence about some lines of the text.
type fact struct {
	kind factKind
	span
	text string
	// These are the symptom's, in a quote.
	cause   diag.Cause
	message string
}

type factKind uint8

const (
	pointer factKind = iota // it only says what stands there
	quote
)

// unnamed is Build.Name when the text shows only a program's role.
var unnamed = map[string]string{RolePlugin: "a plugin", RoleHost: "the host"}

// finish completes a crash with what the whole text says, and scrubs it.
func (p *parser) finish(c *crash) Finding {
	if len(c.versions) == 0 {
		c.addVersion(p.onlyVersion(c.who))
	}
	c.Build.Name, c.Count, c.Recovered = cmp.Or(c.who.name, unnamed[c.who.role]), c.count(), c.survived()
	c.Signature = fields.Signature(&c.Crash)

	// Of several calls that failed together, the text does not show the guilty one.
	onlyFailedWithIt := c.failedInOtherCall()
	if len(c.calls) == 1 && !onlyFailedWithIt {
		c.addScope(fields.ScopeRPC, c.calls[0])
	}
	if len(c.resources) == 1 && !onlyFailedWithIt {
		c.addScope(fields.ScopeVertex, c.resources[0])
	}
	// A stack that shows neither side may be of any program, whichever host the text names.
	isStranger := c.who.role == "" && c.who.name == "" && c.Culprit != "" && !c.relayed && !c.own
	if c.who.role != RoleHost && !isStranger {
		c.addScope(fields.ScopeHost, strings.TrimSpace(p.host+" "+p.hostRelease()))
	}
	// A debug log holds secrets that we cannot know, and a live run's output goes to
	// a CI log. Only what log.Fatal meant for the user is quoted there.
	meantForUser := c.Message == fatalStatus && !routineWords().MatchString(c.lastWords)
	if c.extent != noTrace || (p.Live && !meantForUser) {
		c.lastWords = ""
	}
	c.Evidence = p.evidence(c)

	f := Finding{Crash: c.Crash, Role: c.who.role, Line: c.line}
	f.AddVersions(slices.Collect(maps.Keys(c.versions)))
	f.VersionLine = c.versions[f.Build.Version]
	if c.who.name != "" {
		f.ProgramLine = c.who.lines.name
	}
	if c.who.role != "" {
		f.RoleLine = c.who.lines.role
	}
	if len(f.Notes) == 0 {
		f.notes = p.notes(c)
		f.MarkKnown(f.Known)
	}
	f.scrub()
	return f
}

func (p *parser) hostRelease() string { return p.onlyVersion(program{name: p.host}).version }

// AddVersions adds to the versions in which the failure was seen. Build.Version
// is the newest.
func (f *Finding) AddVersions(versions []string) {
	all := slices.SortedFunc(slices.Values(slices.Concat(f.Versions, versions)), func(a, b string) int {
		order, _ := known.Compare(a, b)
		return cmp.Or(order, cmp.Compare(a, b))
	})
	f.Versions, f.Build.Version = slices.Compact(all), ""
	if len(all) > 0 {
		f.Build.Version = f.Versions[len(f.Versions)-1]
	}
}

var (
	logStamp     = compiled(`^[^="]{0,120}?\[(?:TRACE|DEBUG|INFO|WARN|ERROR)\] +`)
	routineWords = compiled(`\[(?:TRACE|DEBUG|INFO|WARN)\]|@module=`)
)

func withoutStamp(line string) string { return logStamp().ReplaceAllString(line, "") }

// evidence prints where the crash stands, what it says itself, and then its symptoms.
func (p *parser) evidence(c *crash) (lines []string) {
	slices.SortStableFunc(c.facts, func(a, b fact) int { return a.first - b.first })
	add := func(kind factKind) {
		for _, f := range c.facts {
			// The user of a live run has just seen the host's errors, again and again.
			echo := f.kind == pointer || (f.cause == diag.CauseConnectionLost && c.Cause != f.cause)
			switch text := oneLine(withoutStamp(f.text)); {
			case f.kind != kind, p.Live && echo:
			case p.Live:
				lines = append(lines, text)
			case f.first == f.last:
				lines = append(lines, fmt.Sprintf("line %d: %s", f.first, text))
			default:
				lines = append(lines, fmt.Sprintf("lines %d-%d: %s", f.first, f.last, text))
			}
		}
	}
	add(pointer)
	lines = append(lines, c.Evidence...)
	if c.lastWords != "" {
		lines = append(lines, "The plugin's last log line: "+c.lastWords)
	}
	add(quote)
	if len(c.resources) > 1 {
		lines = append(lines, "Calls that failed with it: "+strings.Join(c.resources, ", "))
	}
	return lines
}

// scrub covers every field: a pasted report may hold anything in any.
func (f *Finding) scrub() {
	const maxMessage, maxLine = 2048, 512
	s := scrub.New(nil)
	for i, scope := range f.Scopes {
		if scrub.SecretKey(scope.Key) {
			f.Scopes[i].Value = scrub.Redacted
		}
	}
	f.Log = nil // only the report on disk may hold log lines
	eachText(reflect.ValueOf(f), "", func(field, text string) string {
		switch field {
		case "Function", "Culprit", "Fingerprint", "Signature", "ID": // not free text: "oauth2.Token" is no secret
			return printable.Line(text, 2*maxLine)
		case "Message":
			return s.Scrub(text, maxMessage)
		case "Notes", "SDKs", "Link", "Workaround":
			return printable.Line(s.Scrub(text, maxMessage), maxMessage)
		}
		return printable.Line(s.Scrub(text, maxLine), maxLine)
	})
}

// eachText replaces each exported string in v, given the name of its field. So a
// field that diag.Crash gains later is covered too.
func eachText(v reflect.Value, field string, replace func(field, text string) string) {
	switch v.Kind() {
	case reflect.Pointer:
		eachText(v.Elem(), field, replace)
	case reflect.Slice:
		for i := range v.Len() {
			eachText(v.Index(i), field, replace)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			eachText(v.Field(i), v.Type().Field(i).Name, replace)
		}
	case reflect.String:
		if v.CanSet() {
			v.SetString(replace(field, v.String()))
		}
	}
}
