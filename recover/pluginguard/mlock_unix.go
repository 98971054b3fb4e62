//go:build dragonfly || freebsd || linux || openbsd || solaris

package pluginguard

import "golang.org/x/sys/unix"

// lockMemory keeps the process out of swap, on the systems where Vault's SDK does.
func lockMemory() error { return unix.Mlockall(unix.MCL_CURRENT | unix.MCL_FUTURE) }
