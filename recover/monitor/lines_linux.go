package monitor

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/plugsafe/plugsafe/internal/diag/death"
	"github.com/plugsafe/plugsafe/recover/internal/core"
	"github.com/plugsafe/plugsafe/recover/internal/requests"
	"github.com/plugsafe/plugsafe/recover/internal/sidecar"
)

const (
	maxLine = 300
	// digestAfter is how many bytes of requests are kept as they came.
	digestAfter = 1 << 20
)

// A memo keeps in shared memory all that a log line must not show after a death.
// It forgets nothing, since a plugin can log a value long after it was sent.
//
// A request is only copied, so a short run pays no more than that. In a long one
// the copies are boiled down to their distinct values, a megabyte at a time.
type memo struct {
	needed bool // some lines will be shown

	mu              sync.Mutex
	requests        *sidecar.Buffer
	values, secrets textSet
}

func newMemo(shared *sidecar.Shared, o options) *memo {
	return &memo{needed: o.logLines > 0, requests: &shared.Requests, values: newTextSet(&shared.Values), secrets: newTextSet(&shared.Secrets)}
}

func (m *memo) Secrets(values []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.secrets.add(values)
}

func (m *memo) Input(data []byte) {
	if _, complete := m.values.Bytes(); !complete || !m.needed {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if held, _ := m.requests.Bytes(); len(held)+len(data) > digestAfter {
		m.values.add(requests.Values(held))
		m.requests.Reset()
	}
	if len(data) > digestAfter {
		m.values.add(requests.Values(data))
		return
	}
	var header [16]byte
	m.requests.Append(protowire.AppendVarint(protowire.AppendTag(header[:0], 1, protowire.BytesType), uint64(len(data))))
	m.requests.Append(data)
}

// A textSet writes each distinct text to a buffer once.
type textSet struct {
	*sidecar.Buffer
	seed maphash.Seed
	seen map[uint64]bool
}

func newTextSet(b *sidecar.Buffer) textSet { return textSet{b, maphash.MakeSeed(), map[uint64]bool{}} }

func (s textSet) add(texts []string) {
	for _, text := range texts {
		hash := maphash.String(s.seed, text)
		if _, complete := s.Bytes(); complete && !s.seen[hash] {
			s.seen[hash] = true
			s.Append(append([]byte(text), 0))
		}
	}
}

func textsIn(b *sidecar.Buffer) (texts []string, complete bool) {
	data, complete := b.Bytes()
	return strings.Split(string(data), "\x00"), complete
}

// scrubbedLines returns the plugin's last n lines, without its secrets and the
// values of its requests. If those were too many to keep, the lines are withheld.
func scrubbedLines(g *core.Guard, shared *sidecar.Shared, facts death.Facts, n int) (lines []string, withheld bool) {
	lines = facts.LastLines(n)
	secrets, allSecrets := textsIn(&shared.Secrets)
	values, allValues := textsIn(&shared.Values)
	if len(lines) == 0 || !allSecrets || !allValues {
		return nil, len(lines) > 0
	}
	latest, _ := shared.Requests.Bytes()
	values = append(values, requests.Values(latest)...)
	subjects := map[string]bool{} // a resource type is in its request, but names code
	for _, call := range facts.Calls.ByGoroutine {
		subjects[call.Subject] = true
	}
	values = slices.DeleteFunc(values, func(value string) bool { return subjects[value] })
	return requests.Hide(g.ScrubLines(lines, secrets, maxLine), values), false
}

func showLines(lines []string, withheld bool) string {
	switch {
	case withheld:
		return "\nIts log lines are left out: it was sent too much data to check them for secrets.\n"
	case len(lines) == 0:
		return ""
	}
	return "\nIts last log lines:\n    " + strings.Join(lines, "\n    ") + "\n"
}
