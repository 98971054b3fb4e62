package scrub

import "strings"

// shapeSpans finds the credentials that can be told without knowing them: by the
// form that their issuer gives them, or by what stands before them.
func shapeSpans(text string) (spans []span) {
	done := 0 // nothing before it needs a second look, which keeps the time linear
	found := func(sp span) {
		if sp.start < sp.end {
			spans, done = append(spans, sp), sp.end
		}
	}
	for i := 0; i < len(text); i = max(i+1, done) {
		switch c := text[i]; {
		case c == ':' && strings.HasPrefix(text[i:], "://"):
			found(urlPassword(text, i+len("://")))
		case c == ':' || c == '=':
			found(assignedSecret(text, i))
		case c == '-':
			found(privateKey(text, i))
		case c == '"':
			found(urlErrorPiece(text, i))
		case (isSpace(c) || c == '%') && endsWith(text[:i], "bearer"):
			found(bearerToken(text, i))
		}
	}
	eachStretch(text, isToken, shortestToken, func(at span) { found(issuedToken(text, at)) })
	return spans
}

// An issuer marks its tokens, so that scanners can find them.
type issuer struct {
	marks []string
	// tail is how many bytes at least follow the mark.
	tail int
	// inside is set if the mark is not at the token's start.
	inside bool
	// class holds the tail's bytes, if not all those of isToken.
	class func(byte) bool
}

const shortestToken = len("xoxb-") + 10

var issuers = []issuer{
	{marks: []string{"AKIA", "ASIA", "ABIA", "ACCA"}, tail: 16, class: isAlnum},                  // AWS
	{marks: []string{"AIza", "ya29.", "GOCSPX-"}, tail: 20},                                      // Google
	{marks: []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-"}, tail: 20}, // GitHub, GitLab
	{marks: []string{"xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-"}, tail: 10},            // Slack
	{marks: []string{"sk_live_", "sk_test_", "rk_live_", "rk_test_"}, tail: 16},                  // Stripe
	{marks: []string{"sk-", "doo_v1_", "dop_v1_", "dor_v1_"}, tail: 32},                          // OpenAI, DigitalOcean
	{marks: []string{"hvs.", "hvb.", "hvr."}, tail: 20},                                          // Vault
	{marks: []string{".atlasv1."}, tail: 20, inside: true},                                       // HCP Terraform
	{marks: []string{"Q~"}, tail: 30, inside: true},                                              // Entra ID
	{marks: []string{"eyJ"}, tail: 16},                                                           // a JSON Web Token
}

func isToken(c byte) bool { return isWord(c) || c == '.' || c == '-' || c == '~' }

// issuedToken looks for an issuer's mark in one stretch of a token's bytes.
func issuedToken(text string, at span) span {
	text = strings.TrimRight(text[:at.end], ".") // a full stop is not the token's
	if len(text) < at.start {
		return span{}
	}
	for _, by := range issuers {
		for _, mark := range by.marks {
			i := strings.Index(text[at.start:], mark)
			if i < 0 || (!by.inside && !startsWord(text, at.start+i)) {
				continue
			}
			start, tail, end := at.start+i, at.start+i+len(mark), len(text)
			if by.inside {
				start = at.start
			}
			if by.class != nil {
				end = skip(text, tail, by.class)
			}
			if end-tail >= by.tail {
				return span{start, end}
			}
		}
	}
	return span{}
}

// startsWord takes an escape before i, such as \n or %20, for a space.
func startsWord(text string, i int) bool {
	return !isAlnum(byteAt(text, i-1)) || byteAt(text, i-2) == '\\' || byteAt(text, i-3) == '%'
}

// privateKey finds a PEM block that starts at i. One that was cut off is hidden
// to the end of the text.
func privateKey(text string, i int) span {
	const begin, end, dashes = "-----BEGIN ", "-----END ", "-----"
	if !strings.HasPrefix(text[i:], begin) {
		return span{}
	}
	isLabel := func(c byte) bool { return isUpper(c) || c == ' ' }
	if !strings.Contains(text[i:skip(text, i+len(begin), isLabel)], "PRIVATE KEY") {
		return span{}
	}
	_, last, _ := strings.Cut(text[i:], end)
	after := strings.TrimPrefix(last[skip(last, 0, isLabel):], dashes)
	return span{i, len(text) - len(after)}
}

// urlPassword finds the password, or the lone token, of a URL whose "://" ends at i.
func urlPassword(text string, i int) span {
	const shortestToken, longestPassword = 20, 256
	colon := skip(text, i, noneOf(" \t\n/:@"))
	if byteAt(text, colon) == '@' && colon-i >= shortestToken {
		return span{i, colon}
	}
	if byteAt(text, colon) != ':' || byteAt(text, i) == '[' {
		return span{}
	}
	start := colon + 1
	afterDigits := skip(text, start, isDigit)
	if afterDigits > start && byteAt(text, afterDigits) == '/' { // a port and a path
		return span{}
	}
	// People leave any character in a password unescaped, "@" and "/" too.
	rest := text[start:min(len(text), start+longestPassword)]
	rest = rest[:skip(rest, 0, noneOf(" \t\n"))]
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		return span{start, start + at}
	}
	// url.Parse cuts a URL at a "#" in its password, and quotes what came before.
	if piece, _, _ := strings.Cut(rest, `"`); strings.HasPrefix(text[start+len(piece):], `": invalid `) {
		return span{start, start + len(piece)}
	}
	return span{}
}

