package logs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
)

const (
	// maxOpen is how many writers' traces may be interleaved.
	maxOpen = 16
	// A trace is over once this many lines have added nothing to it. It may wait
	// longer when its prefix tells it from the other lines.
	maxGap, maxPrefixedGap = 60, 2000
	maxText, maxPrefix     = 16 << 10, 1024
	maxRemarks             = 4
)

// A reader sorts tokens into traces. Several plugins may die at once, so it
// keeps a trace open for each writer, and tells writers apart by their prefixes.
type reader struct {
	opened, closed func(*trace)
	// stray is told of a frame's place that belongs to no trace, and of its prefix.
	stray func(line int, prefix string)

	open []*trace // the latest to be added to is last
	// count is of the lines so far. One line of the input may hold many.
	count int
	// These are about the current line. current is the trace of its last token.
	line           logtext.Line
	prefix, writer string
	current        *trace
	// previous are the last lines that had words and no token.
	previous [2]string
	// toldRecovery is set if the last of those says that a panic was recovered.
	toldRecovery bool
	// inRace is set inside a report of the race detector's, whose stacks are no crash.
	inRace bool
}

// startLine starts a line. Each of its tokens must then be given to add, in order.
func (r *reader) startLine(line logtext.Line, tokens []gotrace.Token) {
	r.count += max(1, line.No-r.line.No)
	r.line, r.current = line, nil
	for len(r.open) > 0 && r.count-r.open[0].seen > maxPrefixedGap {
		r.close(r.open[0])
	}
	// A logger's own "client.go:1246:" is part of the prefix.
	first := slices.IndexFunc(tokens, func(t gotrace.Token) bool {
		endsLine := t == tokens[len(tokens)-1] && !strings.HasPrefix(line.Text[t.End:], ":")
		return t.Kind != gotrace.Place || t.Sure || endsLine
	})
	if first < 0 {
		r.plain(line)
		first = len(tokens) - 1
	}
	if first >= 0 {
		start := tokens[first].Start
		prefix := line.Text[max(0, start-maxPrefix):start]
		// The runtime prints a whole trace in a moment, so most of its lines have one prefix.
		if strings.TrimRight(prefix, " \t") != strings.TrimRight(r.prefix, " \t") {
			r.writer = logtext.Writer(prefix)
		}
		r.prefix = prefix
	}
}

// plain takes a line with no token, which may be part of a message.
func (r *reader) plain(line logtext.Line) {
	text := clip(line.Message(), maxText)
	r.inRace = strings.Contains(text, "WARNING: DATA RACE") || (r.inRace && !strings.Contains(text, "=========="))
	said := cmp.Or(errorField(clip(line.Text, maxText)), text)
	isBareKey := strings.HasSuffix(said, "=") && !strings.Contains(said, " ") // hclog puts a long value below its key
	if said != "" && !isBareKey {
		r.previous = [2]string{r.previous[1], said}
		r.toldRecovery = containsAny(text, "ecovered from a panic", "ecovered from panic")
	}
	for _, t := range r.open {
		if t.phase == inHeading || strings.Contains(text, "0x") {
			t.addText(text, r.count)
		}
	}
}

