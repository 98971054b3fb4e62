package gotrace

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/traceline"
)

// Death reads the end of a dead process's own stderr. It returns the crash that
// the last trace shows, which is not scrubbed, and the goroutine that failed.
// With no trace the crash is nil.
//
// A signal from outside, such as SIGQUIT, gives diag.CauseKilled and no frames.
func Death(stderr []byte) (*diag.Crash, Goroutine) {
	text := string(stderr[Start(stderr):])
	var t Trace
	t.readHeading(text)
	if text == "" { // the file of debug.SetCrashOutput lacks the line "fatal error: …"
		text = string(stderr)
	}
	for _, g := range goroutines(text) {
		if !t.Add(g) {
			break
		}
	}
	wasRunning := t.Failed.ID != 0 && !t.Parked() && !t.Printed()
	if t.Opener == 0 && len(t.Remarks)+len(t.System) == 0 && !wasRunning {
		return nil, Goroutine{}
	}
	return t.Crash(), t.Failed
}

// Start returns the offset of the line that starts the last trace in stderr, or
// len(stderr). A program may print others before that, and live on. A message
// with no stack under it counts only if no trace has one.
func Start(stderr []byte) int {
	whole, latest := len(stderr), len(stderr)
	var previous string // the last line that was not blank
	for offset := 0; offset < len(stderr); {
		raw, _, _ := bytes.Cut(stderr[offset:], []byte("\n"))
		line := strings.TrimSuffix(string(raw), "\r")
		if _, isHeader := Header(line); isHeader {
			whole = latest
		} else if startsTrace(line) && (latest == len(stderr) || !goesOnAfter(previous)) {
			latest = offset
		}
		previous, offset = cmp.Or(line, previous), offset+len(raw)+1
	}
	if whole < len(stderr) {
		return whole
	}
	return latest
}

func startsTrace(line string) bool {
	ours := strings.HasPrefix(line, "fatal error: plugsafe: ") // the monitor's summary
	return !ours && (traceline.Starts([]byte(line)) || strings.HasPrefix(line, exceptionWords))
}

// goesOnAfter reports whether a trace goes on after a line, even if the next one
// could start another. The runtime's remarks stand before its fatal error. Under
// GOTRACEBACK=crash it sends SIGQUIT to each of its threads, after a rule.
func goesOnAfter(line string) bool {
	return strings.HasPrefix(line, "runtime: ") || strings.HasPrefix(line, "unexpected fault") || line == "-----"
}

// readHeading reads the lines that come before the first stack.
func (t *Trace) readHeading(text string) {
	var tokens []Token
	inMessage := false
	for text != "" {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		// Go indents the later lines of a message, and the panics that followed it.
		line = strings.TrimPrefix(strings.TrimSuffix(line, "\r"), "\t")
		var first Token
		tokens = Tokens(tokens[:0], line)
		if len(tokens) > 0 && tokens[0].Start == 0 {
			first = tokens[0]
		}
		switch {
		case first.Kind == System, first.Kind == Stack:
			t.Message = strings.TrimSpace(t.Message)
			return
		case first.Kind.Opens() && t.Opener == 0:
			t.Opener, t.Message = first.Kind, Unmarked(line[first.End:])
			inMessage = first.Kind == Panic
		case first.Kind.Opens():
			t.Later, inMessage = append(t.Later, Unmarked(line[first.End:])), false
		case first.Kind == Remark:
			t.Remarks, inMessage = append(t.Remarks, line), false
		case t.Opener == Signal:
			t.Sent = t.Sent || SaysSent(line)
		case inMessage && !strings.HasPrefix(line, `{"@`): // other goroutines go on logging
			t.Message += "\n" + Unmarked(line)
		}
	}
	t.Message, _, _ = strings.Cut(t.Message, "\n") // with no stack, nothing shows where it ends
}
