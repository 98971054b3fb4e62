package hostrun

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/death"
	"github.com/plugsafe/plugsafe/internal/diag/notes"
	"github.com/plugsafe/plugsafe/internal/diag/scrub"
)

var (
	lineNumber  = regexp.MustCompile(`^line \d+: `)
	routineLine = regexp.MustCompile(`\[(?:TRACE|DEBUG|INFO|WARN)\]|@module=`)
	// pointer only says where in the log something stands.
	pointer = regexp.MustCompile(`^lines? [\d-]+: (?:the trace$|plugsafe)`)
	// symptom is what the host has just printed, again and again.
	symptom = regexp.MustCompile(`^line \d+: .*(?:Plugin did not respond|error reading from server)`)
)

// retell fits a finding to a reader who never saw the log.
func retell(c *diag.Crash) {
	// A debug log holds secrets that we cannot know, and this text goes to a CI
	// log. Only what log.Fatal meant for the user is quoted from it.
	if i := slices.IndexFunc(c.Evidence, func(line string) bool { return strings.HasPrefix(line, notes.LastWords) }); i >= 0 &&
		(c.Message != "exit status 1" || routineLine.MatchString(c.Evidence[i])) {
		c.Evidence = slices.Delete(c.Evidence, i, i+1)
		c.Notes = slices.DeleteFunc(c.Notes, func(note string) bool { return strings.Contains(note, "last log line") })
		if c.Cause == diag.CauseExit {
			c.Notes = append(c.Notes, "Its debug log may give the reason: run again with TF_LOG=debug or TFLINT_LOG=debug. That log can hold secrets.")
		}
	}
	c.Evidence = slices.DeleteFunc(c.Evidence, func(line string) bool {
		return pointer.MatchString(line) || (c.Cause != diag.CauseConnectionLost && symptom.MatchString(line))
	})
	// The plugin had our environment.
	environment := scrub.New(scrub.Environment())
	c.Message = environment.Scrub(c.Message, len(c.Message))
	for i, line := range c.Evidence {
		c.Evidence[i] = environment.Scrub(lineNumber.ReplaceAllString(line, ""), len(line))
	}
	if death.IsSIGKILL(c) { // we know more than the log does
		c.Notes = slices.DeleteFunc(c.Notes, func(note string) bool {
			return strings.Contains(note, "SIGKILL") || strings.Contains(note, "dmesg")
		})
	}
}
