//go:build unix

package core

import (
	"errors"
	"os"
	"syscall"
)

// dialAsker never blocks. It does without package net, which would make a program
// that only uses a guard larger, and link it with the C library.
func dialAsker(path string) (*os.File, error) {
	syscall.ForkLock.RLock() // no child may start before the descriptor is marked
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(syscall.SetNonblock(fd, true), syscall.Connect(fd, &syscall.SockaddrUnix{Name: path})); err != nil {
		_ = syscall.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "asker"), nil
}
