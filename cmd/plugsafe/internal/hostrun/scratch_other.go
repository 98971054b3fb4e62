//go:build !linux

package hostrun

func namelessScratch(string) (scratch, bool) { return scratch{}, false }

func (scratch) discard(int64) {}