// add takes a token of the current line. end is where the next one starts.
func (r *reader) add(tok gotrace.Token, end int) {
	r.inRace = r.inRace && (tok.Kind == gotrace.Call || tok.Kind == gotrace.Place)
	inCutRemark := tok.Kind == gotrace.Signal && strings.HasSuffix(r.line.Text[:tok.Start], "[signal ")
	if r.inRace || inCutRemark {
		return
	}
	var header gotrace.Goroutine
	if tok.Kind == gotrace.Stack {
		header, _ = gotrace.Header(clip(r.line.Text[tok.Start:end], maxPrefix))
	}
	t := r.find(tok, header)
	if tok.Kind == gotrace.Remark || tok.Kind == gotrace.System {
		if t == nil || t.phase != inHeading {
			t = r.start(t)
		}
	}
	switch tok.Kind {
	case gotrace.Panic, gotrace.Fatal, gotrace.Signal:
		t = r.opener(t, tok, messageIn(r.line, tok.Start, tok.End, end))
	case gotrace.Remark:
		if r.line.Text[tok.Start] == '[' {
			end = tok.End
		}
		if len(t.Remarks) < maxRemarks {
			t.Remarks = append(t.Remarks, messageIn(r.line, tok.Start, tok.Start, end))
		}
	case gotrace.System:
		t.startStack(gotrace.Goroutine{})
	case gotrace.Stack:
		t = r.goroutine(t, tok, header)
	case gotrace.Call:
		if t == nil || t.phase == inCreator {
			t = r.start(t)
		}
		if t.stackPrefix == "" && r.current == nil && len(t.stack.Frames) == 0 {
			t.stackPrefix = strings.Clone(r.prefix)
		}
		t.addCall(tok, r.line.No)
	default:
		if tok.Sure && (t == nil || t.phase == inHeading) {
			r.stray(r.line.No, r.prefix)
		}
		if t == nil || !t.addDetail(tok, r.count, r.line.No, strings.HasPrefix(r.line.Text[tok.End:], ":")) {
			return
		}
	}
	if end == len(r.line.Text) {
		r.endLine(t, tok)
	}
	t.last, t.seen, r.current, r.previous = r.line.No, r.count, t, [2]string{}
	r.toldRecovery = false
	if i := slices.Index(r.open, t); i < len(r.open)-1 {
		r.open = append(slices.Delete(r.open, i, i+1), t)
	}
}

// endLine learns from a line's last token what a logger puts after a trace's lines.
func (r *reader) endLine(t *trace, tok gotrace.Token) {
	isNumbered := tok.Kind == gotrace.Place && tok.Sure && strings.HasSuffix(r.line.Text[:tok.End], ")")
	t.numbered = t.numbered || (isNumbered && strings.Contains(r.line.Text, "->"))
	// Nothing of the runtime's follows a header, or a place in tflint's form.
	if tok.Kind == gotrace.System || tok.Kind == gotrace.Stack || isNumbered {
		t.learnSuffix(r.line.Message()[min(tok.End, len(r.line.Message())):])
	}
	if t.fields == "" && tok.Sure { // with no header, only a frame shows the suffix
		t.fields = strings.Clone(clip(r.line.Text[tok.End:], maxPrefix))
	}
}

// find returns the trace that a token may belong to, or nil.
func (r *reader) find(tok gotrace.Token, header gotrace.Goroutine) *trace {
	if r.current != nil || len(r.open) == 0 {
		return r.current
	}
	latest := r.open[len(r.open)-1]
	for _, t := range slices.Backward(r.open) {
		// A wrapped line loses its prefix. It then belongs to the stack in progress,
		// and not to a finished one that had no prefix either.
		overtaken := t.phase >= inCreator && latest.phase < inCreator
		isLive := r.count-t.seen <= maxGap && !overtaken
		if t.writer == r.writer && (t.writer != "" || isLive) {
			return t
		}
	}
	// Another writer's line may go on with the latest trace, unless it starts one.
	repanics := tok.Kind == gotrace.Panic && latest.phase == inHeading && latest.repanicked()
	startsOne := (tok.Kind.Opens() && !repanics) || (header.State == "running" && latest.phase > inSystem)
	if startsOne || r.count-latest.seen > maxGap {
		return nil
	}
	return latest
}

