//go:build (!unix && !windows) || solaris || aix

package store

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

// TryLock takes the lock in a file, or returns ErrLocked. There is no flock
// here, so the file's existence is the lock, and an old one is a dead process's.
func TryLock(path string) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > time.Minute {
			_ = os.Remove(path)
		}
		return nil, ErrLocked
	}
	if err != nil {
		return nil, err
	}
	_ = f.Close()
	return func() { _ = os.Remove(path) }, nil
}
