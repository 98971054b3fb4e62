package logtext

import (
	"strings"

	"github.com/plugsafe/plugsafe/internal/lazy"
)

// A container runtime splits a long line, and marks all pieces but the last with P.
var criPrefix = lazy.Regexp(`^\S+ std(?:out|err) [PF] `)

// unframe undoes what tools do to whole lines, in place.
func unframe(lines []Line) []Line {
	out, partial := lines[:0], false
	var joined strings.Builder
	for _, l := range lines {
		l.Text = strings.TrimSuffix(strings.TrimRight(l.Text, "\r"), "^M")
		var prefix string
		if head := l.Text[:min(len(l.Text), 64)]; partial || strings.Contains(head, " P ") {
			prefix = criPrefix().FindString(head)
		}
		if partial && prefix != "" {
			joined.WriteString(l.Text[len(prefix):])
			out[len(out)-1].Text = joined.String()
		} else if out = append(out, l); prefix != "" {
			joined.Reset()
			joined.WriteString(prefix[:len(prefix)-2] + "F " + l.Text[len(prefix):])
		}
		partial = strings.HasSuffix(prefix, "P ")
	}
	return out
}
