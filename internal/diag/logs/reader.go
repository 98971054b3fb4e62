package logs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
)

const (
	// MaxFrames is how many frames of a stack are kept. The runtime prints 100.
	MaxFrames = 256
	// maxOpen is how many writers' traces may be interleaved.
	maxOpen = 16
	// A trace is over once this many lines have added nothing to it. It may wait
	// longer when its prefix tells it from the other lines.
	maxGap, maxPrefixedGap = 60, 2000
	maxText                = 16 << 10
	maxRemarks             = 4
)

// A Reader puts tokens together into traces. Several writers' may be mixed.
type Reader struct {
	// Opened and Closed are told of each trace.
	Opened, Closed func(*Trace)

	open     []*Trace // the latest to be added to is last
	line     logtext.Line
	count    int
	prefix   string
	writer   string
	previous [2]string // the last lines that had words and no token
	current  *Trace    // the trace of this line's last token
	// inRace is set inside a report of the race detector's, whose stacks are no crash.
	inRace bool
}

// Line starts a line. Each of its tokens must then be given to Token, in order.
func (r *Reader) Line(line logtext.Line, tokens []gotrace.Token) {
	r.count += max(1, line.No-r.line.No)
	r.line, r.current = line, nil
	for len(r.open) > 0 && r.count-r.open[0].seen > maxPrefixedGap {
		r.close(r.open[0])
	}
	// A logger's own "client.go:1246:" is part of the prefix.
	first := slices.IndexFunc(tokens, func(t gotrace.Token) bool {
		return t.Kind != gotrace.Place || t.Sure || t == tokens[len(tokens)-1] && !strings.HasPrefix(line.Text[t.End:], ":")
	})
	if first < 0 {
		r.plain(line.Text)
		if len(tokens) == 0 {
			return
		}
		first = len(tokens) - 1
	}
	r.prefix = line.Text[:tokens[first].Start]
	r.prefix = r.prefix[max(0, len(r.prefix)-maxName):]
	r.writer = logtext.Writer(r.prefix)
}

// plain takes a line with no token: it may be part of a message.
func (r *Reader) plain(text string) {
	text, fields, _ := strings.Cut(text[:min(len(text), maxText)], "\t")
	r.inRace = strings.Contains(text, "WARNING: DATA RACE") || (r.inRace && !strings.Contains(text, "=========="))
	if said := cmp.Or(errorField(fields), text); said != "" {
		r.previous = [2]string{r.previous[1], said}
	}
	for _, t := range r.open {
		if t.phase != opening && !strings.Contains(text, "0x") {
			continue
		}
		rest, ours := logtext.TrimPrefix(text, t.Prefix)
		if !ours {
			rest = strings.TrimSpace(text[logtext.Payload(text, t.Prefix):])
		}
		switch {
		case t.phase != opening:
			t.wrapped = t.wrapped || strings.HasPrefix(strings.TrimLeft(rest, "{+"), "0x")
		case t.opener == gotrace.Signal && strings.Contains(text, "sigcode="):
			t.sent = strings.Contains(text+" ", "sigcode=0 ")
		case len(t.message) == 0 || len(t.message) > 40 || len(t.remarks) > 0 && t.opener == gotrace.Panic:
		case ours:
			t.message = append(t.message, rest)
		case len(t.message) <= 3 && r.count == t.seen+len(t.message): // perhaps wrapped after the prefix was added
			t.message = append(t.message, foreign+rest)
		}
	}
}

// foreign marks a line that belongs to a message only if that was wrapped.
const foreign = "\x00"

// Token takes a token of the current line. end is where the next one starts.
func (r *Reader) Token(tok gotrace.Token, end int) {
	if r.inRace = r.inRace && (tok.Kind == gotrace.Call || tok.Kind == gotrace.Place); r.inRace {
		return
	}
	if tok.Kind == gotrace.Stack {
		g, _ := gotrace.Header(r.line.Text[tok.Start:])
		tok.Text, tok.N = g.State, g.ID
	}
	t := r.find(tok)
	text := r.line.Text
	switch tok.Kind {
	case gotrace.Panic, gotrace.Fatal, gotrace.Signal:
		from := tok.End
		t = r.opener(t, tok, messageIn(text, tok.Start, from, end))
	case gotrace.Remark:
		if t == nil || t.phase != opening {
			t = r.start(t, tok)
		}
		if text[tok.Start] == '[' {
			end = tok.End
		}
		if len(t.remarks) < maxRemarks {
			t.remarks = append(t.remarks, messageIn(text, tok.Start, tok.Start, end))
		}
	case gotrace.System:
		if t == nil || t.phase != opening {
			t = r.start(t, tok)
		}
		t.phase = inSystem
		t.learnSuffix(text[tok.End:end], end == len(text))
	case gotrace.Stack:
		if t != nil && t != r.current && t.phase == opening && len(t.message) > 0 { // a wrapped paragraph
			t.message = append(t.message, foreign+strings.TrimSpace(r.prefix[logtext.Payload(r.prefix, t.Prefix):]))
		}
		t = r.goroutine(t, tok)
		t.learnSuffix(text[tok.End:end], end == len(text))
	case gotrace.Call:
		if t == nil || t.phase == inCreator {
			t = r.start(t, tok)
		}
		if t.StackPrefix == "" && len(t.frames) == 0 && r.current == nil {
			t.StackPrefix = strings.Clone(r.prefix)
		}
		t.call(tok)
	default:
		if t == nil || !t.detail(tok, r.count, strings.HasPrefix(text[tok.End:], ":")) {
			return
		}
		if tok.Kind == gotrace.Place && tok.Sure && !t.header && strings.HasSuffix(text[:tok.End], ")") { // tflint prints no header
			t.learnSuffix(text[tok.End:end], end == len(text))
		}
	}
	t.Last, t.seen, r.current = r.line.No, r.count, t
	if i := slices.Index(r.open, t); i < len(r.open)-1 {
		r.open = append(slices.Delete(r.open, i, i+1), t)
	}
	r.previous = [2]string{}
}

