// Package procfs reads Linux's /proc with no import but syscall, so that the
// sidecar can use it before other packages are initialised. It is apart from the
// sidecar so that a host can use it without linking the sidecar's init.
package procfs

import "syscall"

// A State is what /proc says of a process. On other systems that is nothing.
type State struct {
	// Gone means that it has been reaped.
	Gone bool
	// Ending means that it is on its way out, or is a Zombie already.
	Ending, Zombie bool
	// Status is how a zombie ended, if HasStatus.
	Status    syscall.WaitStatus
	HasStatus bool
}
