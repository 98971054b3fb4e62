package logtext

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	minWrap = 30
	maxWrap = 400
	tabStop = 8
)

// A wrapping is how a terminal or an editor broke long lines.
type wrapping struct {
	width int
	// before and after count the words that were added to each piece afterwards.
	before, after int
	// indent counts the spaces that were added after those words.
	indent int
	// atWords is set if only words longer than a line were broken.
	atWords bool
}

// join gives emit the lines, with those that were broken inside a word or a
// phrase made whole, and the index of each one's first piece. Other breaks need
// no repair: traces are read word by word.
func join(lines []Line, emit func(int, Line)) {
	for i := range lines {
		text := lines[i].Text
		if strings.Contains(text, "\u00a0") {
			text = strings.ReplaceAll(text, "\u00a0", " ")
		}
		if strings.HasSuffix(text, "  ") { // a terminal's padding
			text = strings.TrimRight(text, " ")
		}
		lines[i].Text = text
	}
	w := detect(lines)
	for i := 0; i < len(lines); i++ {
		first, line := i, lines[i]
		var b strings.Builder
		for ; i+1 < len(lines); i++ {
			next, ok := w.continuation(lines[i].Text, line.Text, lines[i+1].Text)
			if !ok {
				break
			}
			b.WriteString(dropEnding(line.Text, w.after))
			line.Text = next
		}
		if i > first {
			line.Text = b.String() + line.Text
		}
		emit(first, line)
	}
}

// continuation returns what next adds to a line, if it goes on from there.
// piece is the line without the words that were added before it.
func (w wrapping) continuation(line, piece, next string) (string, bool) {
	if len(line) > 4*maxWrap {
		return "", false
	}
	text := dropEnding(piece, w.after)
	_, last := lastWord(text)
	if w.width > 0 && w.full(line, last) {
		rest := dropWords(next, w.before)
		rest = rest[min(w.indent, indentOf(rest)):]
		word, _ := firstWord(dropEnding(rest, w.after))
		// A line may fill the width and still be whole.
		whole := endsFrame(text) && word != "" && !goesOn(last, rest)
		if word != "" && !whole && !startsEntry(rest) && sharedWords(line, next) <= w.before+1 && (!w.atWords || isPath(last)) {
			return rest, true
		}
	}
	if last == "" || !mayBreakAfter(last) {
		return "", false
	}
	rest := strings.TrimLeft(dropWords(next, sharedWords(line, next)), " \t")
	word, _ := firstWord(rest)
	switch {
	case word == "":
		return "", false
	case strings.HasSuffix(last, "-"), strings.HasSuffix(last, "/"): // wrapping at words breaks there too
		return rest, isPath(last) && isLetter(word[0]) && (strings.HasSuffix(last, "-") || inTrace(word))
	}
	return " " + rest, splitsToken(text, last, word)
}

func mayBreakAfter(word string) bool {
	switch word {
	case "goroutine", "fatal", "runtime", "created", "[signal", "frames", "m=nil":
		return true
	}
	c := word[len(word)-1]
	return c == '-' || c == '/' || isDigits(word) || strings.HasPrefix(word, "gp=") || strings.HasPrefix(word, "m=") || strings.HasPrefix(word, "mp=")
}

// splitsToken reports whether a break between two words is inside one of the
// phrases of a trace.
func splitsToken(text, last, next string) bool {
	switch last + " " + next {
	case "fatal error:", "runtime stack:", "created by", "frames elided...", "goroutine stack":
		return true
	}
	if last == "[signal" || (last == "goroutine" && isDigits(next)) {
		return true
	}
	return !strings.Contains(text, "created by") && !IsLevel(next) && (strings.HasPrefix(next, "gp=") || strings.HasPrefix(next, "m=") ||
		strings.HasPrefix(next, "mp=") || len(next) > 1 && next[0] == '[' && isLetter(next[1]) && (!isDigits(last) || strings.HasSuffix(text, "goroutine "+last)))
}

// goesOn reports whether rest adds to a line that seems whole: more digits, an
// offset, a method or a logger's suffix.
func goesOn(last, rest string) bool {
	word, _ := firstWord(rest)
	digits := strings.TrimRight(word, ":")
	return isDigits(digits) && !strings.HasSuffix(last, ")") && len(digits) < 4 || strings.IndexByte(".+:", word[0]) >= 0 && !strings.HasPrefix(word, "...")
}

