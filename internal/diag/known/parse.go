package known

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/triage"
)

const (
	// Format is the version of the file that this code reads.
	Format = 1
	// maxWarnings keeps a mistake that was copied to every issue from filling a screen.
	maxWarnings = 10
)

// Parse reads a known-issues file. It ignores keys that it does not know, so
// that maintainers and later versions can add some.
func Parse(data []byte) (Issues, error) {
	file, err := readJSON(data)
	if err != nil {
		return Issues{}, err
	}
	if file.kind() != anObject {
		return Issues{}, file.errorf(`not a known-issues file: it is %s, where {"format": %d, "issues": […]} belongs`, file.kind(), Format)
	}
	k := Issues{listed: map[string]diag.Known{}}
	members := k.members(file, "format", "issues")
	if err := checkFormat(members["format"]); err != nil {
		return Issues{}, err
	}
	list := members["issues"]
	if list.kind() != aList && list.kind() != nothing {
		return Issues{}, list.errorf(`"issues" is %s; make it a list, in [ ]`, list.kind())
	}
	for _, issue := range list.children() {
		if err := k.add(issue); err != nil {
			return Issues{}, err
		}
	}
	return k, nil
}

func checkFormat(v value) error {
	// Tools that save JSON may turn 1 into 1.0 or "1".
	format, err := strconv.Atoi(strings.TrimSuffix(strings.Trim(string(v.raw), `"`), ".0"))
	switch {
	case v.kind() == nothing:
		return v.errorf(`not a known-issues file: it has no "format": %d`, Format)
	case err != nil || format < 1:
		return v.errorf(`"format" is %s, where %d belongs`, v.excerpt(), Format)
	case format > Format:
		return v.errorf("format %d needs a newer plugsafe; this one reads format %d", format, Format)
	}
	return nil
}

// add reads one element of "issues".
func (k *Issues) add(issue value) error {
	if issue.kind() != anObject {
		return issue.errorf(`an issue is %s, where {"fingerprint": "…"} belongs`, issue.kind())
	}
	members := k.members(issue, "fingerprint", "signature", "link", "fixed_in", "workaround")
	for _, key := range []string{"fingerprint", "link", "fixed_in", "workaround"} {
		if err := k.checkText(members[key]); err != nil {
			return err
		}
	}
	if err := k.checkVersion(members["fixed_in"]); err != nil {
		return err
	}

	// A valid signature names the bug more exactly than the fingerprint beside it.
	// Any other "signature" beside a fingerprint may be the maintainer's own key.
	name, signature := members["fingerprint"], members["signature"]
	switch {
	case name.kind() == nothing && signature.kind() == nothing:
		return issue.errorf(`this issue has no "fingerprint" or "signature"`)
	case name.kind() == nothing || triage.ValidFingerprint(strings.ToLower(signature.text())):
		name = signature
	case signature.kind() != nothing:
		k.warn(signature, "signature %s is ignored, since it is not 16 hex digits", signature.excerpt())
	}
	id := strings.ToLower(name.text())
	if !triage.ValidFingerprint(id) {
		return name.errorf("%s %s is not 16 hex digits in quotes", name.key, name.excerpt())
	}
	if _, twice := k.listed[id]; twice {
		return name.errorf("%s %s is listed twice", name.key, id)
	}
	k.listed[id] = diag.Known{Link: members["link"].text(), FixedIn: members["fixed_in"].text(), Workaround: members["workaround"].text()}
	return nil
}

func (k *Issues) checkText(v value) error {
	switch v.kind() {
	case aNumber: // a tool that saved the file may have turned 0.10 into 0.1
		return v.errorf("%s is the number %s; put it in quotes", v.key, v.excerpt())
	case aList, anObject, aBoolean:
		return v.errorf("%s is %s, where text in quotes belongs", v.key, v.kind())
	}
	if strings.ContainsRune(v.text(), unicode.ReplacementChar) {
		k.warn(v, "%s has a character that could not be read; save the file as UTF-8", v.key)
	}
	return nil
}

func (k *Issues) checkVersion(v value) error {
	fixedIn := v.text()
	if fixedIn == "" {
		return nil
	}
	if !startsAsVersion(fixedIn) {
		return v.errorf("fixed_in %s is not a version such as 1.6.1", v.excerpt())
	}
	if _, ordered := Compare(fixedIn, fixedIn); !ordered {
		k.warn(v, "fixed_in %s is not a semantic version, so no crash is flagged as its regression", v.excerpt())
	}
	return nil
}

// startsAsVersion reports whether s has only numbers before any "-" or "+".
// The format allows any text after those, which semantic versioning does not.
func startsAsVersion(s string) bool {
	numbers, _, _ := strings.Cut(strings.TrimPrefix(s, "v"), "+")
	numbers, _, _ = strings.Cut(numbers, "-")
	return numbers != "" && strings.Trim(numbers, "0123456789.") == ""
}

// members returns an object's value for each of keys, whatever their case. A
// missing one is nothing, on the object's line. Another key that resembles a
// missing one gets a warning.
func (k *Issues) members(object value, keys ...string) map[string]value {
	members, children := map[string]value{}, object.children()
	for _, key := range keys {
		var found, similar value
		for _, child := range children {
			switch {
			case child.kind() == nothing:
			case !strings.EqualFold(child.key, key):
				if resembles(child.key, key) {
					similar = child
				}
			case found.kind() != nothing:
				k.warn(found, "this %q is ignored, since line %d has another", key, child.line)
				found = child
			default:
				found = child
			}
		}
		if found.kind() == nothing && similar.kind() != nothing {
			k.warn(similar, "%.40q is ignored; did you mean %q?", similar.key, key)
		}
		members[key] = value{key: key, raw: found.raw, line: cmp.Or(found.line, object.line)}
	}
	return members
}

// resembles reports whether a person who typed one key probably meant the other:
// one starts the other, or they differ in at most two neighbouring letters.
func resembles(typed, key string) bool {
	a, b := letters(typed), letters(key)
	shared := 0
	for a != "" && b != "" && a[0] == b[0] {
		a, b, shared = a[1:], b[1:], shared+1
	}
	if a == "" || b == "" {
		return shared >= 3
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 2 && len(b) <= 2
}

func letters(key string) string {
	words := strings.FieldsFunc(key, func(r rune) bool { return !unicode.IsLetter(r) })
	return strings.ToLower(strings.Join(words, ""))
}

func (k *Issues) warn(at value, format string, args ...any) {
	if len(k.Warnings) < maxWarnings {
		k.Warnings = append(k.Warnings, fmt.Sprint(at.errorf(format, args...)))
	}
}
