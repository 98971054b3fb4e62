//go:build !unix

package sandbox

import (
	"os/exec"
	"syscall"
)

// Kill kills a started Command.
func Kill(cmd *exec.Cmd) error { return cmd.Process.Kill() }

func ownGroup() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{}
	dieWithParent(attributes)
	return attributes
}
