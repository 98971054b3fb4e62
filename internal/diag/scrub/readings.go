package scrub

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// A reading is a text, or a part of one, with some way of printing undone.
type reading struct {
	text string
	// places holds where each byte of text starts in the original, and then where
	// the last one ends. It is nil for the original itself.
	places []int
	// encoded is set instead for a stretch of hex, base64 or the like. Nobody can
	// read that, so it is hidden whole.
	encoded *span
}

// origin returns the place in the original of a part of the reading.
func (r reading) origin(sp span) span {
	switch {
	case r.encoded != nil:
		return *r.encoded
	case r.places == nil:
		return sp
	}
	// One escape can stand for several bytes, which all start at its place.
	for sp.end < len(r.text) && r.places[sp.end] == r.places[sp.end-1] {
		sp.end++
	}
	return span{r.places[sp.start], r.places[sp.end]}
}

// A decoder finds the stretches of a text that are in one encoding, and calls
// found with what each may stand for.
type decoder func(text string, found func(at span, decoded []byte))

var decoders = []decoder{readBase64, readHex, readByteLists, readExponents}

// eachReading calls found with text itself and with every other reading of it.
// Together they are at most a fixed multiple of its length.
func eachReading(text string, found func(reading)) {
	withDecoded := func(r reading) {
		found(r)
		foundDecoded := func(at span, decoded []byte) {
			encoded := r.origin(at)
			found(reading{text: string(decoded), encoded: &encoded})
		}
		for _, decode := range decoders {
			decode(r.text, foundDecoded)
		}
	}
	withDecoded(reading{text: text})
	eachUnescaped(text, withDecoded)
}

// base64Values holds the value of each digit of both alphabets, and -1 for any
// other byte.
var base64Values = func() (values [256]int8) {
	const shared = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	for c := range values {
		values[c] = int8(max(strings.IndexByte(shared+"+/", byte(c)), strings.IndexByte(shared+"-_", byte(c))))
	}
	return values
}()

func isBase64(c byte) bool { return base64Values[c] >= 0 }

// readBase64 cannot tell where in a stretch the encoding starts, so it tries each
// of the four alignments. Package base64 would refuse most of those.
func readBase64(text string, found func(span, []byte)) {
	var decoded []byte
	eachStretch(text, isBase64, 3, func(at span) {
		stretch := text[at.start:at.end]
		at.end = skip(text, at.end, oneOf("="))
		if all(stretch[1:], isLower) && at.end-at.start == len(stretch) { // a word of prose
			return
		}
		for start := range min(4, len(stretch)-2) {
			decoded = decoded[:0]
			pending, count := 0, 0 // the bits that are not yet a byte
			for i := start; i < len(stretch); i++ {
				pending, count = pending<<6|int(base64Values[stretch[i]]), count+6
				if count >= 8 {
					count -= 8
					decoded = append(decoded, byte(pending>>count))
				}
			}
			found(at, decoded)
		}
	})
}

// readHex reads what %x and %X print, from an even and from an odd place.
func readHex(text string, found func(span, []byte)) {
	var decoded []byte
	eachStretch(text, isHex, 6, func(at span) {
		for start := range 2 {
			decoded = decoded[:0]
			for i := at.start + start; i+2 <= at.end; i += 2 {
				n, _ := strconv.ParseUint(text[i:i+2], 16, 8)
				decoded = append(decoded, byte(n))
			}
			found(at, decoded)
		}
	})
}

// readByteLists reads a number for each byte or character, as %v, % x and %#v
// print them.
func readByteLists(text string, found func(span, []byte)) {
	const shortest = 3
	if !has(text, isDigit) {
		return
	}
	for _, base := range []int{10, 16} {
		var list span
		var decoded []byte
		flush := func() {
			if len(decoded) >= shortest {
				found(list, decoded)
			}
			decoded = decoded[:0]
		}
		eachStretch(text, isAlnum, 1, func(at span) {
			n, ok := parseCode(text[at.start:at.end], base)
			if !ok || !all(text[list.end:at.start], oneOf(" ,:")) {
				flush()
			}
			if len(decoded) == 0 {
				list.start = at.start
			}
			list.end = at.end
			switch {
			case ok && n <= 0xff:
				decoded = append(decoded, byte(n))
			case ok:
				decoded = utf8.AppendRune(decoded, n)
			}
		})
		flush()
	}
}

// parseCode reads the number of a byte or a character.
func parseCode(digits string, base int) (code rune, ok bool) {
	isDigitOfBase := isDigit
	if base == 16 {
		digits, isDigitOfBase = strings.TrimPrefix(strings.TrimPrefix(digits, "0x"), "0X"), isHex
	}
	if digits == "" || len(digits) > 8 || !all(digits, isDigitOfBase) {
		return 0, false
	}
	n, _ := strconv.ParseUint(digits, base, 32)
	return rune(n), n <= utf8.MaxRune
}

// readExponents reads a number such as 4.8e+11, which is how Go prints a large
// one that has been through JSON.
func readExponents(text string, found func(span, []byte)) {
	for from := 0; ; {
		i := strings.IndexByte(text[from:], '+')
		if i < 0 {
			return
		}
		plus := from + i
		from = plus + 1
		if lower(byteAt(text, plus-1)) != 'e' {
			continue
		}
		at := span{skipBack(text, plus-1, func(c byte) bool { return isDigit(c) || c == '.' }), skip(text, from, isDigit)}
		if n, err := strconv.ParseFloat(text[at.start:at.end], 64); err == nil && n < 1e40 {
			found(at, strconv.AppendFloat(nil, n, 'f', -1, 64))
		}
	}
}
