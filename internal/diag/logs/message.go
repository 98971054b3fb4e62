package logs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
	"github.com/plugsafe/plugsafe/internal/diag/triage"
)

// A failure's message is free text, so nothing in it shows where it ends. This
// file tells it from a logger's suffix, from other lines and from prose.

const maxMessageLines = 40

// A messageLine is one that may be part of a message. The zero value ends one.
type messageLine struct {
	text string
	// bare is set if it lacks the trace's prefix. It then belongs to the message
	// only if that was wrapped after the prefix was added.
	bare bool
}

// messageIn returns the message at line[from:end], whose token is at start.
func messageIn(line logtext.Line, start, from, end int) string {
	if own := len(line.Message()); start < own {
		end = max(from, min(end, own))
	}
	prefix, message := line.Text[max(0, start-maxPrefix):start], clip(line.Text[from:end], maxText)
	if strings.Count(prefix, `"`)%2 == 1 && !strings.HasSuffix(prefix, `\"`) { // inside a field's value
		message, _ = logtext.Quoted(`"` + message)
	}
	for _, mark := range [...]string{"```", "`", "**", "'"} { // inside Markdown's, or quotes
		closing := strings.LastIndex(message, mark)
		if closing >= 0 && strings.HasSuffix(prefix, mark) {
			message = message[:closing]
			break
		}
	}
	if strings.Count(prefix, "`")%2 == 1 { // inline code that starts earlier
		message, _, _ = strings.Cut(message, "`")
	}
	// Where a log's lines were joined, the next one's time follows the message.
	if end < len(line.Message()) && logTime().MatchString(" "+prefix) {
		message = logTime().Split(message, 2)[0]
	}
	return strings.Clone(strings.TrimSpace(message))
}

var logTime = compiled(` \[?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} +\d+ )?\d\d:\d\d:\d\d`)

// errorField returns the panic's value from the fields of a program that recovered and logged it.
func errorField(fields string) (value string) {
	for _, key := range [...]string{` panic="`, ` error="`, ` err="`} {
		if _, after, ok := strings.Cut(fields, key); ok {
			value, _ = logtext.Quoted(`"` + after)
			break
		}
	}
	return value
}

// addText takes a line with no token, which is the reader's count-th.
func (t *trace) addText(text string, count int) {
	rest, ours := logtext.TrimPrefix(text, t.prefix)
	if !ours {
		rest = strings.TrimSpace(text[logtext.Payload(text, t.prefix):])
	}
	ended := len(t.lines) > maxMessageLines || (len(t.Remarks) > 0 && t.Opener == gotrace.Panic)
	switch {
	case t.phase != inHeading: // a line of arguments shows that the trace was wrapped
		t.wrapped = t.wrapped || strings.HasPrefix(strings.TrimLeft(rest, "{+"), "0x")
	case t.Opener == gotrace.Signal:
		t.Sent = t.Sent || gotrace.SaysSent(text)
	case t.Opener == 0 || ended:
	case ours || (len(t.lines) <= 3 && count == t.seen+len(t.lines)):
		t.lines = append(t.lines, messageLine{strings.Clone(rest), !ours})
		if t.Opener == gotrace.Fatal { // a deadlock must be known before its stacks are read
			t.Message += " " + rest
		}
	}
}

// repanicked reports whether the runtime marked the message as recovered, after
// which it prints the next panic's.
func (t *trace) repanicked() bool {
	return slices.ContainsFunc(t.lines, func(l messageLine) bool { return strings.Contains(l.text, "[recovered") })
}

// learnSuffix takes what follows a line that is known to have nothing more.
func (t *trace) learnSuffix(rest string) {
	if t.suffix == "" && len(rest) < maxPrefix && rest != ":" {
		t.suffix = strings.Clone(rest)
	}
}

