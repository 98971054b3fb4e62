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

var reportStart = compiled(`^"format":\s*(\d+),[^"]{0,200}"count":\s*\d+,[^"]{0,200}"first_seen"`)

// takeReports reads the stored reports among the lines, and blanks their lines.
func (p *parser) takeReports(lines []logtext.Line) {
	for i, l := range lines {
		at := strings.Index(l.Text, formatKey)
		if at < 0 {
			continue
		}
		head := clip(l.Text[at:], maxQuote)
		for _, next := range lines[i+1 : min(len(lines), i+3)] {
			head += clip(next.Text, maxQuote)
		}
		if !reportStart().MatchString(head) {
			continue
		}
		if i > 0 && strings.HasSuffix(strings.TrimSpace(lines[i-1].Text), "{") {
			l.No--
		}
		in := &reportText{lines: lines[i+1:], prefix: l.Text[:at], rest: "{" + l.Text[at:]}
		stored, err := decodeReport(in)
		if err != nil {
			p.damaged = cmp.Or(p.damaged, fmt.Errorf("line %d: %w", l.No, err))
			return
		}
		c := ownCrash(l.No, "a plugsafe report", wholeTrace)
		c.Crash, c.who, c.died = *stored, program{name: stored.Build.Name, version: stored.Build.Version}, !stored.Recovered
		c.Frames, c.facts = c.Frames[:min(len(c.Frames), maxFrames)], nil
		p.addOwn(c, viaReport, max(stored.Count, 1))
		for j := i; j < len(lines)-len(in.lines); j++ {
			lines[j].Text = ""
		}
	}
}

// decodeReport returns the crash in a report, with the report's count.
func decodeReport(in *reportText) (*diag.Crash, error) {
	var r struct {
		Format, Count int
		Crash         *diag.Crash
	}
	switch err := json.NewDecoder(in).Decode(&r); {
	case r.Format > storedFormat: // it may give other fields other types
		return nil, fmt.Errorf("report in format %d: written by a newer plugsafe", r.Format)
	case err != nil:
		return nil, fmt.Errorf("damaged report: %w", err)
	case r.Crash == nil:
		return nil, errors.New("damaged report: it lacks a crash")
	}
	r.Crash.Count = r.Count
	return r.Crash, nil
}

// reportText gives out one line at a time, without the prefix that quotes it.
type reportText struct {
	lines        []logtext.Line
	prefix, rest string
}

func (t *reportText) Read(p []byte) (int, error) {
	for t.rest == "" {
		if len(t.lines) == 0 {
			return 0, errors.New("it is cut short")
		}
		t.rest, _ = logtext.TrimPrefix(t.lines[0].Text, t.prefix)
		t.lines = t.lines[1:]
	}
	n := copy(p, t.rest)
	t.rest = t.rest[n:]
	return n, nil
}
