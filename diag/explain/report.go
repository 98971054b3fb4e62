package explain

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/logs"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
	"github.com/plugsafe/plugsafe/internal/report/store"
)

const formatKey = `"format":`

var reportStart = compiled(`^"format":\s*\d+,[^"]{0,200}"count":\s*\d+,[^"]{0,200}"first_seen"`)

// inReport reports whether a batch may end in the middle of a stored report.
func inReport(lines []logtext.Line) bool {
	return slices.ContainsFunc(lines[max(0, len(lines)-linesAfter):], func(l logtext.Line) bool {
		return strings.Contains(l.Text, `"function": "`) || strings.Contains(l.Text, formatKey)
	})
}

// takeReports reads the stored reports among the lines, and blanks their lines.
func (p *parser) takeReports(lines []logtext.Line) {
	for i := 0; i < len(lines); i++ {
		at := strings.Index(lines[i].Text, formatKey)
		if at < 0 {
			continue
		}
		head := lines[i].Text[at:min(len(lines[i].Text), at+maxQuote)]
		for _, l := range lines[i+1 : min(len(lines), i+3)] {
			head += l.Text[:min(len(l.Text), maxQuote)]
		}
		if !strings.Contains(head, `"first_seen"`) || !reportStart().MatchString(head) {
			continue
		}
		n, report, err := decodeReport(lines[i:], at)
		no := lines[i].No
		if i > 0 && strings.HasSuffix(strings.TrimSpace(lines[i-1].Text), "{") {
			no--
		}
		if err != nil {
			if p.damaged == nil {
				p.damaged = fmt.Errorf("line %d: %w", no, err)
			}
			return
		}
		c := &crash{Finding: Finding{Crash: *report.Crash, Line: no}, own: true, grade: logs.Whole, spans: []span{{no, lines[i+n-1].No}}}
		c.who = program{c.Build.Name, c.Build.Version}
		c.Frames = c.Frames[:min(len(c.Frames), logs.MaxFrames)]
		p.addOwn(c, viaReport, max(report.Count, 1))
		for ; n > 0; i, n = i+1, n-1 {
			lines[i].Text = ""
		}
		i--
	}
}

// decodeReport reads the report whose first key is at a column of the first
// line. n is how many lines it takes up.
func decodeReport(lines []logtext.Line, column int) (n int, r *store.Report, err error) {
	in := &reportText{lines: lines[1:], prefix: lines[0].Text[:column], rest: "{" + lines[0].Text[column:]}
	var data json.RawMessage
	if err := json.NewDecoder(in).Decode(&data); err != nil {
		return 0, nil, fmt.Errorf("damaged report: %w", err)
	}
	r, err = store.Decode(data)
	return len(lines) - len(in.lines), r, err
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
