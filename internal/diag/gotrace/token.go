// Package gotrace is the one parser of the traces that Go's runtime prints, in
// any version.
//
// [Goroutines] and [Death] read what a process has just printed. In a pasted log
// the same lines come with prefixes, joined or mixed with others, so [Tokens]
// finds their parts wherever they stand, and package logs sorts those into
// traces. Either way the result is a [Trace], and [Trace.Crash] alone says what
// it shows: that is why a bug has one fingerprint however it reaches us.
package gotrace

import (
	"strconv"
	"strings"
)

// A Kind is a kind of token.
type Kind uint8

// The parts of a trace.
const (
	Panic   Kind = iota + 1 // "panic: "; the message follows
	Fatal                   // "fatal error: "; the message follows
	Signal                  // an empty token before "SIGSEGV: …" or Windows' "Exception 0x…", which is the message
	Remark                  // "[signal …]", or what the runtime says before it gives up
	System                  // "runtime stack:"
	Stack                   // a goroutine's header, for Header to read
	Call                    // Text is the function
	Place                   // Text is the file, and N the line
	Creator                 // Text is the function, and N the goroutine that it ran on
	Elided                  // N counts the frames, if the trace does
)

// Opens reports whether a failure's message follows a token of this kind.
func (k Kind) Opens() bool { return k == Panic || k == Fatal || k == Signal }

// A Token is one part of a trace, at line[Start:End].
type Token struct {
	Kind       Kind
	Start, End int
	Text       string
	N          int
	// Sure is set for a call with arguments and for a place with an offset:
	// prose and log prefixes have neither.
	Sure bool
}

const (
	// maxName bounds each look to the left or right, so that the time for a line
	// grows only with its length.
	maxName = 1024

	systemHeader   = "runtime stack:"
	creatorWords   = "created by"
	elidedWords    = "frames elided"
	exceptionWords = "Exception 0x"
)

// PanicWords stand before the colon and a panic's message. All but the first are
// those of programs and libraries that recover one, and print it themselves.
var PanicWords = []string{"panic", "Panic", "PANIC", "panic in function implementation", "panic recovered", "panicked"}

// Signals are those on which the runtime prints a trace.
var Signals = []string{"SIGSEGV", "SIGABRT", "SIGQUIT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP", "SIGSYS"}

// remarks follow "runtime:".
var remarks = []string{" goroutine stack exceeds", " program exceeds", " out of memory: cannot", " VirtualAlloc of", " failed to create new OS thread"}

// triggers marks the bytes by which Tokens notices a token.
var triggers = [256]bool{'(': true, ':': true, '[': true, ' ': true, '>': true}

// Tokens appends the tokens of a line in which one space parts the words.
func Tokens(tokens []Token, line string) []Token {
	done := 0 // the end of the last token
	for i := 0; i < len(line); i++ {
		if !triggers[line[i]] {
			continue
		}
		var t Token
		switch line[i] {
		case '(':
			t = call(line, done, i)
		case ':':
			t = atColon(line, done, i)
		case '[':
			t = atBracket(line, done, i)
		case ' ':
			t = atSpace(line, done, i)
		case '>':
			if c, p := numbered(line, max(done, i-1)); c.Kind != 0 {
				tokens, t = append(tokens, c), p
			}
		}
		if t.Kind != 0 {
			tokens = append(tokens, t)
			done = max(t.End, i+1)
			i = done - 1
		}
	}
	return tokens
}

