package main

import (
	"fmt"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/diag/explain"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
)

// shownFrames is how much of a finding's stack a terminal gets.
const shownFrames = 16

// printFindings writes findings for a person.
func printFindings(s *screen, findings []explain.Finding) {
	for i, f := range findings {
		if i > 0 {
			fmt.Fprint(s, "\n"+s.paint(faint, strings.Repeat("-", 72))+"\n\n")
		}
		printCrash(s, &f.Crash, shownFrames, fact{"Program", program(f)}, fact{"Seen", seen(f)})
	}
}

func printMarkdown(s *screen, findings []explain.Finding) {
	for i, f := range findings {
		if i > 0 {
			fmt.Fprintln(s)
		}
		fmt.Fprint(s, f.Markdown())
	}
}

type fact struct{ name, value string }

// printCrash writes a crash's short form, then what that leaves out.
func printCrash(s *screen, c *diag.Crash, frames int, more ...fact) {
	headline, rest, _ := strings.Cut(c.Text(), "\n")
	facts := []fact{{"Cause", cause(c)}, {"Culprit", c.Culprit}, {"Fingerprint", c.Fingerprint}}
	colour := bad
	if c.Cause == diag.CauseCleanExit {
		colour, facts, more = good, nil, nil
	}
	fmt.Fprintf(s, "%s\n%s\n", s.paint(colour, headline), rest)
	gap := "\n"
	for _, f := range append(facts, more...) {
		if f.value != "" {
			fmt.Fprintf(s, "%s  %s %s\n", gap, s.paint(bold, fmt.Sprintf("%-14s", f.name+":")), oneLine(f.value))
			gap = ""
		}
	}
	if len(c.Frames) > 1 || c.CreatedBy != nil {
		printStack(s, c, frames)
	}
}

func printStack(s *screen, c *diag.Crash, limit int) {
	line := func(lead string, f diag.Frame) {
		text := oneLine(lead + symbol.Short(f.Function))
		if f.File != "" {
			text += " " + s.paint(faint, oneLine(fmt.Sprintf("(%s:%d)", symbol.File(f.Function, f.File, c.Build.Module), f.Line)))
		}
		fmt.Fprintln(s, "    "+text)
	}
	fmt.Fprintln(s, "  "+s.paint(bold, "Stack:"))
	shown := min(limit, len(c.Frames))
	for _, f := range c.Frames[:shown] {
		line("", f)
	}
	if more := len(c.Frames) - shown + c.FramesOmitted; more > 0 {
		fmt.Fprintf(s, "    and %s\n", plural(more, "more frame"))
	}
	if c.CreatedBy != nil {
		line("created by ", *c.CreatedBy)
	}
}

func cause(c *diag.Crash) string {
	text := string(c.Cause)
	if c.Kind != "" {
		text += " (" + c.Kind + ")"
	}
	if c.Recovered {
		text += ", recovered"
	}
	return text
}

func program(f explain.Finding) string {
	if f.Build.Name == "" || strings.HasSuffix(f.Build.Name, " "+f.Role) {
		return ""
	}
	text := strings.TrimSpace(f.Build.Name + " " + strings.Join(f.Versions, ", "))
	if f.Role != "" {
		text += " (the " + f.Role + ")"
	}
	return text
}

func seen(f explain.Finding) string {
	if f.Count < 2 {
		return ""
	}
	return plural(f.Count, "time")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
