package scrub

import "strings"

// minEcho is the length from which text that two places share is no accident.
const minEcho = 6

// Echoes hides each word of the lines that shares six bytes in a row with input.
// It needs no knowledge of input's format, and leaves no half of a word.
func Echoes(lines []string, input []byte) []string {
	echoed := map[string]bool{}
	for _, line := range lines {
		for i := 0; i+minEcho <= len(line); i++ {
			echoed[line[i:i+minEcho]] = false
		}
	}
	for i := 0; i+minEcho <= len(input); i++ {
		if seen, ok := echoed[string(input[i:i+minEcho])]; ok && !seen {
			echoed[string(input[i:i+minEcho])] = true
		}
	}
	hidden := make([]string, len(lines))
	for n, line := range lines {
		var spans []span
		for i := 0; i+minEcho <= len(line); i++ {
			if !echoed[line[i:i+minEcho]] {
				continue
			}
			from := len(line) - len(strings.TrimLeft(line[i:], " "))
			to := len(strings.TrimRight(line[:i+minEcho], " "))
			if from < to {
				rest, _, _ := strings.Cut(line[to:], " ")
				spans = append(spans, span{strings.LastIndexByte(line[:from], ' ') + 1, to + len(rest)})
			}
		}
		hidden[n] = hide(line, spans)
	}
	return hidden
}
