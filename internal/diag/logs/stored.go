package logs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
)

const (
	formatKey = `"format":`
	// storedFormat is the newest format of package store's reports.
	storedFormat = 1
)

var reportStart = compiled(`^{"format":\s*\d+,[^"]{0,200}"count":\s*\d+,[^"]{0,200}"first_seen"`)

// takeReports reads the stored reports among the lines, and blanks their lines.
func (p *parser) takeReports(lines []logtext.Line) {
	for i, l := range lines {
		prefix, rest, _ := strings.Cut(l.Text, formatKey)
		if rest == "" || !reportStart().MatchString(unquoted(rest, prefix, lines[i+1:min(len(lines), i+3)])) {
			continue
		}
		if i > 0 && strings.HasSuffix(strings.TrimSpace(lines[i-1].Text), "{") {
			l.No--
		}
		var r struct {
			Format, Count int
			Crash         *diag.Crash
		}
		text := unquoted(rest, prefix, lines[i+1:])
		decoder := json.NewDecoder(strings.NewReader(text))
		switch err := decoder.Decode(&r); {
		case r.Format > storedFormat: // it may give other fields other types
			p.damaged = fmt.Errorf("line %d: report in format %d: written by a newer plugsafe", l.No, r.Format)
			return
		case err != nil || r.Crash == nil:
			p.damaged = fmt.Errorf("line %d: damaged report: %w", l.No, cmp.Or(err, errors.New("it lacks a crash")))
			return
		}
		c := ownCrash(l.No, "a plugsafe report", wholeTrace)
		c.Crash, c.who, c.died = *r.Crash, program{name: r.Crash.Build.Name, version: r.Crash.Build.Version}, !r.Crash.Recovered
		c.Frames, c.facts = c.Frames[:min(len(c.Frames), maxFrames)], nil
		p.addOwn(c, viaReport, max(r.Count, 1))
		for j := range 1 + strings.Count(text[:decoder.InputOffset()], "\n") {
			lines[i+j].Text = ""
		}
	}
}

// unquoted returns a report's JSON, given what follows its first key, and without
// the prefix that quotes its lines.
func unquoted(rest, prefix string, more []logtext.Line) string {
	parts := []string{"{" + formatKey + rest}
	for _, l := range more {
		if strings.Contains(l.Text, formatKey) { // the next report
			break
		}
		text, _ := logtext.TrimPrefix(l.Text, prefix)
		parts = append(parts, text)
	}
	return strings.Join(parts, "\n")
}
