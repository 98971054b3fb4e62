package store

import (
	"errors"
	"syscall"
)

// busy reports whether an error may only mean that another process has the file
// open. Windows says that in two ways, and the second is also its word for a
// lack of permission.
func busy(err error) bool {
	return errors.Is(err, errSharingViolation) || errors.Is(err, syscall.ERROR_ACCESS_DENIED)
}
