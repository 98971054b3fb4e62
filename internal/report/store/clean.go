package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Clean removes the reports for which old returns true, or all of them if old
// is nil, and returns how many. It clears what killed processes left behind,
// and with the last report go the queues and the lock. Files that are not ours
// stay, and so does the folder.
func (d Dir) Clean(old func(path string) bool) (removed int, err error) {
	if _, err := os.Stat(string(d)); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	empty := false
	err = d.Locked(func() error {
		paths, err := d.Files()
		errs := []error{err}
		for _, path := range paths {
			if old != nil && !old(path) {
				continue
			}
			if err := remove(path); err != nil {
				errs = append(errs, err)
			} else {
				removed++
			}
		}
		empty = removed == len(paths)
		return errors.Join(append(errs, d.sweep(empty))...)
	})
	if empty {
		removeLock(filepath.Join(string(d), lockName))
	}
	return removed, err
}

// sweep removes our files that are not reports and not in use.
func (d Dir) sweep(queues bool) error {
	entries, err := os.ReadDir(string(d))
	for _, e := range entries {
		switch name, path := e.Name(), filepath.Join(string(d), e.Name()); {
		case !strings.HasPrefix(name, ownPrefix) || !e.Type().IsRegular():
		case strings.HasSuffix(name, ".claim"):
			removeLock(path)
		case name == tempName, queues && strings.HasSuffix(name, ".queue"):
			err = errors.Join(err, remove(path))
		}
	}
	return err
}

// removeLock removes a lock's file unless it is in use.
func removeLock(path string) {
	if release, err := lockOnce(path); err == nil {
		release()
	}
}