func isPath(word string) bool {
	return strings.Contains(word, "/") && !strings.Contains(word, "=") && !strings.Contains(word, "://") && !strings.HasSuffix(word, ",") && !strings.HasSuffix(word, ":")
}

// full reports whether a line reaches the edge. One that had a tab may seem to
// miss it, or pass it.
func (w wrapping) full(line, last string) bool {
	if len(line) < w.width-tabStop {
		return false
	}
	n := utf8.RuneCountInString(line)
	return n == w.width || (len(line) == w.width && n > w.width-tabStop) ||
		(n > w.width-tabStop && n < w.width+tabStop && isPath(last) && (indented(line) || n == w.width-1 && !strings.HasSuffix(last, "-")))
}

func indentOf(s string) int { return len(s) - len(strings.TrimLeft(s, " \t")) }

func indented(line string) bool {
	return strings.Contains(line, "\t") || strings.Contains(line, "    ")
}

// detect looks for lines of one width that stop in the middle of a trace's
// line, with none wider around them.
func detect(lines []Line) wrapping {
	widths, traced := make([]int, len(lines)), make([]bool, len(lines))
	for i, l := range lines {
		widths[i], traced[i] = utf8.RuneCountInString(l.Text), inTrace(l.Text)
	}
	if w := detectInLog(lines, widths); w.width > 0 {
		return w
	}
	witnesses, best := map[int][]int{}, 0
	for i := range len(lines) - 1 {
		from, to := max(0, i-4), min(len(lines), i+5)
		width := widths[i]
		if width < minWrap || width > maxWrap || !slices.Contains(traced[from:to], true) {
			continue
		}
		widest := true
		for j := from; j < to && widest; j++ {
			widest = widths[j] <= width || (widths[j] < width+tabStop && indented(lines[j].Text))
		}
		if widest && breaksLine(lines[i].Text, lines[i+1].Text) {
			if witnesses[width] = append(witnesses[width], i); len(witnesses[width]) > len(witnesses[best]) {
				best = width
			}
		}
	}
	wider := 0
	for i, width := range widths {
		if traced[i] && width >= best+tabStop {
			wider++
		}
	}
	if wider > len(witnesses[best]) {
		return wrapping{}
	}
	return confirm(lines, witnesses[best], best)
}

// detectInLog looks for log entries that break at one width, with no wider line
// around them.
func detectInLog(lines []Line, widths []int) wrapping {
	atEdge, best := map[int]int{}, 0
	var broken []int
	for i := range len(lines) - 1 {
		line, next, width := lines[i].Text, lines[i+1].Text, widths[i]
		if next == "" || width > maxWrap || !startsEntry(line) || startsEntry(next) || sharedWords(line, next) > 0 {
			continue
		}
		if broken = append(broken, i); width >= minWrap && width == slices.Max(widths[max(0, i-1):min(len(lines), i+3)]) {
			if atEdge[width]++; atEdge[width] > atEdge[best] {
				best = width
			}
		}
	}
	// Wrapping at words leaves short lines. Otherwise only one that lost its padding is.
	short := len(slices.DeleteFunc(broken, func(i int) bool {
		return widths[i] == best || (widths[i] < best && widths[i] > best-tabStop && strings.HasSuffix(lines[i].Text, ":"))
	}))
	if atEdge[best] < 2 || atEdge[best] < 4*short {
		return wrapping{}
	}
	return wrapping{width: best}
}

// startsEntry reports whether a line starts as a logger's does, with a level.
func startsEntry(text string) bool {
	for range 3 {
		var word string
		if word, text = firstWord(text); IsLevel(word) {
			return true
		}
	}
	return false
}