var (
	hclogFields = compiled(`:(?: [\w@.-]+=(?:"[^"]*"|\S*))+$`)
	// Programs that recover put words of their own before and after the value.
	leadWords  = compiled(`(?i)^.*?\b(?:panic|recover)[a-z ]*: `)
	stackWords = compiled(`(?i),? stack ?(?:trace)?[:=]$`)
	// Kubernetes' libraries print it twice, with %#v and then in brackets.
	klogValue = compiled(`^(?:".*?"|&?\w+\.\w+\{.*?\}) \((.*)\)$`)
)

// tidy removes from a line of the message what was added after it.
func (t *trace) tidy(line string) string {
	if t.suffix != "" {
		line = logtext.TrimSuffix(line, t.suffix)
	} else if !t.hasHeader() && t.writer != "" && strings.Contains(line, "=") {
		line = hclogFields().ReplaceAllString(line, "")
	}
	return gotrace.Unmarked(line)
}

// message returns the message, as near to what was printed as the lines allow.
func (t *trace) message() string {
	if t.Opener == 0 {
		// A program that recovers prints the panic's value, and then the stack.
		printedPanic := (t.Site() > 0 || t.banner.line > 0 || t.survived()) && hasFunction(t.Failed.Frames, "runtime/debug.Stack")
		if !printedPanic || strings.Trim(t.lead, "`~-=") == "" || strings.Contains(t.lead, "!!!") {
			return ""
		}
		return t.tidy(leadWords().ReplaceAllString(t.lead, ""))
	}
	first, rest, own := t.paragraph()
	if t.prefix != "" { // the runtime's own first line has nothing around the value
		first = cmp.Or(klogValue.group(first), stackWords().ReplaceAllString(first, ""))
	}
	if known := knownMessage(first, rest); known != "" {
		return known
	}
	wrapped := t.wrapped && len(rest) > 0 && len(t.prefix)+len(first)+len(rest[0]) > 50
	switch {
	case t.Opener != gotrace.Panic, strings.Contains(t.lines[0].text, "[recovered"):
		return first
	case first == "" || wrapped:
		return strings.TrimSpace(first + " " + strings.Join(rest, " "))
	case !t.hasHeader():
		return first // nothing shows where the message ends
	}
	return strings.Join(append([]string{first}, rest[:own]...), "\n")
}

// paragraph returns the message's first line and those up to the next blank one.
// The first own of those have the trace's prefix.
func (t *trace) paragraph() (first string, rest []string, own int) {
	first = t.tidy(t.lines[0].text)
	for _, l := range t.lines[1:] {
		text := t.tidy(l.text)
		switch blank := strings.Trim(text, ":") == ""; {
		case blank && first == "" && len(rest) == 0: // "Caught panic:", then a gap
			continue
		case blank:
			return first, rest, own
		case !l.bare && own == len(rest):
			own++
		}
		rest = append(rest, text)
	}
	return first, rest, own
}

// knownMessage returns the message of the runtime's or a known library's that
// some lines start with, or "". Such a message can be put together for sure,
// however it was wrapped, and whatever follows it.
func knownMessage(first string, rest []string) string {
	first = strings.ReplaceAll(first, "’", "'") // an editor may have curled it
	lines := append([]string{first}, rest[:min(len(rest), 3)]...)
	whole := triage.Impersonal(first)
	if known := knownStart(strings.Join(lines, " "), len(first)+1); known != "" {
		return known
	}
	if whole {
		return first
	}
	if known := knownStart(strings.Join(lines, ""), len(first)+1); known != "" {
		return known
	}
	// Prose may follow on the same line, but a damaged "[3] with length" is kept.
	known := knownStart(first, 1)
	if len(known) < len(first) && (!strings.HasPrefix(known, "runtime error: ") || strings.HasPrefix(first[len(known):], " [")) {
		return ""
	}
	return known
}

// knownStart returns the longest well-known message that starts s, if it has at
// least the given length.
func knownStart(s string, least int) string {
	const longest = 200
	s = strings.TrimSpace(s)
	for end := min(len(s), longest); end >= least; end-- {
		endsWord := end == len(s) || strings.IndexByte(` ":,.`+"`", s[end]) >= 0
		if endsWord && triage.Impersonal(s[:end]) {
			return s[:end]
		}
	}
	return ""
}
