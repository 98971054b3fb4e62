package scrub

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/printable"
)

const (
	// A secret shorter than this is hidden only as a whole word: a sensitive
	// "1" must not shred the rest of the message.
	minAnywhere = 4
	// A line of a longer secret is a secret itself from this length on.
	minLine = 8
)

// A form is one spelling of a secret.
type form struct {
	text   string
	base64 bool
}

func formsOf(secret string) []form {
	trimmed := strings.TrimSpace(secret)
	if trimmed == "" {
		return nil
	}
	quoted := unwrap(strconv.Quote(trimmed))
	asJSON := jsonText(trimmed)
	texts := []string{
		printable.Clean(trimmed), quoted, unwrap(strconv.Quote(quoted)), unwrap(strconv.QuoteToASCII(trimmed)),
		asJSON, jsonText(asJSON), jsonText(quoted),
		strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(asJSON),
		url.QueryEscape(trimmed), url.PathEscape(trimmed), url.User(trimmed).String(),
		(&url.URL{Path: trimmed}).EscapedPath(), strings.ReplaceAll(url.QueryEscape(trimmed), "+", "%20"),
	}
	if strings.Contains(trimmed, "\n") {
		for _, line := range strings.Split(trimmed, "\n") {
			if line = printable.Clean(strings.TrimSpace(line)); len(line) >= minLine {
				texts = append(texts, line)
			}
		}
	}
	var forms []form
	if len(trimmed) < minAnywhere {
		forms = append(forms, form{text: base64.RawStdEncoding.EncodeToString([]byte(secret))})
	} else {
		texts = append(texts, hex.EncodeToString([]byte(trimmed)), unwrap(fmt.Sprint([]byte(trimmed)))) //nolint:staticcheck // the numbers that %v prints
		forms = base64Forms(trimmed)
	}
	for _, text := range texts {
		forms = append(forms, form{text: text})
	}
	return forms
}

// base64Forms covers a secret inside a longer encoded text, as in basic
// authentication: at each alignment, the characters that depend on it alone.
func base64Forms(secret string) []form {
	var forms []form
	for shift := range 3 {
		data := append(make([]byte, shift), secret...)
		from, to := (shift*8+5)/6, len(data)*8/6
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			forms = append(forms, form{text: encoding.EncodeToString(data)[from:to], base64: true})
		}
	}
	return forms
}

// appendSpans finds the occurrences that start before limit.
func (f form) appendSpans(spans []span, text string, limit int) []span {
	for from := 0; from < limit; {
		i := strings.Index(text[from:], f.text)
		if i < 0 {
			break
		}
		sp := span{from + i, from + i + len(f.text)}
		from = sp.start + 1
		if len(f.text) < minAnywhere &&
			((sp.start > 0 && isWord(text[sp.start-1])) || (sp.end < len(text) && isWord(text[sp.end]))) {
			continue
		}
		if f.base64 { // the characters on either side hold bits of the secret
			for sp.start > 0 && isBase64(text[sp.start-1]) {
				sp.start--
			}
			for sp.end < len(text) && (isBase64(text[sp.end]) || text[sp.end] == '=') {
				sp.end++
			}
			from = sp.end
		}
		spans = append(spans, sp)
	}
	return spans
}

func isBase64(c byte) bool { return isWord(c) || c == '+' || c == '/' || c == '-' }

func jsonText(s string) string {
	data, _ := json.Marshal(s) // a string always marshals
	return unwrap(string(data))
}

func unwrap(s string) string { return s[1 : len(s)-1] }
