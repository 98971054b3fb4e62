package scrub

// Generated hides the words that look made by a machine, as keys and tokens do:
// long, with both letters and digits, however they are printed. It is for text
// that may hold a secret which nobody could tell us of. Most ids go too.
func Generated(text string) string {
	const shortest = 12
	var spans []span
	isPart := func(c byte) bool { return isWord(c) || oneOf("-+~!@#$%^*")(c) }
	eachReading(text, func(r reading) {
		eachStretch(r.text, isPart, shortest, func(at span) {
			if looksGenerated(r.text[at.start:at.end]) {
				// A key in base64 goes on past a slash.
				at.end = skip(r.text, at.end, func(c byte) bool { return isPart(c) || c == '/' })
				spans = appendSpan(spans, r.origin(at))
			}
		})
	})
	return hide(text, spans)
}

func looksGenerated(word string) bool {
	digits := 0
	for _, c := range []byte(word) {
		if isDigit(c) {
			digits++
		}
	}
	isName := digits <= 2 && ReadsAsName(word) // such as aws_route53_record
	return digits > 0 && has(word, isLetter) && !isName && !isDate(word)
}

// isDate reports whether a word is the start of a time such as 2006-01-02T15:04:05.
func isDate(word string) bool {
	return len(word) == len("2006-01-02T15") && word[4] == '-' && word[10] == 'T'
}

// ReadsAsName reports whether text looks like a name in code or a version, such as
// "ReadResource", "aws_s3_bucket" or "1.15.5", and not like a key or an encoding.
func ReadsAsName(text string) bool {
	for i := range len(text) {
		c, next := text[i], byteAt(text, i+1)
		switch {
		case !isWord(c) && noneOf(" ./-")(c):
			return false
		case isUpper(c) && !isLower(next), isDigit(c) && (isLetter(next) || next == ' '):
			return false
		}
	}
	return true
}
