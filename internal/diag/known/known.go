// Package known reads the file in which a maintainer lists known bugs.
//
// People write the file by hand, so every complaint names a line and its cause.
// A file that opened once must always open, and maintainers may add keys of
// their own. So what only looks like a mistake is a warning, never an error.
package known

import (
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/plugsafe/plugsafe/diag"
)

// Issues is a known-issues file. The zero value lists nothing.
type Issues struct {
	// Warnings name the lines that were read but look wrong, such as a misspelt
	// key. Show them to whoever gave the file.
	Warnings []string

	// listed is keyed by a fingerprint or a signature.
	listed map[string]diag.Known
}

// Find returns what is known of a bug in the given version, or nil. The
// signature comes first, since one fingerprint can cover several bugs.
func (k Issues) Find(signature, fingerprint, version string) *diag.Known {
	issue, ok := k.listed[signature]
	if !ok {
		issue, ok = k.listed[fingerprint]
	}
	if !ok {
		return nil
	}
	order, ordered := Compare(version, issue.FixedIn)
	issue.Regression = ordered && order >= 0
	return &issue
}

// Compare orders two semantic versions. ok is false if either is something
// else, such as "dev".
func Compare(a, b string) (order int, ok bool) {
	x, errX := version.NewSemver(strings.TrimSpace(a))
	y, errY := version.NewSemver(strings.TrimSpace(b))
	if errX != nil || errY != nil {
		return 0, false
	}
	return x.Compare(y), true
}
