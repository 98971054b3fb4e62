//go:build unix

package publish

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// harmless writes past package os, which ends the process with SIGPIPE when
// stderr's reader has gone.
func harmless(f *os.File) io.Writer { return rawFile{f} }

type rawFile struct{ *os.File }

func (f rawFile) Write(p []byte) (n int, err error) {
	conn, err := f.SyscallConn()
	if err != nil {
		return 0, err
	}
	var failure error
	err = conn.Write(func(fd uintptr) (done bool) {
		for n < len(p) && canWriteOn(failure) {
			var wrote int
			wrote, failure = syscall.Write(int(fd), p[n:])
			n += max(wrote, 0)
			if failure == syscall.EAGAIN {
				return false // conn calls again when there is room
			}
		}
		return true
	})
	if err != nil {
		return n, err
	}
	return n, failure
}

func canWriteOn(last error) bool {
	return last == nil || errors.Is(last, syscall.EINTR) || errors.Is(last, syscall.EAGAIN)
}