// urlErrorPiece finds the piece of a password that url.Parse quotes from i on.
// It can be shorter than a run.
func urlErrorPiece(text string, i int) span {
	if !endsWith(text[:i], "invalid port ") && !endsWith(text[:i], "invalid url escape ") {
		return span{}
	}
	return quoted(text, i)
}

// bearerToken finds the token after the word "Bearer", which ends at i.
func bearerToken(text string, i int) span {
	start := skip(text, i, isSpace)
	if strings.HasPrefix(text[i:], "%20") {
		start = i + len("%20")
	}
	return unlessProse(text, span{start, skip(text, start, func(c byte) bool { return isToken(c) || oneOf("+/=")(c) })})
}

// unlessProse returns sp, unless it holds what may be an ordinary word.
func unlessProse(text string, sp span) span {
	const longestWord = 15
	word := text[sp.start:sp.end]
	afterLetters := word[skip(word, 0, isLetter):]
	if len(word) <= longestWord && len(afterLetters) < 4 {
		return span{}
	}
	return sp
}

// assignedSecret finds the value after the ":" or "=" at i, if the name before it
// is that of a secret.
func assignedSecret(text string, i int) span {
	name := text[:skipBack(text, i, oneOf(" \t\\\"'"))]
	switch {
	case endsWith(name, "authorization"):
		return authorization(text, i+1)
	case text[i] == '=' && isSignatureParameter(name):
		return span{i + 1, skip(text, i+1, noneOf(" \t\n&\"'"))}
	case !SecretKey(name):
		return span{}
	}
	after := i + 1
	if strings.HasPrefix(text[i:], "=>") {
		after++
	}
	start := skip(text, after, isSpace)
	if value := quoted(text, skipWrapper(text, start)); value.end > 0 {
		return value
	}
	if oneOf(`=\'`)(byteAt(text, start)) { // such as "token == nil"
		return span{}
	}
	if text[i] == ':' && start > after { // after a colon and a space comes prose as often as a value
		return unlessProse(text, span{start, skip(text, start, noneOf(" \t\n\"'"))})
	}
	return span{start, skip(text, start, noneOf(" \t\n\"&;,"))}
}

func isSignatureParameter(name string) bool {
	if !endsWith(name, "sig") && !endsWith(name, "signature") {
		return false
	}
	start := skipBack(name, len(name), func(c byte) bool { return isLetter(c) || c == '-' })
	return oneOf("?&")(byteAt(name, start-1))
}

// authorization finds the credential in the header's value, which starts near i.
// The scheme, such as "Basic", stays.
func authorization(text string, i int) span {
	isCredential := noneOf(" \t\n\"'\\]")
	start := skip(text, i, oneOf(" \t\n\\\"'["))
	scheme := skip(text, start, func(c byte) bool { return isWord(c) || c == '-' })
	for _, start := range []int{skip(text, scheme, oneOf(" ")), start} {
		if end := skip(text, start, isCredential); start != scheme && end-start >= 4 {
			return span{start, end}
		}
	}
	return span{}
}

// skipWrapper passes what go-cty, tftypes and the framework print before a
// string: cty.StringVal(, tftypes.String< or basetypes.StringValue{state:0x2, value:.
func skipWrapper(text string, i int) int {
	dot := skip(text, i, isWord)
	if dot == i || byteAt(text, dot) != '.' {
		return i
	}
	switch open := skip(text, dot+1, isWord); byteAt(text, open) {
	case '(', '<':
		return open + 1
	case '{':
		return skip(text, open+1, func(c byte) bool { return isWord(c) || oneOf(":, ")(c) })
	}
	return i
}

// quoted returns what is between the quotes that open at i, or the zero span if
// none do. Quotes that were themselves quoted are \" on both sides.
func quoted(text string, i int) span {
	for _, quote := range []string{`\"`, `"`, `'`} {
		if !strings.HasPrefix(text[i:], quote) {
			continue
		}
		start := i + len(quote)
		end := start
		for end < len(text) && text[end] != '\n' && !strings.HasPrefix(text[end:], quote) {
			if text[end] == '\\' {
				end++
			}
			end++
		}
		return span{start, min(end, len(text))}
	}
	return span{}
}
