package logtext

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plugsafe/plugsafe/internal/lazy"
)

// Traces are read word by word, so most breaks between words need no repair. This
// file mends a break inside a word, or inside one of a trace's few phrases.

const (
	minWrap, maxWrap = 30, 400
	tabStop          = 8
)

// A wrapping is how a terminal or an editor broke long lines.
type wrapping struct {
	width int
	// margin counts the words, such as a quote's ">", that were put before each
	// piece afterwards, and indent the spaces after those.
	margin, indent int
	// atWords is set if only words longer than a line were broken.
	atWords bool
}

// unwrap joins the lines that were broken, in place.
func unwrap(lines []Line) []Line {
	for i, l := range lines {
		lines[i].Text = strings.ReplaceAll(strings.TrimSuffix(strings.TrimRight(l.Text, "\r"), "^M"), "\u00a0", " ")
		if strings.HasSuffix(lines[i].Text, "  ") { // a terminal's padding
			lines[i].Text = strings.TrimRight(lines[i].Text, " ")
		}
	}
	w, out := detect(lines), lines[:0]
	for i := 0; i < len(lines); i++ {
		line := lines[i]
		for ; i+1 < len(lines) && len(line.Text) < 20*maxWrap; i++ {
			rest, ok := w.continuation(lines[i].Text, line.Text, lines[i+1].Text)
			if !ok {
				break
			}
			line.Text += rest
		}
		out = append(out, line)
	}
	return out
}

// splitPhrase matches a line's end, a line break and the next line's start, where
// the break is inside a phrase of a trace.
var splitPhrase = lazy.Regexp(`(?:fatal\nerror:|runtime\nstack:|created\nby|frames\nelided|goroutine\n(?:stack|\d)|\[signal\n|` +
	`(?:^|[^n] )goroutine \d+(?: \w+=\w+)*\n(?:gp=|mp?=|\[[a-z]))`)

// continuation returns what next adds to text, whose last piece so far is line.
func (w wrapping) continuation(line, text, next string) (string, bool) {
	if w.width == 0 && endsFrame(text) {
		return "", false
	}
	_, last := lastWord(text)
	if w.width > 0 && w.full(line, last) && (!w.atWords || isPath(last)) {
		rest := dropWords(next, w.margin)
		rest = rest[min(w.indent, indentOf(rest)):]
		ownPrefix := startsEntry(rest) || sharedWords(line, next) > w.margin+1
		// A line may fill the width and still be whole.
		if strings.TrimSpace(rest) != "" && !ownPrefix && (!endsFrame(text) || goesOn(last, rest)) {
			return rest, true
		}
	}
	inPath := isPath(last) && strings.ContainsAny(last[len(last)-1:], "-/") // wrapping at words breaks there too
	if !inPath && !mayEndMidPhrase(text, last) {
		return "", false
	}
	rest := strings.TrimLeft(dropWords(next, sharedWords(line, next)), " \t")
	word, _ := firstWord(rest)
	if inPath {
		return rest, word != "" && isLetter(word[0]) && (strings.HasSuffix(last, "-") || inTrace(word))
	}
	return " " + rest, splitPhrase().MatchString(text[max(0, len(text)-80):] + "\n" + word)
}

// mayEndMidPhrase spares most lines the pattern.
func mayEndMidPhrase(text, last string) bool {
	switch last {
	case "goroutine", "fatal", "runtime", "created", "[signal", "frames":
		return true
	}
	// A header may also break after its number, or after a field such as "gp=0x1".
	endsInValue := last != "" && (isDigit(last[0]) || strings.Contains(last, "="))
	end := text[max(0, len(text)-80):]
	return endsInValue && strings.Contains(end, "goroutine ") && !strings.Contains(end, "in goroutine ")
}

// full reports whether a line reaches the edge. One with a file's place may seem
// to miss it or pass it, since its tab has been dropped or made into spaces.
func (w wrapping) full(line, last string) bool {
	if len(line) <= w.width-tabStop {
		return false
	}
	off := utf8.RuneCountInString(line) - w.width
	hadTab := indented(line) || (off == -1 && !strings.HasSuffix(last, "-"))
	withinTab := off > -tabStop && off < tabStop
	return off == 0 || (withinTab && isPath(last) && hadTab)
}

// goesOn reports whether rest adds to a line that seems whole: more digits, an
// offset, a method or a logger's suffix.
func goesOn(last, rest string) bool {
	word, _ := firstWord(rest)
	digits := strings.TrimRight(word, ":")
	if digits != "" && strings.Trim(digits, "0123456789") == "" {
		return len(digits) < 4 && !strings.HasSuffix(last, ")")
	}
	return strings.IndexByte(".+:", word[0]) >= 0 && !strings.HasPrefix(word, "...")
}

