package publish

import (
	"slices"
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

type bugKey struct{ name, version, signature string }

// maxUnsaved bounds what piles up while the disk is stuck.
const maxUnsaved = 8 * store.MaxVariants

// A batch is the occurrences of one variant that the report does not have yet.
type batch struct {
	variant store.Variant
	first   *diag.Crash
	count   int
}

// A bug is all of this process's crashes that share a report.
type bug struct {
	publisher *Publisher
	known     func() *diag.Known
	seen      time.Time
	tried     chan struct{} // closed after the first attempt at the report
	hurried   chan struct{} // ends the pause between two attempts

	mu       sync.Mutex
	id, path string
	count    int
	unsaved  []batch
	warned   bool
	// saving is closed when the goroutine that saves has ended; nil if none runs.
	saving chan struct{}
}

func (p *Publisher) bugOf(c *diag.Crash) *bug {
	key := bugKey{c.Build.Name, c.Build.Version, fields.Signature(c)}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bugs[key] == nil {
		identity := &diag.Crash{Fingerprint: c.Fingerprint, Signature: key.signature, Build: c.Build}
		p.bugs[key] = &bug{
			publisher: p, id: store.NewID(c), seen: time.Now(),
			known: sync.OnceValue(func() *diag.Known { return p.knownOf(identity) }),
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
		b.addUnsaved(batch{store.VariantOf(c), c, 1})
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

// addUnsaved copies a batch's crash only if it is of a new variant.
func (b *bug) addUnsaved(more batch) {
	i := slices.IndexFunc(b.unsaved, func(other batch) bool { return other.variant == more.variant })
	switch {
	case i >= 0:
		b.unsaved[i].count += more.count
	case len(b.unsaved) == maxUnsaved: // the report has no room for either variant
		b.unsaved[maxUnsaved-1].count += more.count
	default:
		more.first = fields.Copy(more.first)
		b.unsaved = append(b.unsaved, more)
	}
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
	batches, id, path := b.unsaved, b.id, b.path
	b.unsaved = nil
	b.mu.Unlock()

	dir := b.publisher.dir
	var failure error
	for len(batches) > 0 {
		batches[0].first.ID = id
		r, err := dir.Add(batches[0].first, batches[0].count)
		if err != nil {
			failure = err
			break
		}
		id, path, batches = r.Crash.ID, scrub.Home(dir.Path(r.Crash)), batches[1:]
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.id, b.path = id, path
	// What failed goes first again, but only the next repeat sets off another try.
	newer := b.unsaved
	more, b.unsaved = len(newer) > 0, batches
	for _, batch := range newer {
		b.addUnsaved(batch)
	}
	if failure != nil && !b.warned {
		b.warned = true
		b.publisher.Warn(notKept, "error", scrub.Home(failure.Error()))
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
