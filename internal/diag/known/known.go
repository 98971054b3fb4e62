// Package known reads the file in which a maintainer lists known bugs.
package known

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/triage"
)

// Format is the version of the file that this code reads.
const Format = 1

type issue struct {
	Fingerprint string `json:"fingerprint"`
	Link        string `json:"link"`
	FixedIn     string `json:"fixed_in"`
	Workaround  string `json:"workaround"`
}

// Issues is a known-issues file. The zero value lists nothing.
type Issues struct{ byFingerprint map[string]issue }

// Parse reads a known-issues file. It ignores fields that it does not know, so
// that later versions can add some.
func Parse(data []byte) (Issues, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var file struct {
		Format int     `json:"format"`
		Issues []issue `json:"issues"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		var syntax *json.SyntaxError
		if errors.As(err, &syntax) {
			return Issues{}, fmt.Errorf("line %d: not valid JSON: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
		}
		return Issues{}, fmt.Errorf("not a known-issues file: %w", err)
	}
	switch {
	case file.Format < 1:
		return Issues{}, fmt.Errorf(`not a known-issues file: it has no "format": %d`, Format)
	case file.Format > Format:
		return Issues{}, fmt.Errorf("format %d needs a newer plugsafe; this one reads format %d", file.Format, Format)
	}
	issues := Issues{map[string]issue{}}
	for i, is := range file.Issues {
		key := strings.ToLower(strings.TrimSpace(is.Fingerprint))
		if !triage.ValidFingerprint(key) {
			return Issues{}, fmt.Errorf("issue %d: fingerprint %q is not 16 hex digits", i+1, is.Fingerprint)
		}
		if is.FixedIn != "" && !startsAsVersion(strings.TrimSpace(is.FixedIn)) {
			return Issues{}, fmt.Errorf("issue %d: fixed_in %q is not a version such as 1.6.1", i+1, is.FixedIn)
		}
		if _, twice := issues.byFingerprint[key]; twice {
			return Issues{}, fmt.Errorf("issue %d: fingerprint %s is listed twice", i+1, key)
		}
		issues.byFingerprint[key] = is
	}
	return issues, nil
}

// Lookup returns what is known of a bug in the given version, or nil.
func (k Issues) Lookup(fingerprint, version string) *diag.Known {
	is, ok := k.byFingerprint[fingerprint]
	if !ok {
		return nil
	}
	order, ordered := Compare(version, is.FixedIn)
	return &diag.Known{
		Link:       strings.TrimSpace(is.Link),
		FixedIn:    strings.TrimSpace(is.FixedIn),
		Workaround: strings.TrimSpace(is.Workaround),
		Regression: ordered && order >= 0,
	}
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

// startsAsVersion reports whether s has only numbers before any "-" or "+".
// The format allows any text after those, which semantic versioning does not.
func startsAsVersion(s string) bool {
	numbers, _, _ := strings.Cut(strings.TrimPrefix(s, "v"), "+")
	numbers, _, _ = strings.Cut(numbers, "-")
	return numbers != "" && strings.Trim(numbers, "0123456789.") == ""
}