// atColon reads a place, or the words before a message.
func atColon(line string, done, i int) Token {
	before, after := line[done:i], line[i+1:]
	t := place(line, done, i)
	if t.Kind != 0 || before == "" || !isLetter(before[len(before)-1]) {
		return t
	}
	for _, word := range PanicWords {
		if endsWithWord(before, word) {
			return Token{Kind: Panic, Start: i - len(word), End: i + 1}
		}
	}
	switch {
	case endsWithWord(before, "fatal error") && !strings.HasPrefix(after, " plugsafe:"):
		return Token{Kind: Fatal, Start: i - len("fatal error"), End: i + 1}
	case strings.HasSuffix(line[done:i+1], systemHeader):
		return Token{Kind: System, Start: i + 1 - len(systemHeader), End: i + 1}
	case endsWithWord(before, "runtime"):
		for _, remark := range remarks {
			if strings.HasPrefix(after, remark) {
				return Token{Kind: Remark, Start: i - len("runtime"), End: i + 1 + len(remark)}
			}
		}
	case endsWithWord(before, "http") && strings.HasPrefix(after, " panic serving "):
		if address := strings.Index(after[:min(len(after), 80)], ": "); address > 0 {
			return Token{Kind: Panic, Start: i - len("http"), End: i + 2 + address}
		}
	}
	for _, name := range Signals {
		// The remark under a nil dereference names a signal too.
		if endsWithWord(before, name) && !strings.HasSuffix(before, "signal "+name) && !strings.Contains(after[:min(len(after), 40)], " code=") {
			return Token{Kind: Signal, Start: i - len(name), End: i - len(name)}
		}
	}
	return Token{}
}

// endsWithWord reports whether s ends with word, and not with a longer name.
func endsWithWord(s, word string) bool {
	rest, ok := strings.CutSuffix(s, word)
	if !ok || rest == "" {
		return ok
	}
	last := rest[len(rest)-1]
	return !isLetter(last) && strings.IndexByte("._/", last) < 0
}

// atBracket reads "[signal …]", or a goroutine's header by its "[state]".
func atBracket(line string, done, i int) Token {
	near := line[i:min(len(line), i+maxName)]
	if strings.HasPrefix(near, "[signal SIG") || strings.HasPrefix(near, "[signal 0x") {
		return Token{Kind: Remark, Start: i, End: i + max(strings.IndexByte(near, ']')+1, len("[signal "))}
	}
	from := max(done, i-100)
	start := strings.LastIndex(line[from:i], "goroutine")
	if start < 0 {
		return Token{}
	}
	start += from
	g, ok := Header(line[start : i+len(near)])
	if !ok {
		return Token{}
	}
	end := strings.Index(near, "]:") + 2
	if end < 2 || strings.Contains(near[:end], "0x") { // it is cut short, and that bracket is another line's
		end = min(len(near), 1+len(g.State))
	}
	return Token{Kind: Stack, Start: start, End: i + end}
}

// atSpace reads the tokens that are two words.
func atSpace(line string, done, i int) Token {
	before, after := line[done:i], line[i+1:]
	switch {
	case after == "" || (after[0] != 'b' && after[0] != 'e' && after[0] != '0'):
	case strings.HasSuffix(before, "created") && strings.HasPrefix(after, "by"):
		return creator(line, i-len("created"))
	case strings.HasSuffix(before, "frames") && strings.HasPrefix(after, "elided"):
		return elided(line, done, i-len("frames"))
	case endsWithWord(before, "Exception") && strings.HasPrefix(after, "0x") && strings.Count(after[:min(len(after), 60)], " 0x") >= 2:
		return Token{Kind: Signal, Start: i - len("Exception"), End: i - len("Exception")}
	}
	return Token{}
}

// elided reads "...12 frames elided...", whose words are at start, if anywhere.
// Before Go 1.21 it is "...additional frames elided...".
func elided(line string, done, start int) Token {
	if start < 0 {
		return Token{}
	}
	before := strings.TrimSuffix(line[done:start], " ")
	rest := strings.TrimRight(before, "0123456789")
	n, _, _ := number(before[len(rest):])
	rest = strings.TrimSuffix(strings.TrimSuffix(rest, "additional"), "...")
	end := len(line) - len(strings.TrimPrefix(line[start+len(elidedWords):], "..."))
	return Token{Kind: Elided, Start: done + len(rest), End: end, N: min(n, 1<<30)}
}

// number reads the digits with which s starts.
func number(s string) (n int, rest string, ok bool) {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	if i == 0 {
		return 0, s, false
	}
	n, err := strconv.Atoi(s[:i])
	return n, s[i:], err == nil
}

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isHex(c byte) bool    { return isDigit(c) || (c >= 'a' && c <= 'f') }
