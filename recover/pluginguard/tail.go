package pluginguard

import (
	"bytes"
	"slices"
	"sync"

	"github.com/plugsafe/plugsafe/internal/traceline"
)

const (
	keptLines = 16 << 10
	keptTrace = 4 << 20 // SIGQUIT dumps every goroutine, and the stuck one may be last
)

// A tail keeps the end of a plugin's stderr, and the start of what may be its
// latest trace, which says the most and would be the first to go.
type tail struct {
	mu sync.Mutex
	// trace is the latest trace, after the lines that led up to it. It is nil if
	// there has been none. recent has the last lines of whatever came later.
	trace, recent []byte
	midLine       bool
}

// Write relies on go-plugin, which starts each line with a call of its own.
func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.midLine && traceline.Starts(p) {
		t.trace, t.recent = append(lastLines(append(t.trace, t.recent...)), p...), nil
	} else if t.trace != nil && len(t.trace) < keptTrace {
		t.trace = append(t.trace, p...)
	} else {
		t.recent = append(t.recent, p...)
	}
	if len(t.recent) > 2*keptLines {
		t.recent = lastLines(t.recent)
	}
	t.midLine = !bytes.HasSuffix(p, []byte("\n"))
	return len(p), nil
}

// lastLines returns the whole lines among the last keptLines bytes of text.
func lastLines(text []byte) []byte {
	if len(text) > keptLines {
		_, text, _ = bytes.Cut(text[len(text)-keptLines:], []byte("\n"))
	}
	return slices.Clone(text)
}

func (t *tail) text() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Concat(t.trace, t.recent)
}