// confirm tells a wrapping from one writer's repeated line, which has one width too.
func confirm(lines []Line, witnesses []int, width int) wrapping {
	var before, after []int
	sure := false
	for _, i := range witnesses {
		line, next := lines[i].Text, lines[i+1].Text
		b, a := sharedWords(line, next), sharedEnding(line, next)
		before, after = append(before, b), append(after, a)
		piece, rest := dropEnding(dropWords(line, b), a), dropWords(next, b)
		_, last := lastWord(piece)
		word, _ := firstWord(rest)
		sure = sure || (inTrace(piece) && len(witnesses) > 1 && !strings.HasSuffix(last, "]")) || startsMidFrame(rest) || splitsWord(piece, last, word) ||
			(isPath(last) && (strings.TrimSpace(piece) == last || inTrace(last+word) || strings.HasSuffix(word, "()") || strings.Contains(last+word, ".go:")))
	}
	if !sure {
		return wrapping{}
	}
	slices.Sort(before)
	slices.Sort(after)
	w := wrapping{width: width, before: before[(len(before)-1)/3], after: after[(len(after)-1)/3]}
	w.indent = maxWrap
	for _, i := range witnesses {
		w.indent = min(w.indent, indentOf(dropWords(lines[i].Text, w.before)), indentOf(dropWords(lines[i+1].Text, w.before)))
	}
	// Only wrapping at words leaves a short line in the middle of a frame.
	for i, l := range lines[:len(lines)-1] {
		text := strings.TrimRight(dropEnding(l.Text, w.after), " ")
		next := dropWords(lines[i+1].Text, w.before)
		word, _ := firstWord(next)
		if len(l.Text) == width && strings.HasSuffix(text, ",") && strings.HasPrefix(next, "0x") { // the space is gone
			w.atWords = true
		}
		if len(l.Text) < width-1 && !indented(strings.TrimSpace(text)) && (inTrace(text) && strings.HasSuffix(text, ",") ||
			len(word) > 3 && word[1:4] == "p=0" || strings.HasPrefix(word, "pc=0") || strings.HasPrefix(word, "+0x") || word == "in" && strings.Contains(text, "/")) {
			w.atWords = true
		}
	}
	return w
}

func breaksLine(line, next string) bool {
	shared, ending := sharedWords(line, next), sharedEnding(line, next)
	line, next = dropEnding(dropWords(line, shared), ending), dropEnding(dropWords(next, shared), ending)
	if strings.TrimSpace(next) == "" || endsFrame(line) {
		return false
	}
	if strings.Contains(line, "created by ") && strings.Contains(next, ".go:") {
		return false
	}
	if strings.Contains(line, `{"`) {
		return !strings.HasSuffix(line, "}")
	}
	// What follows a whole call or place is a suffix, not a piece of a frame.
	i := max(strings.LastIndex(line, ") "), strings.LastIndex(line, "):"), strings.LastIndex(line, `)"`))
	return (i < 0 || !inTrace(line[:i+1])) && (!strings.Contains(line, " +0x") || strings.Contains(line, "p=0x") || strings.HasSuffix(line, "+0x"))
}

func inTrace(s string) bool {
	return strings.Contains(s, "(0x") || strings.Contains(s, "{0x") || strings.Contains(s, "+0x") ||
		strings.Contains(s, ", 0x") || strings.Contains(s, "(...)")
}

// splitsWord reports whether two pieces make one word of a trace, as they do
// where a long prefix leaves room for only a few letters.
func splitsWord(piece, last, next string) bool {
	whole, _, _ := strings.Cut(last+next, "/")
	switch whole {
	case "panic:", "fatal", "goroutine", "[running]:", "created", "github.com", "google.golang.org", "internal":
		return last != "" && len(last) < len(whole)
	}
	return strings.HasSuffix(piece, ": "+last) && strings.Trim(last, "abcdefghijklmnopqrstuvwxyz./") == "" && inTrace(next)
}

// startsMidFrame reports whether s cannot be the start of a trace's line.
func startsMidFrame(s string) bool {
	word, _ := firstWord(s)
	name, _, isCall := strings.Cut(word, "(")
	return (isCall && inTrace(word) && name != "panic" && !strings.Contains(name, ".")) || strings.HasPrefix(word, "0x") ||
		(strings.Contains(s, "+0x") && !strings.Contains(s, "/"))
}

// endsFrame reports whether s ends as a whole line of a trace does.
func endsFrame(s string) bool {
	_, word := lastWord(s)
	place := strings.TrimRight(word, "0123456789")
	switch {
	case strings.HasSuffix(word, ")"):
		open := strings.LastIndexByte(word, '(')
		return open < 1 || word[open-1] != '.' // not a receiver
	case strings.HasPrefix(word, "+0x"), strings.Contains(word, "pc=0x"):
		return !strings.HasSuffix(word, "x")
	}
	return strings.HasSuffix(word, "]:") || (len(place) < len(word) && strings.HasSuffix(place, ".go:"))
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
