// Package gotrace reads the traces that the Go runtime prints, in any version,
// out of lines that hold other things too.
package gotrace

import (
	"strconv"
	"strings"
)

// A Kind is a kind of token.
type Kind uint8

// The parts of a trace. Each may stand anywhere in a line.
const (
	Panic     Kind = iota + 1 // "panic: "; the message follows
	Fatal                     // "fatal error: "; the message follows
	Signal                    // "SIGSEGV: "; the token starts the message
	Remark                    // "[signal …]", or what the runtime says before it gives up
	System                    // "runtime stack:"
	Goroutine                 // Text is its state, and N its number
	Call                      // Text is the function
	Place                     // Text is the file, and N the line
	Creator                   // Text is the function
	Elided                    // N counts the frames, if the trace does
)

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

const maxName = 1024

// Tokens appends the tokens of a line whose white space is folded.
func Tokens(tokens []Token, line string) []Token {
	done := 0 // the end of the last token
	for i := 0; i < len(line); i++ {
		var t Token
		switch line[i] {
		case '(':
			t = call(line, done, i)
		case ':':
			if t = place(line, done, i); t.Kind == 0 {
				t = beforeColon(line, done, i)
			}
		case '[':
			t = bracket(line, done, i)
		case 'y':
			t = creator(line, done, i)
		case 'l':
			t = elided(line, done, i)
		case '>':
			if c, p := numbered(line, i); c.Kind != 0 && c.Start >= done {
				tokens, t = append(tokens, c), p
			}
		}
		if t.Kind != 0 {
			tokens = append(tokens, t)
			done, i = t.End, t.End-1
		}
	}
	return tokens
}

// beforeColon reads the tokens that end with a colon.
func beforeColon(line string, done, i int) Token {
	before, after := line[done:i], line[i+1:]
	token := func(kind Kind, word string) Token { return Token{Kind: kind, Start: i - len(word), End: i + 1} }
	ends := func(word string) bool {
		rest, ok := strings.CutSuffix(before, word)
		return ok && (rest == "" || (!isLetter(rest[len(rest)-1]) && !strings.ContainsAny(rest[len(rest)-1:], "._/")))
	}
	if before == "" || !isLetter(before[len(before)-1]) {
		return Token{}
	}
	for _, word := range [...]string{"panic", "Panic", "PANIC", "panic in function implementation", "panic recovered", "panicked"} {
		if ends(word) {
			return token(Panic, word)
		}
	}
	switch {
	case ends("fatal error") && !strings.HasPrefix(after, " plugsafe:"):
		return token(Fatal, "fatal error")
	case strings.HasSuffix(before, "runtime stack"):
		return token(System, "runtime stack")
	case ends("runtime"):
		for _, remark := range [...]string{" goroutine stack exceeds", " program exceeds", " out of memory: cannot", " VirtualAlloc of", " failed to create new OS thread"} {
			if strings.HasPrefix(after, remark) {
				t := token(Remark, "runtime")
				t.End += len(remark)
				return t
			}
		}
	case ends("http") && strings.HasPrefix(after, " panic serving "):
		if end := strings.Index(after[:min(len(after), 80)], ": "); end > 0 {
			return Token{Kind: Panic, Start: i - len("http"), End: i + 2 + end}
		}
	}
	for _, name := range [...]string{"SIGSEGV", "SIGABRT", "SIGQUIT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP", "SIGSYS"} {
		if ends(name) && !strings.HasSuffix(before, "signal "+name) && !strings.Contains(after[:min(len(after), 40)], " code=") {
			return token(Signal, name)
		}
	}
	return Token{}
}

// bracket reads "[signal …]" and a goroutine's header, by its "[state]".
func bracket(line string, done, i int) Token {
	near := line[i:min(len(line), i+maxName)]
	if strings.HasPrefix(near, "[signal SIG") || strings.HasPrefix(near, "[signal 0x") {
		return Token{Kind: Remark, Start: i, End: i + max(strings.IndexByte(near, ']')+1, len("[signal "))}
	}
	if len(near) < 2 || !isLetter(near[1]) {
		return Token{}
	}
	from := max(done, i-100)
	at := strings.LastIndex(line[from:i], "goroutine")
	if at < 0 {
		return Token{}
	}
	id, rest, ok := number(strings.TrimPrefix(line[from+at+len("goroutine"):i], " "))
	if rest = strings.TrimSpace(rest); !ok || (rest != "" && !strings.HasPrefix(rest, "gp=")) {
		return Token{}
	}
	state := near[1:]
	if end := strings.IndexAny(state, ",]"); end >= 0 {
		state = state[:end]
	}
	state, _, _ = strings.Cut(state, " labels:")
	end := strings.Index(near, "]:") + 2
	if end < 2 || strings.Contains(near[:end], "0x") {
		end = 1 + len(state)
	}
	return Token{Kind: Goroutine, Start: from + at, End: i + end, Text: state, N: id}
}

func elided(line string, done, i int) Token {
	const words = "frames elided"
	start := i - len("frames e")
	if start < done || !strings.HasPrefix(line[start:], words) {
		return Token{}
	}
	before := strings.TrimSuffix(line[done:start], " ")
	rest := strings.TrimRight(before, "0123456789")
	n, _, _ := number(before[len(rest):])
	rest = strings.TrimSuffix(strings.TrimSuffix(rest, "additional"), "...")
	end := len(line) - len(strings.TrimPrefix(line[start+len(words):], "..."))
	return Token{Kind: Elided, Start: done + len(rest), End: end, N: n}
}

func number(s string) (n int, rest string, ok bool) {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	if i == 0 || i > 18 {
		return 0, s, false
	}
	n, err := strconv.Atoi(s[:i])
	return n, s[i:], err == nil
}

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isHex(c byte) bool    { return isDigit(c) || (c >= 'a' && c <= 'f') }
