package logtext

import (
	"slices"
	"strings"
)

// Loggers add the same words to every line, but for the numbers in them. The
// functions here compare lines by that shape.

// sameShape reports whether two words differ only in their numbers and ids.
func sameShape(a, b string) bool {
	rest, ok := cutShape(a, b)
	return ok && rest == ""
}

// cutShape removes from the start of a what has the shape of b.
func cutShape(a, b string) (rest string, ok bool) {
	if a == b {
		return "", true
	}
	for a != "" && b != "" {
		i, j := runLen(a), runLen(b)
		if a[:i] != b[:j] && (!hasDigit(a[:i]) || !hasDigit(b[:j])) {
			return "", false
		}
		a, b = a[i:], b[j:]
	}
	return a, b == ""
}

func runLen(s string) int {
	i := 0
	for i < len(s) && (isDigit(s[i]) || isLetter(s[i])) {
		i++
	}
	return max(i, 1)
}

func hasDigit(s string) bool {
	for i := range len(s) {
		if isDigit(s[i]) {
			return true
		}
	}
	return false
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

func firstWord(s string) (word, rest string) {
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	end := strings.IndexByte(s, ' ')
	if end < 0 {
		end = len(s)
	}
	if tab := strings.IndexByte(s[:end], '\t'); tab >= 0 {
		end = tab
	}
	return s[:end], s[end:]
}

func lastWord(s string) (rest, word string) {
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	i := len(s)
	for i > 0 && !isSpace(s[i-1]) {
		i--
	}
	return s[:i], s[i:]
}

// sharedWords counts the words of one shape with which two lines start.
func sharedWords(a, b string) (n int) {
	for ; ; n++ {
		var x, y string
		x, a = firstWord(a)
		y, b = firstWord(b)
		if x == "" || !sameShape(x, y) {
			return n
		}
	}
}

// dropWords removes n words from the start of s, and one space after them.
func dropWords(s string, n int) string {
	for range n {
		_, s = firstWord(s)
	}
	if n > 0 && s != "" {
		return s[1:]
	}
	return s
}

// TrimPrefix removes from line what has the shape of prefix. ok is false if the
// line starts otherwise, and so has another writer.
func TrimPrefix(line, prefix string) (rest string, ok bool) {
	for {
		var want, word string
		want, prefix = firstWord(prefix)
		if want == "" {
			return strings.TrimLeft(line, " \t"), true
		}
		word, rest = firstWord(line)
		switch glued, starts := cutShape(word, want); {
		case starts && glued == "", IsLevel(word) && IsLevel(want):
			line = rest
		case starts && prefix == "": // no space follows the prefix
			return glued + rest, true
		case rest == "" && sameShape(word+":", want): // hclog's empty message
			return "", true
		default:
			return line, false
		}
	}
}

// TrimSuffix removes from line what has the shape of suffix, if it is there.
func TrimSuffix(line, suffix string) string {
	glued, words := "", suffix
	if suffix != "" && !isSpace(suffix[0]) {
		glued, words = firstWord(suffix)
	}
	rest := line
	for _, want := range slices.Backward(strings.Fields(words)) {
		var word string
		rest, word = lastWord(rest)
		if !sameShape(word, want) {
			return line
		}
	}
	return strings.TrimSuffix(strings.TrimRight(rest, " \t"), glued)
}

// Payload returns where line starts to say more than the prefix that it shares
// with the line before it.
func Payload(line, previous string) (start int) {
	const reach = 8 // how many words may precede a prefix's timestamp
	for rest, plain, n := line, 0, 0; plain < 2 || n < reach; n++ {
		var word, other string
		word, rest = firstWord(rest)
		other, previous = firstWord(previous)
		if word == "" || !sameShape(word, other) {
			break
		}
		// Two plain words in a row are a repeated sentence, unless a time follows.
		isTime := isDigit(word[0]) && strings.Count(word, ":") >= 2
		last := word[len(word)-1]
		isPlain := last >= 'a' && last <= 'z' && !hasDigit(word)
		if isTime || (plain < 2 && !isPlain) {
			start, plain = len(line)-len(rest), 0
		} else {
			plain++
		}
	}
	return start
}

// IsLevel reports whether a word is a log level, such as "[DEBUG]".
func IsLevel(word string) bool {
	if len(word) > len(`level="debug"`) {
		return false
	}
	switch strings.Trim(strings.TrimPrefix(word, "level="), `[]:"`) {
	case "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "ERR":
		return true
	case "trace", "debug", "info", "warn", "error":
		return word[0] == '[' || strings.HasPrefix(word, "level=")
	}
	return false
}

// Writer reduces a line's prefix to what tells its writer from others: no
// times, counters or levels.
func Writer(prefix string) string {
	var b []byte
	for word, rest := firstWord(prefix); word != ""; word, rest = firstWord(rest) {
		digits, letters := 0, 0
		for i := range len(word) {
			if isDigit(word[i]) {
				digits++
			} else if isLetter(word[i]) {
				letters++
			}
		}
		isStamp := letters == 0 || (letters <= 2 && digits > 2)
		if isStamp || IsLevel(word) {
			continue
		}
		for ; word != ""; word = word[runLen(word):] {
			// A short number may name a writer, as in "worker-2"; an id does not.
			run := word[:runLen(word)]
			isShortNumber := hasDigit(run) && len(run) <= 3 && digits <= 2
			if isShortNumber || (isLetter(run[0]) && !hasDigit(run)) {
				b = append(b, run...)
			}
		}
	}
	return string(b)
}
