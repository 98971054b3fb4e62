package logs

import (
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
	"github.com/plugsafe/plugsafe/internal/diag/triage"
)

// A Grade says how much of a failure a trace shows.
type Grade uint8

// The grades, from the least to the most.
const (
	Nothing    Grade = iota // a stack that was printed for another reason
	Bystanders              // goroutines of a dump whose start is lost
	Words                   // a message with no stack, which may be prose
	Fragment                // frames whose start is lost
	Headline                // the runtime's message, but no stack to blame
	Unworded                // a whole stack with no message
	Whole
)

// Crash returns the failure that a trace shows. It is not scrubbed.
func (t *Trace) Crash() (*diag.Crash, Grade) {
	frames := t.confirmed()
	names := slices.Clone(t.system)
	for _, f := range frames {
		names = append(names, f.Function)
	}
	site := 0 // after the frame of the first panic
	for i, f := range frames {
		if f.Function == "panic" || f.Function == "runtime.gopanic" {
			site = i + 1
		}
	}
	c := &diag.Crash{FramesOmitted: t.omitted, Evidence: slices.Clone(t.remarks)}
	t.classify(c, names, site > 0)
	for _, message := range t.later {
		c.Evidence = append(c.Evidence, "Then, while it was failing: "+t.tidy(message))
	}

	grade := t.grade(c, frames, site)
	if (t.parked && !t.deadlock() && t.opener != gotrace.Panic) || c.Cause == diag.CauseKilled {
		frames, site = nil, 0 // whatever ran just then is not to blame
		grade = min(grade, Headline)
	}
	if site == 0 && len(frames) > 0 && frames[0].Function == "runtime/debug.Stack" &&
		!slices.ContainsFunc(frames, func(f frame) bool { return symbol.Blamable(f.Function) }) {
		frames = nil // only whoever recovered; the cut came before the panic
	}
	frames = frames[site:]
	for len(frames) > 0 && symbol.Runtime(frames[0].Function) {
		if c.Kind == "" && c.Message == "" && c.Cause == diag.CausePanic {
			c.Kind = triage.KindRaisedBy(frames[0].Function)
		}
		frames = frames[1:]
	}
	if c.Kind == "stack-overflow" {
		start := cycleStart(frames)
		frames, c.FramesOmitted = frames[start:], c.FramesOmitted+start
	}
	for i, f := range frames {
		if i == 0 || !isScaffold(f.Function) {
			c.Frames = append(c.Frames, f.Frame)
		}
	}
	if t.creator != nil && t.creator.Function != "" && len(frames) > 0 {
		c.CreatedBy = &t.creator.Frame
	}
	fields.Complete(c)
	if c.Culprit == "" && grade > Headline {
		grade = Headline
	}
	return c, grade
}

// isScaffold reports whether a live crash would leave a function out.
func isScaffold(function string) bool {
	const ours = "github.com/plugsafe/plugsafe/recover/"
	return function == "runtime.goexit" || function == "runtime.main" ||
		strings.HasPrefix(function, ours+"internal/core.") || strings.HasPrefix(function, ours+"guard.")
}

// confirmed leaves out what may be a function that prose mentions.
func (t *Trace) confirmed() []frame {
	return slices.DeleteFunc(slices.Clone(t.frames), func(f frame) bool {
		return !f.sure && !f.placed && !strings.Contains(f.Function+f.File, "/") && !strings.HasPrefix(f.Function, "main.")
	})
}

func (t *Trace) grade(c *diag.Crash, frames []frame, site int) Grade {
	printed := len(frames) > 0 && (strings.HasPrefix(frames[0].Function, "runtime/debug.") || strings.HasPrefix(frames[0].Function, "runtime/pprof."))
	placed := 0
	for _, f := range frames {
		if f.placed {
			placed += 2
		} else if f.File != "" {
			placed++
		}
	}
	switch {
	case t.opener != 0 && (t.header || placed > 0) && len(frames) > 0:
		return Whole
	case t.opener != 0 && (t.header || t.phase != opening && len(frames) == 0 || len(t.remarks) > 0), len(t.remarks) > 0 && len(frames) == 0:
		return Headline
	case t.opener != 0:
		return Words
	case len(t.system) > 0 && c.Cause != diag.CausePanic:
		return Unworded
	case t.parked:
		return Bystanders
	case printed && site == 0, t.follower && !printed, placed < 2:
		return Nothing
	case c.Message != "":
		return Whole
	case t.header || site > 0:
		return Unworded
	}
	return Fragment
}

