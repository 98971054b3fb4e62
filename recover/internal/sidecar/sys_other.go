//go:build !linux

package sidecar

import "syscall"

// A State is what the system says of a process: here, nothing.
type State struct {
	Zombie bool
	Status syscall.WaitStatus
}

// StateOf reads the state of a process.
func StateOf(int) State { return State{} }
