package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/printable"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
)

// The short forms stay short, since twenty resources may hit the same bug.
// Together these limits keep each of them under 8 KiB.
const (
	shortMessage = 600
	shortLines   = 8
	shortFrames  = 3
	shortName    = 200
	shortScopes  = 600
	shortNotes   = 1600
)

// Error says on one line what broke, where and while doing what. It never
// starts with "panic: ", which hosts take for the death of a plugin.
func (c *Crash) Error() string {
	var b strings.Builder
	b.WriteString(c.Summary())
	if m := c.message(); m != "" {
		b.WriteString(": " + printable.Line(m, shortMessage))
	}
	if top := c.topFrames(); len(top) > 0 {
		b.WriteString(", at " + c.shortFrame(top[0]))
	}
	if c.Report != "" {
		b.WriteString("; report: " + printable.Line(c.Report, 2*shortName))
	} else if c.ID != "" {
		b.WriteString("; crash ID: " + printable.Line(c.ID, shortName))
	}
	if known := c.knownIssue(); known != "" {
		b.WriteString(". " + printable.Line(known, shortMessage))
	}
	if len(c.Notes) > 0 {
		b.WriteString(". " + printable.Line(strings.Join(c.Notes, " "), shortMessage))
	}
	return b.String()
}

// Summary is a headline: who failed, how, and the scopes. With [Crash.Detail]
// it makes a Terraform-style diagnostic.
func (c *Crash) Summary() string {
	s := c.name() + " " + c.verb()
	if len(c.Scopes) == 0 {
		return s
	}
	pairs := make([]string, len(c.Scopes))
	for i, scope := range c.Scopes {
		pairs[i] = scope.Key + "=" + scope.Value
	}
	return s + " (" + printable.Line(strings.Join(pairs, ", "), shortScopes) + ")"
}

// Detail is what follows [Crash.Summary] for whoever runs the program: the
// message, the top frames, the notes, the report and where to file it.
func (c *Crash) Detail() string {
	var blame string
	if c.isBug() {
		blame = "This is a bug in " + c.release() + ", not in your configuration."
	}
	return paragraphs(blame, c.excerpt(), printable.Text(c.knownIssue(), shortNotes),
		printable.Text(strings.Join(c.Notes, "\n"), shortNotes), c.links())
}

// Text is the short form for a terminal: summary, detail and advice.
func (c *Crash) Text() string {
	var advice string
	if c.Advice != "" {
		advice = "For the author: " + printable.Line(c.Advice, 2*shortName)
	}
	return paragraphs(c.Summary(), c.Detail(), advice)
}

func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "\n\n")
}

// excerpt indents every line: Terraform wraps no such line, and no host takes
// one for the start of a trace.
func (c *Crash) excerpt() string {
	var lines []string
	if m := c.message(); m != "" {
		lines = strings.Split(printable.Text(m, shortMessage), "\n")
		if len(lines) > shortLines {
			lines = append(lines[:shortLines], "…")
		}
	}
	lead := "at "
	for _, f := range c.topFrames() {
		lines = append(lines, lead+c.shortFrame(f))
		lead = "   "
	}
	if len(c.Evidence) > 0 {
		lines = append(lines, strings.Split(printable.Text(strings.Join(c.Evidence, "\n"), 2*shortMessage), "\n")...)
	}
	if len(lines) == 0 {
		return ""
	}
	return "    " + strings.Join(lines, "\n    ")
}

func (c *Crash) links() string {
	var lines []string
	if c.Report != "" {
		lines = append(lines, "  Report:        "+printable.Line(c.Report, 2*shortName))
	}
	if c.ID != "" {
		lines = append(lines, "  Crash ID:      "+printable.Line(c.ID, shortName))
	}
	// A bug that is already known needs no second issue.
	if link := c.IssueLink(); link != "" && c.isBug() && (c.Known == nil || c.Known.Regression) {
		lines = append(lines, "  File a bug at: "+link)
	}
	return strings.Join(lines, "\n")
}

func (c *Crash) knownIssue() string {
	k := c.Known
	if k == nil {
		return ""
	}
	s := "This bug is known"
	switch {
	case k.Regression:
		s = fmt.Sprintf("This may be a regression: the bug was fixed in %s, and you run %s", k.FixedIn, c.Build.Version)
	case k.FixedIn != "" && c.Build.Version != "":
		s += fmt.Sprintf(", fixed in %s; you run %s", k.FixedIn, c.Build.Version)
	case k.FixedIn != "":
		s += ", fixed in " + k.FixedIn
	}
	s += "."
	if k.Workaround != "" {
		s += "\nWorkaround: " + k.Workaround
	}
	if k.Link != "" {
		s += "\nSee " + k.Link
	}
	return s
}

// topFrames starts at the culprit and stays in its module, whose code the
// reader can do something about.
func (c *Crash) topFrames() []Frame {
	start := max(0, slices.IndexFunc(c.Frames, func(f Frame) bool { return f.Function == c.Culprit }))
	var top []Frame
	for _, f := range c.Frames[start:] {
		if len(top) == shortFrames {
			break
		}
		if len(top) == 0 || (symbol.InApp(f.Function, c.Build.Module) && f != top[len(top)-1]) {
			top = append(top, f)
		}
	}
	return top
}

func (c *Crash) shortFrame(f Frame) string {
	s := printable.Line(symbol.Short(f.Function), shortName)
	if f.File == "" {
		return s
	}
	file := printable.Line(symbol.File(f.Function, f.File, c.Build.Module), shortName)
	return s + " (" + file + ":" + strconv.Itoa(f.Line) + ")"
}

func (c *Crash) message() string { return strings.TrimPrefix(c.Message, "runtime error: ") }

func (c *Crash) name() string { return printable.Line(cmp.Or(c.Build.Name, "the program"), shortName) }

func (c *Crash) release() string {
	return strings.TrimSpace(c.name() + " " + printable.Line(c.Build.Version, shortName))
}

// isBug reports whether the cause alone shows that the program is at fault.
func (c *Crash) isBug() bool {
	return c.Cause == CausePanic || c.Cause == CauseGoexit || c.Cause == CauseFatalError || c.Cause == CauseInvalidUTF8
}

func (c *Crash) verb() string {
	switch c.Cause {
	case CauseOutOfMemory:
		return "ran out of memory"
	case CauseKilled:
		return "was killed"
	case CauseExit:
		return "exited unexpectedly"
	case CauseHandshake:
		return "failed to start"
	case CauseInvalidUTF8:
		return "sent invalid UTF-8"
	case CauseMessageTooLarge:
		return "hit the limit on a message's size"
	case CauseConnectionLost:
		return "stopped responding"
	case CauseHang:
		return "hung"
	case CauseCleanExit:
		return "exited normally"
	default:
		return "crashed"
	}
}
