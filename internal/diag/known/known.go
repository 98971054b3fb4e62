// Package known reads the file in which a maintainer lists known bugs.
package known

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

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
		if _, ok := parseVersion(is.FixedIn); !ok && is.FixedIn != "" {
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

type version struct {
	core [3]string
	pre  string
}

func parseVersion(s string) (v version, ok bool) {
	s, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimSpace(s), "v"), "+")
	s, v.pre, _ = strings.Cut(s, "-")
	parts := strings.Split(s, ".")
	if len(parts) > len(v.core) {
		return v, false
	}
	for i, part := range parts {
		if !numeric(part) {
			return v, false
		}
		v.core[i] = part
	}
	return v, true
}

// Compare orders two semantic versions. ok is false if either is something
// else, such as "dev".
func Compare(a, b string) (order int, ok bool) {
	x, okX := parseVersion(a)
	y, okY := parseVersion(b)
	if !okX || !okY {
		return 0, false
	}
	for i := range x.core {
		if order := compareNumbers(x.core[i], y.core[i]); order != 0 {
			return order, true
		}
	}
	if x.pre == "" || y.pre == "" { // a release follows its pre-releases
		return cmp.Compare(len(y.pre), len(x.pre)), true
	}
	xs, ys := strings.Split(x.pre, "."), strings.Split(y.pre, ".")
	for i := range min(len(xs), len(ys)) {
		order := cmp.Compare(xs[i], ys[i])
		if numeric(xs[i]) && numeric(ys[i]) {
			order = compareNumbers(xs[i], ys[i])
		}
		if order != 0 {
			return order, true
		}
	}
	return cmp.Compare(len(xs), len(ys)), true
}

func numeric(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
