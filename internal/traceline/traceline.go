// Package traceline knows the line with which Go's runtime starts a crash. It
// imports nothing, since the monitor uses it before other packages are ready.
package traceline

// Starts reports whether a line of a process's own stderr starts a crash.
func Starts(line []byte) bool {
	for _, prefix := range [...]string{
		"panic: ", "fatal error: ", "runtime: goroutine stack exceeds", "runtime: out of memory", "runtime: program exceeds",
		"unexpected fault address", "SIGSEGV: ", "SIGABRT: ", "SIGBUS: ", "SIGILL: ", "SIGFPE: ", "SIGQUIT: ",
	} {
		if len(line) >= len(prefix) && string(line[:len(prefix)]) == prefix {
			return true
		}
	}
	return false
}
