package scrub

import (
	"strings"
	"unicode/utf8"
)

// Scrubbing runs on every crash, so it is written with these tests of single
// bytes. A regular expression would take longer to compile than the whole crash
// takes to report.

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isWord(c byte) bool   { return isAlnum(c) || c == '_' }
func isSpace(c byte) bool  { return c == ' ' || ('\t' <= c && c <= '\r') }
func isHex(c byte) bool    { return isDigit(c) || ('a' <= lower(c) && lower(c) <= 'f') }

// continuesWord counts every byte of a character outside ASCII as a letter, so
// that no span ends in the middle of one.
func continuesWord(c byte) bool { return isAlnum(c) || c >= utf8.RuneSelf }

func lower(c byte) byte {
	if isUpper(c) {
		return c + 'a' - 'A'
	}
	return c
}

// byteAt returns 0 for a place outside text.
func byteAt(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// skip returns the first place from i on whose byte is not of a class.
func skip(text string, i int, class func(byte) bool) int {
	for i < len(text) && class(text[i]) {
		i++
	}
	return i
}

// skipBack is skip towards the start of text. It returns the start of the bytes
// of a class that end at i.
func skipBack(text string, i int, class func(byte) bool) int {
	for i > 0 && class(text[i-1]) {
		i--
	}
	return i
}

// oneOf returns the class of the given bytes, and noneOf that of all others.
func oneOf(set string) func(byte) bool {
	return func(c byte) bool { return strings.IndexByte(set, c) >= 0 }
}

func noneOf(set string) func(byte) bool {
	return func(c byte) bool { return strings.IndexByte(set, c) < 0 }
}

// has reports whether any byte of text is of a class, and all whether each is.
func has(text string, class func(byte) bool) bool {
	return skip(text, 0, func(c byte) bool { return !class(c) }) < len(text)
}

func all(text string, class func(byte) bool) bool { return skip(text, 0, class) == len(text) }

// eachStretch calls found with each longest stretch of bytes of a class, if it
// has at least the given length.
func eachStretch(text string, class func(byte) bool, shortest int, found func(span)) {
	for start := 0; start+shortest <= len(text); {
		end := skip(text, start, class)
		if end-start >= shortest {
			found(span{start, end})
		}
		start = end + 1
	}
}

// endsWith is strings.HasSuffix for a suffix in lower case and a text in any.
func endsWith(text, suffix string) bool {
	start := len(text) - len(suffix)
	return start >= 0 && lower(text[start]) == suffix[0] && strings.EqualFold(text[start:], suffix)
}
