package sidecar

import (
	"syscall"
	"unsafe"
)

// Size is how large the file behind a Shared must be.
const Size = int(unsafe.Sizeof(Shared{}))

// Map maps the shared memory in a descriptor.
func Map(fd int) (*Shared, error) {
	memory, err := syscall.Mmap(fd, 0, Size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return (*Shared)(unsafe.Pointer(&memory[0])), nil
}

type pollFD struct {
	fd               int32
	events, happened int16
}

const (
	pollIn     = 0x1
	pollOut    = 0x4
	pollHungUp = 0x2000
)

// poll waits for at most ms milliseconds.
func poll(fds []pollFD, ms int64) {
	timeout := syscall.NsecToTimespec(ms * 1e6)
	_, _, _ = syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(unsafe.SliceData(fds))), uintptr(len(fds)),
		uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
}

func ready(fd int, events int16, ms int64) bool {
	fds := []pollFD{{fd: int32(fd), events: events}}
	poll(fds, ms)
	return fds[0].happened != 0
}

func sleep(ms int64) { poll(nil, ms) }

// now is a monotonic clock in milliseconds.
func now() int64 {
	const monotonic = 1
	var t syscall.Timespec
	_, _, _ = syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, monotonic, uintptr(unsafe.Pointer(&t)), 0)
	return t.Nano() / 1e6
}

// unread returns how many bytes wait in a pipe.
func unread(fd int) int {
	var n int32
	_, _, _ = syscall.Syscall(syscall.SYS_IOCTL, uintptr(fd), syscall.TIOCINQ, uintptr(unsafe.Pointer(&n)))
	return int(n)
}

// readFile reads the start of a file into buf.
func readFile(path string, buf []byte) []byte {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = syscall.Close(fd) }()
	n, _ := syscall.Read(fd, buf)
	return buf[:max(n, 0)]
}

func itoa(n int) string {
	if n < 10 {
		return string(rune('0' + n))
	}
	return itoa(n/10) + itoa(n%10)
}

// atoi reads the first number in text.
func atoi(text []byte) (n uint64) {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	for ; len(text) > 0 && text[0] >= '0' && text[0] <= '9'; text = text[1:] {
		n = 10*n + uint64(text[0]-'0')
	}
	return n
}

// after returns what follows the first marker in text, or nil.
func after(text []byte, marker string) []byte {
	for i := 0; i+len(marker) <= len(text); i++ {
		if string(text[i:i+len(marker)]) == marker {
			return text[i+len(marker):]
		}
	}
	return nil
}

// A State is what /proc says of a process.
type State struct {
	// Gone: it has been reaped. Ending: it is on its way out, or a zombie.
	Gone, Ending, Zombie bool
	// Status is a zombie's wait status.
	Status syscall.WaitStatus
}

// StateOf reads the state of a process. A go-plugin host reaps a plugin only
// once its stderr has closed, so until then the status is there to be read.
func StateOf(pid int) (s State) {
	const stateField, flagsField, statusField, exiting = 3, 9, 52, 0x4
	var buf [1024]byte
	stat := readFile("/proc/"+itoa(pid)+"/stat", buf[:])
	if s.Gone = len(stat) == 0; s.Gone {
		return s
	}
	for rest := stat; rest != nil; rest = after(rest, ") ") { // the name may hold anything
		stat = rest
	}
	for field := stateField; len(stat) > 0; field, stat = field+1, after(stat, " ") {
		switch field {
		case stateField:
			s.Zombie = stat[0] == 'Z'
		case flagsField:
			s.Ending = atoi(stat)&exiting != 0
		case statusField:
			s.Status = syscall.WaitStatus(atoi(stat))
		}
	}
	return s
}
