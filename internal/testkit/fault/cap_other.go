//go:build !linux

package fault

func capMemory() { panic("only Linux can cap a process's memory") }
