//go:build !windows

package store

// busy is false: here a file can be opened, replaced or removed whoever has it open.
func busy(error) bool { return false }
