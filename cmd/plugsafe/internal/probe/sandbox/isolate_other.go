//go:build !linux

package sandbox

import (
	"errors"
	"syscall"
)

// Isolate fails: only Linux has network namespaces.
func Isolate() error { return errors.New("only Linux has network namespaces") }

func dieWithParent(*syscall.SysProcAttr) {}
