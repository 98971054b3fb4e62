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
}

// join gives emit the lines, with those that were broken inside a word made
// whole, and the index of each one's first piece. A break between words needs no
// repair: traces are read word by word.
func join(lines []Line, emit func(int, Line)) {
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
	if w.width > 0 && w.full(line) {
		rest := dropWords(next, w.before)
		word, _ := firstWord(dropEnding(rest, w.after))
		// A line may fill the width and still be whole.
		whole := endsFrame(text) && !isDigits(word) && word != "" && word[0] != '.' && word[0] != '+'
		return rest, word != "" && !whole
	}
	// Wrapping at words also breaks after a hyphen or a slash.
	if n := len(text); n > 1 && (text[n-1] == '-' || text[n-1] == '/') && (isLetter(text[n-2]) || isDigit(text[n-2])) {
		rest := strings.TrimLeft(dropWords(next, sharedWords(line, next)), " \t")
		_, last := lastWord(text)
		word, _ := firstWord(rest)
		return rest, strings.Contains(last, "/") && !strings.ContainsAny(last, "=") && !strings.Contains(last, "://") &&
			word != "" && isLetter(word[0]) && (text[n-1] == '-' || inTrace(word))
	}
	return "", false
}

func (w wrapping) full(line string) bool {
	if len(line) < w.width-2*tabStop {
		return false
	}
	n := utf8.RuneCountInString(line)
	return n == w.width || (len(line) == w.width && n > w.width-tabStop) ||
		(n < w.width && n > w.width-tabStop && strings.Contains(line, "\t"))
}

// detect looks for lines of one width that stop in the middle of a frame, with
// none wider around them.
func detect(lines []Line) wrapping {
	widths := make([]int, len(lines))
	for i, l := range lines {
		widths[i] = utf8.RuneCountInString(l.Text)
	}
	var witnesses map[int][]int
	best := 0
	for i := range len(lines) - 1 {
		width := widths[i]
		if width < minWrap || width > maxWrap || slices.Max(widths[max(0, i-4):min(len(lines), i+5)]) > width ||
			!breaksFrame(lines[i].Text, lines[i+1].Text) {
			continue
		}
		if witnesses == nil {
			witnesses = map[int][]int{}
		}
		witnesses[width] = append(witnesses[width], i)
		if len(witnesses[width]) > len(witnesses[best]) {
			best = width
		}
	}
	if best == 0 {
		return wrapping{}
	}
	var before, after []int
	sure := false
	for _, i := range witnesses[best] {
		line, next := lines[i].Text, lines[i+1].Text
		b, a := sharedWords(line, next), sharedEnding(line, next)
		before, after = append(before, b), append(after, a)
		// One writer's repeated line has one width too, but does not vary, and
		// does not look like a piece of a frame.
		piece := strings.TrimSpace(dropEnding(dropWords(line, b), a))
		sure = sure || inTrace(piece) || (!strings.Contains(piece, " ") && strings.Contains(piece, "/")) ||
			startsMidFrame(dropWords(next, b))
	}
	if !sure {
		return wrapping{}
	}
	slices.Sort(before)
	slices.Sort(after)
	return wrapping{best, before[(len(before)-1)/3], after[(len(after)-1)/3]}
}

func breaksFrame(line, next string) bool {
	if !inTrace(line) && !inTrace(next) {
		return false
	}
	shared, ending := sharedWords(line, next), sharedEnding(line, next)
	line, next = dropEnding(dropWords(line, shared), ending), dropEnding(dropWords(next, shared), ending)
	if strings.TrimSpace(next) == "" {
		return false
	}
	// What follows a whole call or place is a suffix, not a piece of a frame.
	if i := max(strings.LastIndex(line, ") "), strings.LastIndex(line, "):"), strings.LastIndex(line, `)"`)); i >= 0 && inTrace(line[:i+1]) && !strings.HasSuffix(next, "}") {
		return false
	}
	return !endsFrame(line) && (!strings.Contains(line, " +0x") || strings.Contains(line, "p=0x") || strings.Contains(line, `{"`))
}

func inTrace(s string) bool {
	return strings.Contains(s, "(0x") || strings.Contains(s, "{0x") || strings.Contains(s, "+0x") ||
		strings.Contains(s, ", 0x") || strings.Contains(s, "(...)")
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
	case strings.HasPrefix(word, "+0x"), strings.HasPrefix(word, "pc=0x"):
		return !strings.HasSuffix(word, "x")
	}
	return strings.HasSuffix(word, "]:") || (len(place) < len(word) && strings.HasSuffix(place, ".go:"))
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
