package scrub

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
)

// A Process scrubs the crashes of one program, with the credentials in its
// environment. It remembers the latest secrets' runs, since a bug mostly strikes
// again with the same secrets. The zero value is ready to use.
type Process struct {
	once        sync.Once
	environment []string
	seed        maphash.Seed
	latest      atomic.Pointer[screen]
}

// Scrubber returns one that knows the environment's secrets too. It reads those
// only when a text needs them, which the commonest crashes never do.
func (p *Process) Scrubber(secrets []string) Scrubber { return Scrubber{secrets: secrets, process: p} }

// ofEnvironment returns nil if p is nil.
func (p *Process) ofEnvironment() []string {
	if p == nil {
		return nil
	}
	p.once.Do(func() { p.environment, p.seed = Environment(), maphash.MakeSeed() })
	return p.environment
}

// A screen tells that a text is free of some secrets without going through them.
type screen struct {
	// sum stands for the secrets, in any order.
	sum   uint64
	runs  filter
	short shortSecrets
}

// clears reports whether text surely shows none of the secrets, which must include
// those of the environment. A nil Process clears nothing.
func (p *Process) clears(text string, secrets []string) bool {
	const maxSize = 64 << 10 // a screen takes up to 32 times the secrets' size
	if p == nil {
		return false
	}
	size, sum := 0, uint64(0)
	for _, secret := range secrets {
		size, sum = size+len(secret), sum+maphash.String(p.seed, secret)
	}
	if size > maxSize {
		return false
	}
	s := p.latest.Load()
	if s == nil || s.sum != sum {
		s = &screen{sum: sum, runs: newFilter(2 * size), short: shortSecrets{}}
		for _, secret := range secrets {
			eachSpelling(secret, func(spelling string) { s.short.note(s.runs.add(spelling)) })
		}
		p.latest.Store(s)
	}

	free := true
	eachReading(text, func(r reading) {
		s.runs.eachShared(r.text, func(run) { free = false })
		s.short.find(r.text, func(span) { free = false })
	})
	return free
}