// find returns the trace that a token may belong to.
func (r *Reader) find(tok gotrace.Token) *Trace {
	if r.current != nil {
		return r.current
	}
	for _, t := range slices.Backward(r.open) {
		if t.writer == r.writer && (r.count-t.seen <= maxGap || t.writer != "") {
			// A wrapped line loses its prefix, and is not an earlier trace's for that.
			if last := r.open[len(r.open)-1]; t == last || t.writer != "" || t.phase < inCreator || last.phase >= inCreator {
				return t
			}
		}
	}
	if len(r.open) == 0 {
		return nil
	}
	t := r.open[len(r.open)-1]
	switch {
	case r.count-t.seen > maxGap:
		return nil
	case tok.Kind == gotrace.Panic && t.phase == opening && strings.Contains(strings.Join(t.message, ""), "[recovered"):
	case tok.Kind == gotrace.Panic || tok.Kind == gotrace.Fatal || tok.Kind == gotrace.Signal:
		return nil
	case tok.Kind == gotrace.Stack && t.phase > inSystem && tok.Text == "running":
		return nil
	}
	return t
}

// start opens a trace in place of old, which may be nil.
func (r *Reader) start(old *Trace, tok gotrace.Token) *Trace {
	if old != nil {
		r.close(old)
	}
	if len(r.open) == maxOpen {
		r.close(r.open[0])
	}
	t := &Trace{First: r.line.No, Prefix: strings.Clone(r.prefix), writer: r.writer}
	if tok.Kind == gotrace.Stack {
		t.lead = r.lead(tok)
	}
	r.open = append(r.open, t)
	r.Opened(t)
	return t
}

// lead returns the words before a stack that a program printed for itself.
func (r *Reader) lead(tok gotrace.Token) string {
	before := r.line.Text[max(0, tok.Start-maxName):tok.Start]
	if banner := strings.LastIndex(before, "!!!"); banner >= 0 { // the lines were joined
		return strings.Clone(strings.TrimSpace(before[banner+3:]))
	}
	for _, line := range slices.Backward(r.previous[:]) {
		if rest, _ := logtext.TrimPrefix(line, r.prefix); rest != "" {
			return strings.Clone(rest)
		}
	}
	return ""
}

func (r *Reader) close(t *Trace) {
	r.open = slices.DeleteFunc(r.open, func(other *Trace) bool { return other == t })
	r.Closed(t)
}

// Close ends every trace.
func (r *Reader) Close() {
	for len(r.open) > 0 {
		r.close(r.open[0])
	}
	r.current = nil
}

// Break ends the traces that have a stack: another crash has been announced.
func (r *Reader) Break() {
	for _, t := range slices.Clone(r.open) {
		if t.phase >= inCreator || t.writer == "" {
			r.close(t)
		}
	}
	r.current = nil
}

// Skipping reports whether the last token was in a goroutine of no interest.
func (r *Reader) Skipping() bool {
	return len(r.open) > 0 && !slices.ContainsFunc(r.open, func(t *Trace) bool { return t.phase < inCreator && r.count-t.seen < maxGap }) &&
		r.open[len(r.open)-1].phase == inOthers
}

// Skipped says that the lines up to no were more of the same goroutines.
func (r *Reader) Skipped(no int) {
	if r.line.No = no; len(r.open) > 0 {
		t := r.open[len(r.open)-1]
		t.Last, t.seen = no, r.count
	}
}

func (r *Reader) opener(t *Trace, tok gotrace.Token, message string) *Trace {
	switch {
	case t == nil || t.phase != opening || (t.opener != 0 && r.count-t.seen > 3+len(t.message)):
		t = r.start(t, tok)
	case t.opener == 0:
	case t == r.current && t.message[0] == "": // "panic: panic: …"
	case t == r.current && !strings.Contains(t.message[0], "[recovered") && t.opener == tok.Kind && tok.Kind == gotrace.Fatal:
		return t
	case t.opener == gotrace.Panic && !strings.Contains(strings.Join(t.message, " "), "[recovered") && slices.Contains(t.message[1:], ""):
		t = r.start(t, tok) // the first was a title, or prose
	default:
		if len(t.later) < maxRemarks && message != t.message[0] {
			t.later = append(t.later, message)
		}
		t.message = append(t.message, "")
		return t
	}
	t.opener, t.message = tok.Kind, []string{message}
	t.wrapped = strings.HasSuffix(r.line.Text[:tok.End], "implementation:") // part of a host's diagnostic
	return t
}

func (r *Reader) goroutine(t *Trace, tok gotrace.Token) *Trace {
	running := tok.Text == "running" || (tok.Text != "" && strings.HasPrefix("running", tok.Text))
	switch {
	case t == nil:
		t = r.start(nil, tok)
	case t.phase <= inSystem, t.phase == inStack && len(t.frames) == 0 && !t.parked:
	case t.waitsForCulprit():
		t.frames, t.creator = nil, nil
	case running:
		follower := r.count-t.seen <= 3 && (t.opener != gotrace.Panic || t.phase == inOthers || t.creator != nil)
		t = r.start(t, tok)
		t.follower = follower
	default:
		t.phase = inOthers
		return t
	}
	if tok.N == 0 { // the scheduler's own stack
		t.phase = inSystem
		return t
	}
	t.phase, t.header = inStack, true
	t.parked = !running && (tok.Text != "syscall" && !strings.HasPrefix(tok.Text, "syscall ") || !t.signalled())
	return t
}

const maxName = 1024
