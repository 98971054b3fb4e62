package scrub

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/lazy"
)

// A shape is a well-known kind of credential. Its pattern's first group is
// hidden. Patterns are slow, so one is compiled and run only on a hint.
type shape struct {
	hints   []hint
	pattern func() *regexp.Regexp
}

// A hint is a text in lower case, and the letters that a text must have to hold it.
type hint struct {
	text    string
	letters uint64
}

func lettersOf(text string) (set uint64) {
	for i := range len(text) {
		set |= 1 << (text[i] % 64)
	}
	return set
}

func newShape(pattern string, hints ...string) shape {
	s := shape{pattern: lazy.Regexp(pattern)}
	for _, text := range hints {
		s.hints = append(s.hints, hint{text, lettersOf(text)})
	}
	return s
}

const (
	secretName = `(?:passw(?:or)?d|passphrase|secret|token|credentials?|(?:api|access|account|private|secret)[_-]?key)`
	// wrapper is how go-cty, tftypes and the framework print a string.
	wrapper    = `(?:\w+\.\w+(?:[(<]|\{[\w:, ]*))?`
	quotedText = `\\"(?:[^\\\n]|\\[^"])*|"(?:[^"\\\n]|\\.)*|'[^'\n]*`
)

var secretHints = []string{"passw", "passphrase", "secret", "token", "credential", "key"}

var shapes = []shape{
	newShape(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$))`, "private key"),
	newShape(`((?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16})`, "akia", "asia", "abia", "acca"),
	newShape(`(AIza[\w-]{35}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,})`, "aiza", "ya29.", "gocspx-"),
	newShape(`(gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w.-]{20,})`, "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat-"),
	newShape(`\b(xox[abeprs]-[\w-]{10,}|[sr]k_(?:live|test)_\w{16,}|sk-[\w-]{32,}|do[opr]_v1_\w{32,})`, "xox", "k_live_", "k_test_", "sk-", "_v1_"),
	newShape(`\b(hv[sbr]\.[\w-]{20,}|\w{14}\.atlasv1\.[\w=-]{20,})`, "hvs.", "hvb.", "hvr.", ".atlasv1."),
	newShape(`([\w~.-]{3}\dQ~[\w~.-]{30,})`, "q~"), // an Entra ID client secret
	newShape(`(eyJ[\w-]{6,}\.[\w-]{2,}\.[\w-]*)`, "eyj"),
	newShape(`(?i)\bbearer(?:\s+|%20)([\w.~+/=-]{16,}|[a-z]*[\d._~+/=-][\w.~+/=-]{3,})`, "bearer"),
	newShape(`(?i)authorization[\\"']*\s*[:=][\s\\"'\[]*(?:[a-z][\w-]* +)?([^\s"'\\\]]{4,})`, "authorization"),
	newShape(`://[^\s/:@]*:(\d+|\d*[^\s\d/]\S*)@`, "@"), // not a port and a path
	newShape(`://([\w.-]{20,})@`, "@"),
	newShape(`(?i)[?&](?:sig|signature|x-amz-signature|x-goog-signature)=([^\s&"']+)`, "sig"),
	newShape(`(?i)`+secretName+`[\\"']*\s*(?:=>|[=:])\s*`+wrapper+`(`+quotedText+`)`, secretHints...),
	newShape(`(?i)`+secretName+`(?: ?= ?|:)([^\s"'\\&;,=][^\s"&;,]*)`, secretHints...),
	// After a colon and a space comes prose as often as a value.
	newShape(`(?i)`+secretName+`: +([^\s"']{16,}|[a-z]*[\d_+/=!#$%*@][^\s"']{3,})`, secretHints...),
}

func shapeSpans(text string) []span {
	var spans []span
	lower := strings.ToLower(text)
	letters := lettersOf(lower)
	for _, sh := range shapes {
		if !slices.ContainsFunc(sh.hints, func(h hint) bool { return h.letters&^letters == 0 && strings.Contains(lower, h.text) }) {
			continue
		}
		for _, m := range sh.pattern().FindAllStringSubmatchIndex(text, -1) {
			// The opening quote stays, as the closing one does.
			start := m[3] - len(strings.TrimLeft(text[m[2]:m[3]], `\"'`))
			if start < m[3] {
				spans = append(spans, span{start, m[3]})
			}
		}
	}
	return spans
}

var secretKey = lazy.Regexp(`(?i)` + secretName + `$`)

// SecretKey reports whether a name, such as "db_password", is that of a secret.
func SecretKey(name string) bool {
	lower := strings.ToLower(name)
	return slices.ContainsFunc(secretHints, func(hint string) bool { return strings.Contains(lower, hint) }) &&
		secretKey().MatchString(name)
}
