package scrub

import (
	"encoding/base64"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/plugsafe/plugsafe/internal/diag/printable"
)

// runLength is how many bytes a text must share with a secret.
const runLength = 6

// A run is up to runLength bytes in lower case, packed into a number.
type run uint64

func (r run) push(c byte) run { return (r<<8 | run(folded[c])) & (1<<(8*runLength) - 1) }

func (r run) isFull() bool { return r>>(8*(runLength-1)) != 0 }

// folded holds each byte in lower case, and 0 for a gap. A table is faster here
// than comparisons, whose outcome a processor cannot guess for a random key.
var folded = func() (table [256]byte) {
	for c := range table {
		if !isSpace(byte(c)) && c != '+' {
			table[c] = lower(byte(c))
		}
	}
	return table
}()

// isGap reports whether a byte is left out of runs. So a secret is found where a
// line break was put into it, or where a URL writes its spaces as plus signs.
func isGap(c byte) bool { return folded[c] == 0 }

// A filter is a set of runs that may also seem to hold a few others: a Bloom
// filter, with the three bits of a run in one word.
type filter []uint64

// newFilter returns a filter for about some number of runs. Its size is a power of two.
func newFilter(runs int) filter { return make(filter, 1<<min(bits.Len(uint(runs)), 20)) }

func (f filter) place(r run) (word *uint64, mask uint64) {
	hash := uint64(r) * 0x9e3779b97f4a7c15 // Fibonacci hashing: the high bits are the best mixed
	return &f[int(hash>>26)&(len(f)-1)], 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63)
}

// add puts in each run of a text, and returns the last.
func (f filter) add(text string) (last run) {
	for _, c := range []byte(text) {
		if !isGap(c) {
			last = last.push(c)
			word, mask := f.place(last)
			*word |= mask
		}
	}
	return last
}

// eachShared calls found with each run of a text that f seems to hold, and returns
// the text's last run.
func (f filter) eachShared(text string, found func(run)) (last run) {
	for _, c := range []byte(text) {
		if !isGap(c) {
			last = last.push(c)
			if word, mask := f.place(last); *word&mask == mask && last.isFull() {
				found(last)
			}
		}
	}
	return last
}

// matchSecrets returns the places in text that show a secret, in no order. The
// secrets may be far longer than the text, so it keeps only those of their runs
// that the text seems to have too.
func matchSecrets(text string, secrets []string) (spans []span) {
	inText := newFilter(len(text))
	eachReading(text, func(r reading) { inText.add(r.text) })

	shared, short := map[run]bool{}, shortSecrets{}
	for _, secret := range secrets {
		eachSpelling(secret, func(spelling string) {
			short.note(inText.eachShared(spelling, func(r run) { shared[r] = true }))
		})
	}
	if len(shared) == 0 && len(short) == 0 {
		return nil
	}

	eachReading(text, func(r reading) {
		found := func(sp span) { spans = appendSpan(spans, r.origin(sp)) }
		findRuns(r.text, shared, found)
		short.find(r.text, found)
	})
	return spans
}

func findRuns(text string, runs map[run]bool, found func(span)) {
	var r run
	for i := 0; len(runs) > 0 && i < len(text); i++ {
		if isGap(text[i]) {
			continue
		}
		r = r.push(text[i])
		if runs[r] {
			start := i
			for range runLength - 1 {
				start = skipBack(text, start, isGap) - 1
			}
			found(span{start, i + 1})
		}
	}
}

// shortSecrets holds the secrets that are shorter than a run.
type shortSecrets map[run]bool

// note is given a secret's last run, which for a short one is all of it.
func (s shortSecrets) note(last run) {
	if last != 0 && !last.isFull() {
		s[last] = true
	}
}

// find finds short secrets where they stand alone. Hiding each "1" or each
// "admin" inside a longer word would shred the text, and give the secret away.
func (s shortSecrets) find(text string, found func(span)) {
	for start := 0; len(s) > 0 && start < len(text); start++ {
		if isGap(text[start]) || joined(text, start) {
			continue
		}
		var r run
		for end, count := start, 1; end < len(text) && count < runLength; count++ {
			r = r.push(text[end])
			end++
			if !joined(text, end) && s[r] && (count > 1 || isValue(text, start)) {
				found(span{start, end})
			}
			end = skip(text, end, isGap)
		}
	}
}

// joined reports whether place i is inside a word, or beside the dot of a number
// such as a version or an address.
func joined(text string, i int) bool {
	isDot := func(i int) bool {
		return byteAt(text, i) == '.' && isDigit(byteAt(text, i-1)) && isDigit(byteAt(text, i+1))
	}
	return (isWord(byteAt(text, i-1)) && isWord(byteAt(text, i))) || isDot(i-1) || isDot(i)
}

// isValue reports whether the one character at i is written as a value: alone,
// in quotes or after an equals sign. Elsewhere it is a count or a word of prose.
func isValue(text string, i int) bool {
	return len(text) == 1 || oneOf(`"'=`)(byteAt(text, i-1))
}

// eachSpelling calls found with a secret, and with what a program may have made
// of it before printing it. What printing does is undone by eachReading.
func eachSpelling(secret string, found func(string)) {
	secret = strings.TrimSpace(secret)
	foundWithHalves(secret, found)
	if decoded, ok := decodeBase64(secret); ok {
		foundWithHalves(decoded, found)
	}
	// The text has been cleaned, and a run folds the case of ASCII only.
	if !printable.IsASCII(secret) {
		found(printable.Clean(secret))
		found(strings.ToLower(secret))
		found(strings.ToUpper(secret))
	}
	// A reading also undoes what only looks like an escape in the secret.
	eachUnescaped(secret, func(r reading) { foundWithHalves(r.text, found) })
}

// foundWithHalves adds each half of "user:password" that is too short to share
// a run with the whole.
func foundWithHalves(secret string, found func(string)) {
	found(secret)
	user, password, ok := strings.Cut(secret, ":")
	if !ok || strings.HasPrefix(password, "//") {
		return
	}
	for _, half := range []string{user, password} {
		if 2 < len(half) && len(half) < runLength && all(half, func(c byte) bool { return '"' < c && c < utf8.RuneSelf }) {
			found(half)
		}
	}
}

// decodeBase64 decodes a secret that is base64 from end to end.
func decodeBase64(secret string) (string, bool) {
	const shortest = 8 // anything shorter is more likely a word
	if len(secret) < shortest {
		return "", false
	}
	encoding := base64.RawStdEncoding
	if strings.Contains(secret, "-") || strings.Contains(secret, "_") {
		encoding = base64.RawURLEncoding
	}
	var room [128]byte // saves most secrets an allocation
	decoded, err := encoding.AppendDecode(room[:0], []byte(strings.TrimRight(secret, "=")))
	if err != nil {
		return "", false
	}
	return string(decoded), true
}