// detect looks for broken lines of one width, with no wider line around them. If
// many break short of that width too, the wrapping is at words.
func detect(lines []Line) (w wrapping) {
	atEdge := map[int][]int{} // the broken lines, by width
	var broken []int
	for i := range len(lines) - 1 {
		line, next := lines[i].Text, lines[i+1].Text
		if len(line) < minWrap || len(line) > maxWrap || !breaks(line, next) {
			continue
		}
		width := utf8.RuneCountInString(line)
		broken = append(broken, i)
		wider := func(l Line) bool {
			over := utf8.RuneCountInString(l.Text) - width
			return over >= tabStop || (over > 0 && !indented(l.Text))
		}
		around := lines[max(0, i-1):min(len(lines), i+3)]
		if startsEntry(line) { // the entries beside it may be from another paste
			around = lines[i : i+2]
		}
		if !slices.ContainsFunc(around, wider) {
			atEdge[width] = append(atEdge[width], i)
			if len(atEdge[width]) > len(atEdge[w.width]) {
				w.width = width
			}
		}
	}
	witnesses := atEdge[w.width]
	if len(witnesses) == 0 || (len(witnesses) == 1 && !endsMidFrame(lines[witnesses[0]].Text, lines[witnesses[0]+1].Text)) {
		return wrapping{}
	}
	w.margin, w.indent = maxWrap, maxWrap
	for _, i := range witnesses {
		w.margin = min(w.margin, sharedWords(lines[i].Text, lines[i+1].Text))
	}
	for _, i := range witnesses {
		w.indent = min(w.indent, indentOf(dropWords(lines[i].Text, w.margin)), indentOf(dropWords(lines[i+1].Text, w.margin)))
	}
	short := slices.DeleteFunc(broken, func(i int) bool {
		width := utf8.RuneCountInString(lines[i].Text)
		return width >= w.width-1 || indented(strings.TrimSpace(lines[i].Text))
	})
	w.atWords = 3*len(short) > len(witnesses)
	return w
}

// breaks reports whether a line of a trace or a log seems to go on in the next.
func breaks(line, next string) bool {
	if endsFrame(line) {
		return false
	}
	_, last := lastWord(line)
	_, nextLast := lastWord(next)
	if startsEntry(next) || sameShape(last, nextLast) { // that is a logger's suffix
		return false
	}
	shared := sharedWords(line, next)
	rest := strings.TrimSpace(dropWords(next, shared))
	switch {
	case rest == "", strings.Contains(line, "created by ") && strings.Contains(rest, ".go:"):
		return false
	case strings.Contains(line, `{"`):
		return !strings.HasSuffix(line, "}")
	case shared == 0 && startsEntry(line) && !strings.Contains(line, "panic: "):
		return true
	}
	if inTrace(line) || endsMidFrame(line, next) {
		return true
	}
	return inTrace(rest) && (shared == 0 || isPath(last))
}

// endsMidFrame reports whether a break is surely inside a frame.
func endsMidFrame(line, next string) bool {
	rest := dropWords(next, sharedWords(line, next))
	word, _ := firstWord(rest)
	_, last := lastWord(line)
	name, _, isCall := strings.Cut(word, "(")
	lacksPackage := isCall && inTrace(word) && name != "panic" && !strings.Contains(name, ".")
	lacksFolder := strings.Contains(rest, "+0x") && !strings.Contains(rest, "/")
	endsPath := isPath(last) && (inTrace(word) || strings.HasSuffix(word, "()") || strings.Contains(last+word, ".go:"))
	return lacksPackage || lacksFolder || endsPath || strings.HasPrefix(word, "0x")
}

// endsFrame reports whether s ends as a whole line of a trace does.
func endsFrame(s string) bool {
	if strings.HasSuffix(s, ")") {
		open := strings.LastIndexAny(s, "( ")
		return open < 1 || s[open-1:open+1] != ".(" // not a receiver
	}
	_, word := lastWord(s)
	if strings.HasPrefix(word, "+0x") || strings.HasPrefix(word, "pc=0x") {
		return !strings.HasSuffix(word, "x")
	}
	place := strings.TrimRight(word, "0123456789")
	return strings.HasSuffix(word, "]:") || (len(place) < len(word) && strings.HasSuffix(place, ".go:"))
}

// startsEntry reports whether a line starts as a logger's does, with a level.
func startsEntry(text string) bool {
	for range 3 {
		var word string
		word, text = firstWord(text)
		if IsLevel(word) {
			return true
		}
	}
	return false
}

func inTrace(s string) bool { return containsAny(s, "(0x", "{0x", "+0x", ", 0x", "(...)") }

func isPath(word string) bool {
	return strings.Contains(word, "/") && !containsAny(word, "=", "://") && strings.TrimRight(word, ",:") == word
}

func indentOf(s string) int { return len(s) - len(strings.TrimLeft(s, " \t")) }

func indented(line string) bool { return containsAny(line, "\t", "    ") }
