package logs

import (
	"hash/maphash"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/internal/diag/hang"
)

const (
	// maxFrames is how many frames of a stack are kept. The runtime prints 100.
	maxFrames = 256
	// maxGoroutines is how many of a SIGQUIT's dump are.
	maxGoroutines = 20_000
)

// A phase is the part of a trace that is being read.
type phase uint8

const (
	inHeading phase = iota // before any stack
	inSystem               // in the runtime's own stack
	inStack                // in the stack that failed, or may have
	inCreator              // in its "created by"
	inOthers               // past it
)

// A trace is a gotrace.Trace that is being gathered from a log.
type trace struct {
	gotrace.Trace
	// first and last are the numbers of its lines.
	first, last int
	// prefix stands before it on its first line, and stackPrefix on that of its
	// first call. An old Terraform logs the one bare, and not the other.
	prefix, stackPrefix string
	// fields are what a logger put after its lines.
	fields, writer string
	banner         banner

	// These make up its message; see message.go.
	words        string // its opener's
	lines        []messageLine
	lead, suffix string
	wrapped      bool

	seen  int // the reader's count at its last token
	phase phase
	// stack is the goroutine that is being read. Each of its frames has a mark.
	stack gotrace.Goroutine
	marks []mark
	// sites are the frames of the failed stack, and its creator.
	sites []site
	// dump has every goroutine, if SIGQUIT asked for them.
	dump hang.Dump
	// located counts the halves of a place in the failed stack: file and offset.
	located    int
	bystanders int
	// follower is set if it may be one more goroutine of the trace before it.
	follower bool
	// toldRecovery is set if the line above it says that a panic was recovered.
	toldRecovery bool
	// threads is set once the runtime has gone on to dump its other threads.
	threads bool
	// numbered is set if its frames are in the form that only tflint prints.
	numbered bool
	cut      bool // it had more than maxFrames
}

// A mark says how sure a frame is. Prose and log prefixes name functions and files
// too, but with no arguments and no offset.
type mark struct {
	hasArgs, hasOffset  bool
	placedAt            int // the reader's count at the line that gave its place
	callLine, placeLine int
}

// A site is a frame, and where it stands in the text.
type site struct {
	diag.Frame
	mark
}

// noHeader is the ID of a goroutine whose header is lost.
const noHeader = -1

func (t *trace) startStack(g gotrace.Goroutine) {
	g.State = strings.Clone(g.State)
	t.phase, t.stack, t.marks = inStack, g, t.marks[:0]
	if g.ID == 0 {
		t.phase = inSystem
	}
}

// endStack ends the goroutine that is being read, if one is. It reports whether
// the one that failed may be still to come.
func (t *trace) endStack() (more bool) {
	if t.phase == inHeading || t.phase == inOthers {
		return false
	}
	if upsideDown(t.stack.Frames) {
		t.turnOver()
	}
	g := t.stack
	g.Frames, t.sites, t.located = g.Frames[:0], t.sites[:0], 0
	for i, f := range t.stack.Frames {
		if m := t.marks[i]; m.hasOffset {
			t.located += 2
		} else if !m.hasArgs && !strings.Contains(f.File, "/") && mayBeProse(f.Function) {
			continue
		} else if f.File != "" {
			t.located++
		}
		g.Frames, t.sites = append(g.Frames, f), append(t.sites, site{f, t.marks[i]})
	}
	if g.CreatedBy != nil && g.CreatedBy.Function == "" {
		g.CreatedBy = nil
	} else if g.CreatedBy != nil {
		t.sites = append(t.sites, site{*g.CreatedBy, t.marks[len(t.marks)-1]})
	}
	t.phase = inOthers
	if t.Quit() {
		t.dump = append(t.dump, g)
		return len(t.dump) < maxGoroutines
	}
	return t.Add(g)
}

// mayBeProse reports whether a sentence would name a function so, as in "d.Get()".
func mayBeProse(function string) bool {
	return !strings.Contains(function, "/") && !strings.HasPrefix(function, "main.")
}

func (t *trace) addCall(tok gotrace.Token, line int) {
	if t.phase == inHeading && (t.Opener == 0 || tok.Sure || !mayBeProse(tok.Text)) {
		t.startStack(gotrace.Goroutine{ID: noHeader})
	}
	frames := t.stack.Frames
	switch {
	case t.phase != inStack && t.phase != inSystem:
	case len(frames) > 0 && frames[len(frames)-1] == diag.Frame{Function: tok.Text}: // the line is there twice
	case len(frames) == maxFrames:
		t.stack.Omitted, t.cut = t.stack.Omitted+1, true
	default:
		t.stack.Frames = append(frames, diag.Frame{Function: tok.Text})
		t.marks = append(t.marks, mark{hasArgs: tok.Sure, callLine: line})
	}
}

