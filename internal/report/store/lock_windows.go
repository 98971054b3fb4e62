package store

import (
	"errors"
	"syscall"
)

const errSharingViolation = syscall.Errno(32)

// TryLock takes the lock in a file, or returns ErrLocked. The system releases
// it if the process dies.
func TryLock(path string) (unlock func(), err error) {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	// A handle that shares nothing is the lock.
	var h syscall.Handle
	// A file that its last holder is removing denies access for a moment.
	err = patiently(func() (err error) {
		h, err = syscall.CreateFile(name, syscall.GENERIC_WRITE, 0, nil, syscall.OPEN_ALWAYS, syscall.FILE_ATTRIBUTE_NORMAL, 0)
		if errors.Is(err, errSharingViolation) {
			return ErrLocked
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return func() { _ = syscall.CloseHandle(h) }, nil
}
