// Package calllog keeps the last lines that a provider logged during one call, for
// the report of a crash.
//
// A provider writes its log lines to standard error even when TF_LOG is unset: it
// is the host that drops them. So a healthy call pays only for a copy of each
// line on its way out. Lines are read and scrubbed after a crash, if ever.
package calllog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
)

const (
	maxLines = 10
	// maxBytes is far more than a report shows of a line, so that a secret which
	// lies across the report's cut can still be told.
	maxBytes = 2048
)

// A Log holds the last lines of one call. The zero value is ready to use.
type Log struct {
	mu        sync.Mutex
	lines     [][]byte // as they were written; once it is full, the oldest is at count%maxLines
	count     int
	requestID string
}

func (l *Log) add(line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lines) < maxLines {
		l.lines = append(l.lines, nil)
	}
	slot := &l.lines[l.count%maxLines]
	*slot = append((*slot)[:0], line[:min(len(line), maxBytes)]...)
	l.count++
}

// RequestID returns the call's tf_req_id, or "" if no line has shown it.
func (l *Log) RequestID() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.requestID
}

// Lines returns the lines as plain text with no line breaks, oldest first. They are not scrubbed.
func (l *Log) Lines() (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := l.count - len(l.lines); i < l.count; i++ {
		line := l.lines[i%maxLines]
		text := withoutTime(strings.TrimSpace(string(line)))
		if strings.HasPrefix(text, `{"@`) {
			text = fromJSON(line)
		}
		lines = append(lines, strings.ReplaceAll(text, "\n", " "))
	}
	return lines
}

// withoutTime drops the date and time that package log and hclog put first.
func withoutTime(line string) string {
	for range 2 {
		word, rest, _ := strings.Cut(line, " ")
		if len(word) < len("15:04:05") || strings.Trim(word, "0123456789/:.+-TZ") != "" {
			break
		}
		line = rest
	}
	return line
}

// everyLineHas are the fields that say nothing which the report does not.
var everyLineHas = []string{
	"tf_req_id", "tf_rpc", "tf_provider_addr", "tf_mux_provider", "tf_resource_type", "tf_data_source_type", "tf_ephemeral_resource_type",
}

// fromJSON writes one of hclog's JSON lines as "[LEVEL] message key=value". It goes
// field by field, since a long line has lost its end.
func fromJSON(line []byte) string {
	// The quote closes a string that was cut.
	d := json.NewDecoder(io.MultiReader(bytes.NewReader(line), strings.NewReader(`"`)))
	d.UseNumber()
	var words []string
	_, err := d.Token() // the opening brace
	for err == nil && d.More() {
		token, _ := d.Token()
		key, _ := token.(string)
		var field any
		err = d.Decode(&field)
		switch {
		case err != nil:
		case key == "@level":
			words = append(words, "["+strings.ToUpper(fmt.Sprint(field))+"]")
		case key == "@message":
			words = append(words, strings.TrimSpace(fmt.Sprint(field)))
		case !strings.HasPrefix(key, "@") && !slices.Contains(everyLineHas, key):
			words = append(words, fmt.Sprintf("%s=%v", key, field))
		}
	}
	return strings.Join(words, " ")
}
