//go:build unix && !solaris && !aix

package store

import (
	"errors"
	"os"
	"syscall"
)

// TryLock takes the lock in a file, or returns ErrLocked. The system releases
// it if the process dies.
func TryLock(path string) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = f.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR) {
			return nil, ErrLocked
		}
		return nil, err
	}
	// The last holder may have removed the file since we opened it.
	held, _ := f.Stat()
	if named, err := os.Stat(path); err != nil || !os.SameFile(held, named) {
		_ = f.Close()
		return nil, ErrLocked
	}
	return func() {
		// A child between fork and exec shares the descriptor, so closing is not enough.
		_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
		_ = f.Close()
	}, nil
}
