package logs

import (
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
	"github.com/plugsafe/plugsafe/internal/diag/triage"
	"github.com/plugsafe/plugsafe/internal/lazy"
)

// messageIn returns the message at line[from:end], whose token is at start.
func messageIn(line string, start, from, end int) string {
	prefix := line[max(0, start-maxName):start]
	message, _, _ := strings.Cut(line[from:min(end, from+maxText)], "\t")
	if strings.Count(prefix, `"`)%2 == 1 && !strings.HasSuffix(prefix, `\"`) { // inside a field's value
		message, _ = logtext.Quoted(`"` + message)
	}
	message = strings.TrimSpace(message)
	for _, mark := range [...]string{"```", "`", "**", "'"} {
		if strings.HasSuffix(prefix, mark) {
			if i := strings.LastIndex(message, mark); i >= 0 {
				message = strings.TrimSpace(message[:i])
			}
			break
		}
	}
	if end < len(line) && start > 0 { // joined lines keep their prefixes
		message = strings.TrimSpace(trimRepeats(message, prefix))
	}
	return strings.Clone(message)
}

// errorField returns the panic's value from the fields of a program that recovered and logged it.
func errorField(fields string) (value string) {
	for _, key := range [...]string{` panic=`, ` error=`, ` err=`} {
		if _, after, ok := strings.Cut(" "+fields, key); ok && strings.HasPrefix(after, `"`) {
			value, _ = logtext.Quoted(after)
			break
		}
	}
	return value
}

func trimRepeats(message, prefix string) string {
	for {
		shorter := logtext.TrimSuffix(message, " "+prefix)
		if len(shorter) >= len(message) {
			return message
		}
		message = shorter
	}
}

var (
	logFields = lazy.Regexp(`:(?: [\w@.-]+=(?:"[^"]*"|\S*))+$`)
	recovered = lazy.Regexp(` ?\[recovered(?:, ?repanicked)?\].*`)
)

// learnSuffix takes what follows a line that is known to have nothing more.
func (t *Trace) learnSuffix(rest string, endsLine bool) {
	if t.suffix == "" && endsLine && len(rest) < maxName && rest != ":" {
		rest, fields, _ := strings.Cut(rest, "\t")
		key, _, _ := strings.Cut(fields, "=")
		t.suffix, t.firstKey = strings.Clone(rest), strings.Clone(key)
	}
}

// tidy removes from a line of the message what was added after it.
func (t *Trace) tidy(line string) string {
	if i := strings.LastIndex(line, ` {"`+t.firstKey+`"`); i >= 0 && t.firstKey != "" {
		line = line[:i]
	}
	switch {
	case t.suffix != "":
		line = logtext.TrimSuffix(line, t.suffix)
	case !t.header && t.writer != "" && strings.Contains(line, "="):
		line = logFields().ReplaceAllString(line, "")
	}
	if strings.Contains(line, "[recovered") {
		line = recovered().ReplaceAllString(line, "")
	}
	return strings.TrimSpace(line)
}

// text returns the message, as near to what was printed as the lines allow.
func (t *Trace) text(cause diag.Cause) string {
	if len(t.message) == 0 {
		return ""
	}
	first, rest := t.tidy(t.message[0]), slices.Clone(t.message[1:])
	if i := slices.IndexFunc(rest, func(l string) bool { return strings.Trim(l, foreign) != "" }); first == "" && i >= 0 { // "Caught panic:", then a gap
		if line := t.tidy(strings.TrimPrefix(rest[i], foreign)); triage.Impersonal(line) {
			return line
		}
	}
	closed := strings.Contains(t.message[0], "[recovered")
	for i := range rest {
		if rest[i] = t.tidy(rest[i]); strings.Trim(rest[i], foreign+":") == "" {
			rest = rest[:i]
			break
		}
	}
	// The runtime's own messages are known, so they can be put together for sure.
	for _, gap := range [...]string{" ", ""} {
		whole := strings.TrimSpace(strings.ReplaceAll(strings.Join(append([]string{first}, rest[:min(len(rest), 3)]...), gap), foreign, ""))
		if known := knownStart(whole, len(first)+1); known != "" && (gap != "" || !triage.Impersonal(first)) {
			return known
		}
	}
	if triage.Impersonal(first) || cause != diag.CausePanic || closed {
		return first
	}
	// Prose or a suffix may follow the runtime's words, but the end of a damaged
	// message is kept.
	if known := knownStart(first, 1); strings.HasPrefix(known, "runtime error: ") && !strings.HasPrefix(first[len(known):], " [") {
		return known
	}
	if len(rest) > 0 && (first == "" || t.wrapped && len(t.Prefix)+len(first)+len(rest[0]) > 50) {
		return strings.TrimSpace(first + " " + strings.ReplaceAll(strings.Join(rest, " "), foreign, ""))
	}
	if !t.header {
		return first // nothing shows where the message ends
	}
	if i := slices.IndexFunc(rest, func(l string) bool { return strings.HasPrefix(l, foreign) }); i >= 0 {
		rest = rest[:i]
	}
	return strings.Join(append([]string{first}, rest...), "\n")
}

// knownStart returns the longest well-known message that starts s, if it has at
// least the given length.
func knownStart(s string, least int) string {
	const longest = 200
	for end := min(len(s), longest); end >= least; end-- {
		if (end == len(s) || strings.IndexByte(` ":,.`+"`", s[end]) >= 0) && triage.Impersonal(s[:end]) {
			return s[:end]
		}
	}
	return ""
}
