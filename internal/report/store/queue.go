package store

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/plugsafe/plugsafe/diag"
)

// A Queue is what the processes that send to one target share. Its file exists
// only while it has something to say, so a healthy start costs one failed open.
type Queue struct {
	// Reports names those that may have a queued event, oldest first. The
	// reports themselves have the last word.
	Reports []string `json:"reports,omitempty"`
	// LimitedUntil is the end of the server's rate limit.
	LimitedUntil time.Time `json:"limited_until"`
}

// Name returns the name by which a queue knows the report of a crash.
func Name(c *diag.Crash) string { return key(c) }

func queueName(target string) string { return ownPrefix + target + ".queue" }

// Queue reads a target's queue, and reports whether it has a file. A damaged
// one is empty: a repeat of a crash lists its report again.
func (d Dir) Queue(target string) (q Queue, found bool) {
	data, err := readFile(filepath.Join(string(d), queueName(target)))
	if err != nil || json.Unmarshal(data, &q) != nil {
		return Queue{}, err == nil
	}
	q.Reports = slices.DeleteFunc(q.Reports, func(name string) bool { return !isHex(name, nameLen) })
	return q, true
}

// Deliver changes a target's queue and the named report together, under the
// folder's lock, and keeps the queue's list in step with the report. change
// gets a nil report if there is none to read, and returns whether to write it.
func (d Dir) Deliver(target, name string, change func(*Queue, *Report) bool) error {
	return d.Locked(func() error {
		q, _ := d.Queue(target)
		r, err := Read(d.file(name))
		if err != nil || key(r.Crash) != name {
			r = nil
		}
		write := change(&q, r) && r != nil
		queued := r != nil && r.Delivery(target).State == Queued

		// A kill between the writes may leave a report listed in vain, but
		// never one that is queued and not listed.
		if queued {
			if !slices.Contains(q.Reports, name) {
				q.Reports = append(q.Reports[max(0, len(q.Reports)+1-MaxReports):], name)
			}
			if err := d.writeQueue(target, q); err != nil || !write {
				return err
			}
			return d.write(r)
		}
		if write {
			if err := d.write(r); err != nil {
				return err
			}
		}
		q.Reports = slices.DeleteFunc(q.Reports, func(n string) bool { return n == name })
		return d.writeQueue(target, q)
	})
}

func (d Dir) writeQueue(target string, q Queue) error {
	// On Windows a file that is open cannot be removed, and is emptied instead.
	empty := len(q.Reports) == 0 && !q.LimitedUntil.After(time.Now())
	if empty && remove(filepath.Join(string(d), queueName(target))) == nil {
		return nil
	}
	data, err := json.Marshal(q)
	if err != nil {
		return err
	}
	return d.writeFile(queueName(target), append(data, '\n'))
}

// Claim takes the sole right to send the named report to a target, or returns
// ErrLocked. The claim dies with its process.
func (d Dir) Claim(target, name string) (release func(), err error) {
	return lockOnce(filepath.Join(string(d), ownPrefix+target+"."+name+".claim"))
}

// lockOnce is TryLock for a file that goes when the lock is released.
func lockOnce(path string) (release func(), err error) {
	unlock, err := TryLock(path)
	if err != nil {
		return nil, err
	}
	return func() {
		// Only a holder may remove the file; but on Windows nobody can while it is held.
		if runtime.GOOS == "windows" {
			unlock()
		} else {
			defer unlock()
		}
		_ = os.Remove(path)
	}, nil
}
