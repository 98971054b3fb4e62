package procfs

import "syscall"

// StateOf reads the state of a process. A go-plugin host reaps a plugin only
// once its stderr has closed, so until then the status is there to be read.
func StateOf(pid int) State {
	var buf [1024]byte
	return parseStat(read(path(pid, "stat"), buf[:]))
}

func parseStat(stat []byte) (s State) {
	const stateField, flagsField, statusField = 3, 9, 52
	const exitingFlag = 0x4
	if len(stat) == 0 {
		return State{Gone: true}
	}
	// The name is in brackets and may hold anything, so go past the last bracket.
	for rest := stat; rest != nil; rest = After(rest, ") ") {
		stat = rest
	}
	for field := stateField; len(stat) > 0; field, stat = field+1, After(stat, " ") {
		switch field {
		case stateField:
			s.Zombie = stat[0] == 'Z'
		case flagsField:
			s.Ending = Number(stat)&exitingFlag != 0
		case statusField:
			// Linux gives every zombie the exiting flag. gVisor prints 0 for the
			// flags, and 0 for the status too, however the process ended.
			s.Status, s.HasStatus = syscall.WaitStatus(Number(stat)), s.Zombie && s.Ending
		}
	}
	s.Ending = s.Ending || s.Zombie
	return s
}

// Peak returns the most memory, in bytes, that a living process has used.
func Peak(pid int) uint64 {
	var buf [4096]byte
	return Number(After(read(path(pid, "status"), buf[:]), "VmHWM:")) << 10
}

// Inode identifies what a process has open as a descriptor. It is 0 for nothing.
func Inode(pid, fd int) uint64 {
	var stat syscall.Stat_t
	_ = syscall.Stat(path(pid, "fd/"+decimal(fd)), &stat)
	return stat.Ino
}

// Args returns this process's arguments. Package os has them only later.
func Args() (args []string) {
	for rest := read("/proc/self/cmdline", make([]byte, 128<<10)); len(rest) > 0; {
		next := After(rest, "\x00")
		args, rest = append(args, string(rest[:len(rest)-len(next)-1])), next
	}
	return args
}

func path(pid int, name string) string { return "/proc/" + decimal(pid) + "/" + name }

// read reads the start of a file into buf.
func read(path string, buf []byte) []byte {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = syscall.Close(fd) }()
	n, _ := syscall.Read(fd, buf)
	return buf[:max(n, 0)]
}

func decimal(n int) string {
	if n < 10 {
		return string(rune('0' + n))
	}
	return decimal(n/10) + decimal(n%10)
}

// Number reads the number with which text starts, after any blanks.
func Number(text []byte) (n uint64) {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	for ; len(text) > 0 && text[0] >= '0' && text[0] <= '9'; text = text[1:] {
		n = 10*n + uint64(text[0]-'0')
	}
	return n
}

// After returns what follows the first marker in text, or nil.
func After(text []byte, marker string) []byte {
	for i := 0; i+len(marker) <= len(text); i++ {
		if string(text[i:i+len(marker)]) == marker {
			return text[i+len(marker):]
		}
	}
	return nil
}