// opener takes the words that start a failure's message.
func (r *reader) opener(t *trace, tok gotrace.Token, message string) *trace {
	sameLine := t == r.current
	// Under GOTRACEBACK=crash the runtime sends SIGQUIT to each of its threads, after a rule.
	afterRule := strings.HasPrefix(message, "SIGQUIT") && strings.Contains(r.previous[0]+r.previous[1], "-----")
	switch {
	case t != nil && afterRule:
		t.endStack()
		t.phase, t.threads = inOthers, true
		return t
	case t == nil, t.phase != inHeading, isHeading(t.prefix) && !isHeading(r.prefix), t.Opener != 0 && r.count-t.seen > 3+len(t.lines):
		t = r.start(t)
	case t.Opener == 0, sameLine && t.lines[0].text == "": // after a remark, or "panic: panic: …"
	case sameLine && t.Opener == gotrace.Fatal && tok.Kind == gotrace.Fatal: // two threads printed at once
		return t
	case t.Opener == gotrace.Panic && !t.repanicked() && slices.Contains(t.lines[1:], messageLine{}):
		t = r.start(t) // the first was a title, or prose
	default:
		if len(t.Later) < maxRemarks && message != t.lines[0].text {
			t.Later = append(t.Later, message)
		}
		t.lines = append(t.lines[:min(len(t.lines), maxMessageLines)], messageLine{})
		return t
	}
	t.Opener, t.Message, t.lines = tok.Kind, message, []messageLine{{text: message}}
	t.words = strings.Clone(r.line.Text[tok.Start:tok.End])
	t.wrapped = strings.HasSuffix(t.words, "implementation:") // part of a host's diagnostic
	return t
}

// goroutine takes a goroutine's header.
func (r *reader) goroutine(t *trace, tok gotrace.Token, g gotrace.Goroutine) *trace {
	if t != nil && t != r.current && t.phase == inHeading && t.Opener != 0 { // a wrapped paragraph may end here
		t.lines = append(t.lines, messageLine{strings.TrimSpace(r.prefix[logtext.Payload(r.prefix, t.prefix):]), true})
	}
	running := strings.HasPrefix("running", g.State) // the header may be cut short
	switch {
	case t == nil:
		t = r.start(nil)
		t.lead = r.lead(tok)
	case t.phase == inHeading, t.phase == inStack && len(t.stack.Frames) == 0 && t.stack.State == "running":
	case t.endStack():
	case running && !t.threads:
		// Two goroutines may run when a third fails. But nothing follows the stack of
		// a panic, unless GOTRACEBACK asks for all of them.
		mayListMore := t.Opener != gotrace.Panic || t.bystanders > 0 || t.Failed.CreatedBy != nil
		follower := mayListMore && r.count-t.seen <= 3
		t = r.start(t)
		t.lead, t.follower = r.lead(tok), follower
	default:
		t.bystanders++
		return t
	}
	t.startStack(g)
	return t
}

// lead returns the words before a stack that a program printed for itself.
func (r *reader) lead(tok gotrace.Token) string {
	before := r.line.Text[max(0, tok.Start-maxPrefix):tok.Start]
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

// start opens a trace in place of old, which may be nil.
func (r *reader) start(old *trace) *trace {
	if old != nil {
		r.close(old)
	}
	if len(r.open) == maxOpen {
		r.close(r.open[0])
	}
	t := &trace{first: r.line.No, prefix: strings.Clone(r.prefix), writer: r.writer, toldRecovery: r.toldRecovery}
	t.fields = strings.Clone(clip(r.line.Text[len(r.line.Message()):], maxPrefix))
	r.open = append(r.open, t)
	r.opened(t)
	return t
}

func (r *reader) close(t *trace) {
	r.open = slices.DeleteFunc(r.open, func(other *trace) bool { return other == t })
	t.endStack()
	r.closed(t)
}

// interrupt ends the traces that a banner shows to be over. One with a prefix may
// still be in progress in a log that goes to the same screen.
func (r *reader) interrupt() {
	for _, t := range slices.Clone(r.open) {
		if t.phase >= inCreator || t.writer == "" {
			r.close(t)
		}
	}
	r.current = nil
}

// amongBystanders reports whether every trace in progress is past its failed goroutine.
func (r *reader) amongBystanders() bool {
	inProgress := func(t *trace) bool { return t.phase < inCreator && r.count-t.seen < maxGap }
	return len(r.open) > 0 && r.open[len(r.open)-1].phase == inOthers && !slices.ContainsFunc(r.open, inProgress)
}

// skipTo says that the lines up to no were more of the same bystanders.
func (r *reader) skipTo(no int) {
	if len(r.open) > 0 {
		t := r.open[len(r.open)-1]
		r.line.No, t.last, t.seen = no, no, r.count
	}
}
