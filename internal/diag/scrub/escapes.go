package scrub

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxEscapes is how often a value may have been escaped: say, put into a URL
// that an error quotes, and that error into a JSON log line.
const maxEscapes = 3

// eachUnescaped calls found each time that one layer of escapes has been undone.
func eachUnescaped(text string, found func(reading)) {
	r := reading{text: text}
	for range maxEscapes {
		if !mayHaveEscape(r.text) {
			return
		}
		next := unescape(r)
		if next.text == r.text {
			return
		}
		r = next
		found(r)
	}
}

func mayHaveEscape(text string) bool {
	return strings.Contains(text, `\`) || strings.Contains(text, "%") || strings.Contains(text, "&")
}

// unescape undoes one layer of the escapes of Go, JSON, URLs and XML. The
// libraries for those refuse a text with any stray backslash or percent sign, and
// do not say where each byte came from.
func unescape(r reading) reading {
	out := make([]byte, 0, len(r.text))
	places := make([]int, 0, len(r.text)+1)
	place := func(i int) int {
		if r.places == nil {
			return i
		}
		return r.places[i]
	}
	for i := 0; i < len(r.text); {
		plain, size := readEscape(r.text[i:])
		if size == 0 {
			plain, size = r.text[i:i+1], 1
		}
		out = append(out, plain...)
		for range len(plain) {
			places = append(places, place(i))
		}
		i += size
	}
	return reading{text: string(out), places: append(places, place(len(r.text)))}
}

// readEscape returns what the escape at the start of s stands for, and its size,
// which is 0 if there is none.
func readEscape(s string) (plain string, size int) {
	switch s[0] {
	case '%':
		if code, ok := parseCode(s[1:min(3, len(s))], 16); ok && len(s) >= 3 {
			return string([]byte{byte(code)}), 3
		}
	case '\\':
		return readBackslash(s)
	case '&':
		return readEntity(s)
	}
	return "", 0
}

func readBackslash(s string) (plain string, size int) {
	if oneOf(`"'/`)(byteAt(s, 1)) {
		return s[1:2], 2
	}
	if len(s) >= 12 && s[1] == 'u' && s[6:8] == `\u` { // JSON writes some characters as a pair
		high, _ := parseCode(s[2:6], 16)
		low, _ := parseCode(s[8:12], 16)
		if code := utf16.DecodeRune(high, low); code != utf8.RuneError {
			return string(code), 12
		}
	}
	code, multibyte, rest, err := strconv.UnquoteChar(s, 0)
	switch {
	case err != nil:
		return "", 0
	case multibyte:
		return string(code), len(s) - len(rest)
	}
	return string([]byte{byte(code)}), len(s) - len(rest)
}

func readEntity(s string) (plain string, size int) {
	const longest = len("&#x10FFFF;")
	name, _, ok := strings.Cut(s[1:min(len(s), longest)], ";")
	if !ok {
		return "", 0
	}
	size = len(name) + len("&;")
	switch name {
	case "amp":
		return "&", size
	case "lt":
		return "<", size
	case "gt":
		return ">", size
	case "quot":
		return `"`, size
	case "apos":
		return "'", size
	}
	digits, numbered := strings.CutPrefix(name, "#")
	base := 10
	if strings.HasPrefix(digits, "x") {
		digits, base = digits[1:], 16
	}
	if code, ok := parseCode(digits, base); ok && numbered {
		return string(code), size
	}
	return "", 0
}
