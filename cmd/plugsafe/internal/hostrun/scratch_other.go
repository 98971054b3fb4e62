//go:build !linux

package hostrun

func newScratch() (scratch, error) { return tempScratch() }
