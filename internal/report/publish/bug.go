package publish

import (
	"sync"
	"time"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/internal/report/store"
)

// recountEvery is how often a crash loop rewrites its report.
const recountEvery = 200 * time.Millisecond

const notKept = "plugsafe could not keep a report"

type bugKey struct{ name, version, fingerprint string }

// A bug is all of this process's crashes that share a report.
type bug struct {
	publisher *Publisher
	first     *diag.Crash
	seen      time.Time
	tried     chan struct{} // closed after the first attempt at the report
	hurried   chan struct{} // ends the pause between two attempts

	mu       sync.Mutex
	id, path string
	count    int
	unsaved  int
	warned   bool
	// saving is closed when the goroutine that saves has ended; nil if none runs.
	saving chan struct{}
}

func (p *Publisher) bugOf(c *diag.Crash) *bug {
	key := bugKey{c.Build.Name, c.Build.Version, c.Fingerprint}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bugs[key] == nil {
		p.bugs[key] = &bug{
			publisher: p, first: fields.Copy(c), id: store.NewID(c), seen: time.Now(),
			tried: make(chan struct{}), hurried: make(chan struct{}, 1),
		}
	}
	return p.bugs[key]
}

// record counts a crash, has it saved, and sets its Count, ID and Report.
func (b *bug) record(c *diag.Crash) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.count++
	c.Count = b.count
	if b.publisher.dir != "" {
		b.unsaved++
		if b.saving == nil {
			b.saving = make(chan struct{})
			go b.keepSaving()
		}
		// Another process may have made the report, and then its id is the one to show.
		b.mu.Unlock()
		await(b.tried, b.seen.Add(diskWait))
		b.mu.Lock()
	}
	c.ID, c.Report = b.id, b.path
}

// keepSaving writes the report, and again while repeats come in.
func (b *bug) keepSaving() {
	for b.save() {
		select {
		case <-b.hurried:
		case <-time.After(recountEvery):
		}
	}
}

// save writes what is unsaved, and reports whether more came in meanwhile.
func (b *bug) save() (more bool) {
	b.mu.Lock()
	n := b.unsaved
	b.unsaved, b.first.ID = 0, b.id
	b.mu.Unlock()

	dir := b.publisher.dir
	r, err := dir.Add(b.first, n)

	b.mu.Lock()
	defer b.mu.Unlock()
	more = b.unsaved > 0
	if err == nil {
		b.id, b.path = r.Crash.ID, scrub.Home(dir.Path(b.first))
	} else {
		b.unsaved += n // the next repeat tries again
		if !b.warned {
			b.warned = true
			b.publisher.Warn(notKept, "error", scrub.Home(err.Error()))
		}
	}
	select {
	case <-b.tried:
	default:
		close(b.tried)
	}
	if !more {
		close(b.saving)
		b.saving = nil
	}
	return more
}

// hurry ends a pause in saving, and returns a channel that is closed when all is
// saved. It returns nil if nothing is being saved.
func (b *bug) hurry() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.saving != nil {
		select {
		case b.hurried <- struct{}{}:
		default:
		}
	}
	return b.saving
}