// addDetail takes a place, a creator or an elision, and reports whether it fits.
// colon is set if one follows the token, as it does a logger's own place.
func (t *trace) addDetail(tok gotrace.Token, count, line int, colon bool) bool {
	switch {
	case t.phase == inHeading:
		return false
	case t.phase == inOthers, len(t.marks) == 0 && tok.Kind == gotrace.Place:
		return tok.Sure || tok.Kind != gotrace.Place
	case tok.Kind == gotrace.Elided:
		t.stack.Omitted = min(t.stack.Omitted+tok.N, 1<<30)
	case tok.Kind == gotrace.Creator && t.stack.CreatedBy == nil:
		t.phase, t.stack.CreatedBy = inCreator, &diag.Frame{Function: tok.Text}
		t.marks = append(t.marks, mark{callLine: line})
		t.stack.Parent = tok.N
	case tok.Kind == gotrace.Place:
		f, m := t.stack.CreatedBy, &t.marks[len(t.marks)-1]
		if f == nil {
			f = &t.stack.Frames[len(t.stack.Frames)-1]
		}
		// Of two places with no offset on one line, the first is the logger's.
		placedEarlier := m.placedAt != 0 && m.placedAt != count
		isLoggers := !tok.Sure && (placedEarlier || (colon && m.hasArgs))
		if m.hasOffset || isLoggers {
			return tok.Sure
		}
		f.File, f.Line, m.hasOffset, m.placedAt, m.placeLine = tok.Text, tok.N, tok.Sure, count, line
	}
	return true
}

// An extent says how much of a failure a text shows.
type extent uint8

// The extents, from the least to the most.
const (
	noTrace     extent = iota // symptoms alone, or a stack that was printed for another reason
	onlyOthers                // goroutines of a dump whose start is lost
	onlyWords                 // a message with no stack, which may be prose
	lowerFrames               // frames whose start is lost
	onlyHeading               // surely a failure's message, but no stack to blame
	onlyStack                 // a whole stack with no message
	wholeTrace
)

// isHeading reports whether a line starts as a report's title does in Markdown.
func isHeading(line string) bool { return strings.HasPrefix(line, "# ") }

func (t *trace) hasHeader() bool { return t.Failed.ID > 0 }

// crash returns the failure that the trace shows, and how much of it.
func (t *trace) crash() (*diag.Crash, extent) {
	if len(t.dump) > 0 {
		c := t.dump.Crash()
		t.sites = t.sites[:0] // any goroutine may show whose dump it is
		seen := map[diag.Frame]bool{}
		for _, g := range t.dump {
			for _, f := range g.Frames {
				if !seen[f] {
					seen[f] = true
					t.sites = append(t.sites, site{f, mark{callLine: t.first, placeLine: t.first}})
				}
			}
		}
		return c, wholeTrace
	}
	t.Message = t.message()
	for i, message := range t.Later {
		t.Later[i] = t.tidy(message)
	}
	c := t.Crash()
	if t.mayBeBystander() || t.endsInHandler() || t.failedAtStart() { // the fingerprint is frozen, so it stays
		c.Culprit, c.Frames, c.CreatedBy, c.Signature = "", c.Frames[:0], nil, c.Fingerprint
	}
	shown := t.extent(c)
	if len(c.Frames) == 0 || c.Culprit == "" && shown != lowerFrames {
		shown = min(shown, onlyHeading)
	}
	return c, shown
}

func (t *trace) extent(c *diag.Crash) extent {
	hasFrames, opened := len(t.Failed.Frames) > 0, t.Opener != 0
	switch {
	case opened && hasFrames && (t.hasHeader() || t.located > 0):
		return wholeTrace
	case len(t.Remarks) > 0 && (opened || !hasFrames), opened && !hasFrames && t.phase != inHeading:
		return onlyHeading
	case opened:
		return onlyWords
	case len(t.System) > 0 && c.Cause != diag.CausePanic:
		return onlyStack
	case t.Parked():
		return onlyOthers
	case t.endsInHandler() && (t.banner.line > 0 || t.survived()):
		return onlyHeading
	case t.endsInHandler(), t.follower && !t.Printed(), t.located < 2:
		return noTrace
	case c.Message != "":
		return wholeTrace
	case t.hasHeader() || t.Site() > 0:
		return onlyStack
	case t.mayBeBystander(), t.onlyRuntime() && c.Cause == diag.CausePanic && c.Kind == "":
		return onlyOthers
	}
	return lowerFrames
}

// hash covers all that the trace's crash is made from, but for its lines' numbers.
func (t *trace) hash(seed maphash.Seed) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	add := func(texts ...string) {
		for _, text := range texts {
			h.WriteString(text)
			h.WriteByte(0)
		}
	}
	logged := pluginIn(t.prefix + " " + t.stackPrefix)
	add(t.words, t.Message, t.lead, t.writer, logged.name, logged.version, t.fields, t.banner.who.name, t.banner.who.version, t.banner.function, t.Failed.State)
	for _, f := range t.sites {
		add(f.Function, f.File)
	}
	for _, f := range t.System {
		add(f.Function)
	}
	return h.Sum64()
}
