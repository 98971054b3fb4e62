package hostrun

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// newScratch returns a file in memory, which not even SIGKILL can leave behind.
func newScratch() (scratch, error) {
	fd, err := unix.MemfdCreate("plugsafe-log", unix.MFD_CLOEXEC)
	if err != nil {
		return tempScratch()
	}
	s := scratch{
		path: fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd),
		discard: func(offset int64) {
			_ = unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, offset)
		},
		remove: func() { _ = unix.Close(fd) },
	}
	if _, err := os.Stat(s.path); err != nil {
		s.remove()
		return tempScratch()
	}
	return s, nil
}
