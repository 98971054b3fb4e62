package hostrun

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/plugsafe/plugsafe/internal/diag/hosts"
)

// namelessScratch returns a file in memory, which not even SIGKILL can leave
// behind. Its path is under our /proc, which is open only to a program with our
// privileges. So it serves a host itself, and no wrapper of one.
func namelessScratch(program string) (scratch, bool) {
	if !isHostItself(program) {
		return scratch{}, false
	}
	fd, err := unix.MemfdCreate("plugsafe-log", unix.MFD_CLOEXEC)
	if err != nil {
		return scratch{}, false
	}
	s := scratch{os.NewFile(uintptr(fd), "log"), fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd)}
	if _, err := os.Stat(s.path); err != nil {
		_ = s.Close()
		return scratch{}, false
	}
	return s, true
}

// isHostItself tells a host from a script that has been given its name.
func isHostItself(program string) bool {
	binary, err := elf.Open(program)
	if err != nil {
		return false
	}
	defer binary.Close()
	return hosts.Named(filepath.Base(program)).Name != ""
}

// discard frees what is before offset.
func (s scratch) discard(offset int64) {
	_ = unix.Fallocate(int(s.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, offset)
}
