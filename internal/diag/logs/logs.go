// Package logs reads a whole log or bug report, and says what failed in it.
//
// The text goes through four stages:
//
//  1. sift.go passes over the blocks that show no sign of a failure, and package
//     logtext repairs the others.
//  2. parser.go walks their lines. The tokens of Go's traces go to reader.go,
//     which sorts them into traces. The phrases in signs.go go each to its own
//     reader, which notes a symptom, a version or a banner.
//  3. fold.go merges the views of one crash, and gives each symptom to the crash
//     that explains it. A symptom that none explains is a failure of its own.
//  4. finish.go and notes.go put each failure into words, and scrub it.
//
// What is known of particular hosts is in package hosts.
package logs

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
)

const (
	// MaxSize is the most bytes of text that are read, after any unpacking.
	MaxSize     = 16 << 30
	maxFindings = 100
)

// The roles of a program that failed.
const (
	RolePlugin = "plugin"
	RoleHost   = "host"
)

// A Result is what a text shows. Package explain documents its fields.
type Result struct {
	Findings []Finding
	Lines    int
	Warnings []string
	Notes    []string
}

// A Finding is one failure. Package explain documents its fields.
type Finding struct {
	diag.Crash
	Role     string   `json:"role,omitempty"`
	Line     int      `json:"line"`
	Versions []string `json:"versions,omitempty"`

	ProgramLine int `json:"program_line,omitempty"`
	RoleLine    int `json:"role_line,omitempty"`
	VersionLine int `json:"version_line,omitempty"`

	notes []note
}

// Named reports whether Build.Name is the program's own, and does not stand for its role.
func (f *Finding) Named() bool { return f.Build.Name != "" && f.Build.Name != unnamed[f.Role] }

// MayLackMemory reports whether the failure is one that a lack of memory causes.
func (f *Finding) MayLackMemory() bool {
	return f.Cause == diag.CauseOutOfMemory || bySIGKILL(&f.Crash)
}

// bySIGKILL goes by the status that the host logged. The kernel's own line gives none.
func bySIGKILL(c *diag.Crash) bool {
	return c.Cause == diag.CauseKilled && slices.Contains([]string{"", killStatus, "exit status 137"}, c.Message)
}

// Options say how to read a text. The zero value suits a pasted one.
type Options struct {
	// Live is for the log of a run that the caller has just watched. Its user saw
	// the host's errors and never saw the log, which may hold secrets.
	Live bool
}

// Read reads r to its end, or to the first error. The result is never nil.
func Read(r io.Reader, opts Options) (*Result, error) {
	p, text := newParser(opts), logtext.NewScanner(r, MaxSize)
	s, blank := sifter{parser: p}, true
	for {
		block, ok := text.Next(s.spare)
		if !ok {
			break
		}
		blank = blank && len(bytes.Trim(block.Text, " \t\r\n\x00")) == 0
		s.add(block)
	}
	s.flush()
	result := &Result{Findings: p.findings(), Warnings: p.warnings}
	if len(result.Findings) == 0 {
		result.Notes = p.hints()
	}
	if !blank {
		result.Lines = text.Lines
	}
	return result, errors.Join(text.Err, p.damaged)
}
