//go:build unix

package monitor

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// awaitEnd returns true once the host has ended. Where our parent is only its
// wrapper script, the sign is that nobody reads our standard output any more.
func awaitEnd(parent int) bool {
	for os.Getppid() == parent && stdoutHasReader() {
		time.Sleep(500 * time.Millisecond)
	}
	return true
}

func stdoutHasReader() bool {
	stdout := []unix.PollFd{{Fd: 1, Events: unix.POLLOUT}}
	_, _ = unix.Poll(stdout, 0)
	return stdout[0].Revents&(unix.POLLERR|unix.POLLHUP) == 0
}