// classify sets the cause, the message and the kind.
func (t *Trace) classify(c *diag.Crash, functions []string, panicked bool) {
	switch t.opener {
	case gotrace.Panic:
		c.Cause = diag.CausePanic
	case gotrace.Fatal:
		c.Cause = diag.CauseFatalError
	case gotrace.Signal:
		c.Cause = diag.CauseFatalError
		if t.sent || strings.HasPrefix(t.message[0], "SIGQUIT") {
			c.Cause = diag.CauseKilled
		}
	default:
		c.Cause, c.Kind = t.infer(functions, panicked)
		if panicked && slices.Contains(functions, "runtime/debug.Stack") && !strings.Contains(t.lead, "!!!") && strings.Trim(t.lead, "`~-=") != "" {
			c.Message = t.tidy(t.lead)
		}
		if c.Kind == "" {
			c.Kind = triage.KindOf(c.Cause, c.Message)
		}
		return
	}
	c.Message = t.text(c.Cause)
	if c.Cause == diag.CauseFatalError && outOfMemory(c.Message) {
		c.Cause = diag.CauseOutOfMemory
	}
	c.Kind = triage.KindOf(c.Cause, c.Message)
}

func outOfMemory(message string) bool {
	return strings.Contains(message, "out of memory") || strings.Contains(message, "cannot allocate memory") ||
		strings.Contains(message, "failed to reserve") || strings.Contains(message, "cannot map pages")
}

// infer tells a failure by the runtime's frames and remarks, where the line that
// names it is lost. A crash file never has that line.
func (t *Trace) infer(functions []string, panicked bool) (diag.Cause, string) {
	if end := slices.IndexFunc(functions, symbol.Blamable); end >= 0 {
		functions = functions[:end]
	}
	text := strings.Join(functions, " ") + " " + strings.Join(t.remarks, " ") + " "
	has := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
	}
	threw := has("runtime.throw ", ".fatal ", "sync.throw ")
	switch {
	case has("goroutine stack exceeds"), threw && has("runtime.newstack ") && !has("runtime.stackalloc "), !panicked && t.omitted > 100_000:
		return diag.CauseFatalError, "stack-overflow"
	case has("program exceeds", "runtime.checkmcount "):
		return diag.CauseFatalError, "thread-exhaustion"
	case has("out of memory", "VirtualAlloc"), threw && has("runtime.sysMap", "runtime.sysUsed", ").allocLarge ", "runtime.largeAlloc ", "(*mcache).refill ", "runtime.stackalloc "):
		return diag.CauseOutOfMemory, ""
	case threw && has("runtime.checkdead "):
		return diag.CauseFatalError, "deadlock"
	case threw && has("maps.fatal ", "runtime.map"):
		return diag.CauseFatalError, "concurrent-map"
	case threw, has("new OS thread"), t.parked:
		return diag.CauseFatalError, ""
	case has("[signal SIGSEGV", "[signal 0xc0000005"):
		return diag.CausePanic, "nil-dereference"
	}
	return diag.CausePanic, ""
}

func (t *Trace) deadlock() bool {
	return t.opener == gotrace.Fatal && strings.Contains(strings.Join(t.message, " "), "all goroutines") || slices.Contains(t.system, "runtime.checkdead")
}

func (t *Trace) signalled() bool {
	return t.opener == gotrace.Signal || (t.opener == gotrace.Fatal && strings.Contains(t.message[0], "signal"))
}

// cycleStart returns the frame that stands for an endless recursion. The stack
// may run out anywhere in the cycle, or in a call from it, so this is the
// cycle's first function by name.
func cycleStart(frames []frame) int {
	const window = 50 // the innermost frames, which every version of Go prints
	counts, most := map[string]int{}, 0
	for _, f := range frames[:min(len(frames), window)] {
		if symbol.Blamable(f.Function) {
			counts[f.Function]++
			most = max(most, counts[f.Function])
		}
	}
	culprit := ""
	for function, n := range counts {
		if n >= min(most, 3) && n > 1 && (culprit == "" || function < culprit) {
			culprit = function
		}
	}
	start := slices.IndexFunc(frames, func(f frame) bool { return f.Function == culprit })
	if start < 0 || start == slices.IndexFunc(frames, func(f frame) bool { return symbol.Blamable(f.Function) }) {
		return 0
	}
	return start
}
