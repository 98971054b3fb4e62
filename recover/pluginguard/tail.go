package pluginguard

import (
	"bytes"
	"slices"
	"sync"

	"github.com/plugsafe/plugsafe/internal/traceline"
)

const (
	keptLines = 16 << 10
	keptTrace = 128 << 10
)

// A tail keeps the end of a plugin's stderr, and the start of its latest trace:
// a dump of every goroutine is long, and its first lines are the ones that tell.
type tail struct {
	mu      sync.Mutex
	recent  []byte
	trace   []byte
	midLine bool
}

// Write relies on go-plugin, which starts each line with a call of its own.
func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.midLine && traceline.Starts(p) {
		t.trace = []byte{}
	}
	t.midLine = !bytes.HasSuffix(p, []byte("\n"))
	if t.trace != nil {
		t.trace = append(t.trace, p[:min(len(p), keptTrace-len(t.trace))]...)
	}
	if t.recent = append(t.recent, p...); len(t.recent) > 2*keptLines {
		_, whole, _ := bytes.Cut(t.recent[len(t.recent)-keptLines:], []byte("\n"))
		t.recent = append(t.recent[:0], whole...)
	}
	return len(p), nil
}

// text returns the latest trace, or else the last lines.
func (t *tail) text() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.trace != nil {
		return slices.Clone(t.trace)
	}
	return slices.Clone(t.recent)
}
