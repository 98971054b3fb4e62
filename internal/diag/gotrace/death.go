package gotrace

import (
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
	text := lastTrace(string(stderr))
	if text == "" {
		return nil, Goroutine{}
	}
	var t Trace
	t.readHeading(text)
	for _, g := range goroutines(text) {
		if !t.Add(g) {
			break
		}
	}
	return t.Crash(), t.Failed
}

// lastTrace returns stderr from the line that starts its last trace. A program
// may print others before that, and live on.
func lastTrace(stderr string) (trace string) {
	afterRemark, afterRule := false, false
	for rest := stderr; rest != ""; {
		line, next, _ := strings.Cut(rest, "\n")
		if traceline.Starts([]byte(line)) || strings.HasPrefix(line, exceptionWords) {
			// A remark stands before its fatal error. And under GOTRACEBACK=crash the
			// runtime sends SIGQUIT to each of its threads, with a rule between them.
			if !afterRemark && (!afterRule || trace == "") {
				trace = rest
			}
			afterRemark = strings.HasPrefix(line, "runtime: ") || strings.HasPrefix(line, "unexpected fault")
		} else if line == "" {
			afterRemark = false
		}
		if line != "" {
			afterRule = line == "-----"
		}
		rest = next
	}
	return trace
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
