package logs

import (
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
)

type phase uint8

const (
	opening  phase = iota // before any stack
	inSystem              // in the runtime's own stack
	inStack               // in the stack that failed, or may have
	inCreator
	inOthers // in the goroutines that are only bystanders
)

type frame struct {
	diag.Frame
	sure, placed bool
	placedAt     int // the line that gave a place with no offset
}

// A Trace is what the runtime printed for one failure.
type Trace struct {
	// First and Last are the numbers of its lines.
	First, Last int
	// Prefix is what stands before it on its first line, and StackPrefix on that
	// of its first call. An old Terraform logs the one bare, and not the other.
	Prefix, StackPrefix string
	// Label is the caller's own.
	Label any
	// Cut is set when there were more than MaxFrames.
	Cut bool

	opener  gotrace.Kind
	message []string // the first line, and those that may belong to it
	lead    string   // what precedes a trace that has no opener
	suffix  string
	// firstKey starts the JSON that a logger put after each line, if one did.
	firstKey string
	remarks  []string
	later    []string // panics in deferred calls
	sent     bool     // its signal came from another process
	wrapped  bool     // it was wrapped between words

	writer   string
	seen     int // the Reader's count at its last token
	phase    phase
	header   bool // its stack's goroutine is known
	parked   bool // and was not running
	follower bool // it may be one more goroutine of the trace before it
	system   []string
	frames   []frame
	omitted  int
	creator  *frame
}

// waitsForCulprit reports whether this is a deadlock, in which no goroutine so
// far has run the program's own code.
func (t *Trace) waitsForCulprit() bool {
	return t.deadlock() && t.phase != inOthers &&
		!slices.ContainsFunc(t.frames, func(f frame) bool { return symbol.Blamable(f.Function) })
}

func (t *Trace) call(tok gotrace.Token) {
	switch t.phase {
	case inSystem:
		if len(t.system) < MaxFrames {
			t.system = append(t.system, strings.Clone(tok.Text))
		}
	case opening, inStack:
		if t.phase == opening && t.opener != 0 && !tok.Sure && !strings.Contains(tok.Text, "/") && !strings.HasPrefix(tok.Text, "main.") {
			return // "x.Close()" in the message
		}
		t.phase = inStack
		if n := len(t.frames); n > 0 && t.frames[n-1].File == "" && t.frames[n-1].Function == tok.Text {
			return // the line is there twice
		}
		if len(t.frames) == MaxFrames {
			t.omitted, t.Cut = t.omitted+1, true
			return
		}
		t.frames = append(t.frames, frame{Frame: diag.Frame{Function: strings.Clone(tok.Text)}, sure: tok.Sure})
	}
}

// detail takes a place, a creator or an elision, and reports whether it fits.
func (t *Trace) detail(tok gotrace.Token, count int, colon bool) bool {
	if t.phase != inStack && t.phase != inCreator {
		return t.phase != opening && (tok.Sure || tok.Kind != gotrace.Place)
	}
	switch tok.Kind {
	case gotrace.Elided:
		t.omitted += min(tok.N, 1<<30)
	case gotrace.Creator:
		if t.creator == nil {
			t.phase, t.creator = inCreator, &frame{Frame: diag.Frame{Function: strings.Clone(tok.Text)}}
		}
	default:
		f := t.creator
		if f == nil && len(t.frames) > 0 {
			f = &t.frames[len(t.frames)-1]
		}
		if f == nil || f.placed || (!tok.Sure && f.placedAt != 0 && f.placedAt != count) || (!tok.Sure && colon && f.sure) {
			return tok.Sure
		}
		f.File, f.Line, f.placed, f.placedAt = strings.Clone(tok.Text), tok.N, tok.Sure, count
	}
	return true
}
