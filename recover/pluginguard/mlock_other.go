//go:build !(dragonfly || freebsd || linux || openbsd || solaris)

package pluginguard

func lockMemory() error { return nil }
