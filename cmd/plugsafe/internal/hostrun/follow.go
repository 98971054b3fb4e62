package hostrun

import (
	"io"
	"os"
	"time"
)

// follow copies to w what is added to a file from now on, until stop is called.
// It tells consumed how far it has read. The log is a file and not a pipe, since
// a host would hang on a pipe in mid-apply if this process were killed.
func follow(path string, consumed func(offset int64), w io.Writer) (stop func()) {
	var offset int64
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() { // the user's own pipe is not ours to read
			return func() {}
		}
		offset = info.Size()
	}
	copyNew := func() {
		f, err := os.Open(path)
		if err != nil {
			return
		}
		defer f.Close()
		n, _ := io.Copy(w, io.NewSectionReader(f, offset, 1<<62))
		offset += n
		consumed(offset)
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stopping:
				copyNew()
				return
			case <-time.After(100 * time.Millisecond):
				copyNew()
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
