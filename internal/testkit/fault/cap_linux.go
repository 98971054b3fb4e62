package fault

import "syscall"

// capMemory makes the next large allocation fail, without using real memory.
func capMemory() {
	_ = syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: 16 << 30, Max: 16 << 30})
}
