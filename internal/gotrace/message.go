package gotrace

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/logtext"
	"github.com/plugsafe/plugsafe/internal/triage"
)

// messageIn returns the message at line[from:end], whose token is at start.
func messageIn(line string, start, from, end int) string {
	prefix := line[max(0, start-maxName):start]
	message, _, _ := strings.Cut(line[from:min(end, from+maxText)], "\t")
	if strings.Count(prefix, `"`)%2 == 1 && !strings.HasSuffix(prefix, `\"`) { // inside a field's value
		if strings.HasSuffix(prefix, `,"`) || prefix == `"` { // CSV
			message = strings.ReplaceAll(message, `""`, `\"`)
		}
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
	logFields = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`:(?: [\w@.-]+=(?:"[^"]*"|\S*))+$`)
	})
	recovered = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` ?\[recovered(?:, ?repanicked)?\].*`) })
)

// tidy removes from a line of the message what was added after it.
func (t *Trace) tidy(line string) string {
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
	closed := strings.Contains(t.message[0], "[recovered")
	for i := range rest {
		if rest[i] = t.tidy(rest[i]); strings.Trim(rest[i], foreign+":") == "" {
			rest = rest[:i]
			break
		}
	}
	// The runtime's own messages are known, so they can be put together for sure.
	for _, gap := range [...]string{" ", ""} {
		whole, best := first, ""
		for _, next := range rest[:min(len(rest), 3)] {
			if whole = strings.TrimSpace(whole + gap + strings.TrimPrefix(next, foreign)); triage.Impersonal(whole) {
				best = whole
			}
		}
		if best != "" {
			return best
		}
	}
	if triage.Impersonal(first) || cause != diag.CausePanic || closed {
		return first
	}
	if known := knownStart(first); known != "" {
		return known
	}
	if len(rest) > 0 && (first == "" || t.wrapped && len(t.Prefix)+len(first)+len(rest[0]) > 50) {
		return strings.TrimSpace(first + " " + strings.ReplaceAll(strings.Join(rest, " "), foreign, ""))
	}
	if !t.header || (len(rest) > 0 && strings.HasPrefix(rest[0], foreign)) {
		return first // nothing shows where the message ends
	}
	return strings.Join(append([]string{first}, rest...), "\n")
}

// knownStart returns the runtime's message at the start of s, without whatever
// prose or suffix follows it.
func knownStart(s string) string {
	if !strings.HasPrefix(s, "runtime error: ") {
		return ""
	}
	for end := min(len(s), 120) - 1; end > len("runtime error: "); end-- {
		if !isLetter(s[end]) && !isDigit(s[end]) && triage.Impersonal(s[:end]) {
			if strings.HasPrefix(s[end:], " [") { // the rest of the message, damaged
				return ""
			}
			return s[:end]
		}
	}
	return ""
}
