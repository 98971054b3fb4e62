//go:build !linux

package procfs

// StateOf returns the zero State.
func StateOf(int) State { return State{} }
