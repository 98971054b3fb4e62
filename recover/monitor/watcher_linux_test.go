package monitor

import (
	"testing"

	"github.com/plugsafe/plugsafe/recover/internal/sidecar"
)

// BenchmarkMonitorCall is all that the monitor adds to a call: a copy of its
// 1 KiB request, and a slot, with nine other calls in flight.
func BenchmarkMonitorCall(b *testing.B) {
	w, request := &watcher{link: &link{shared: &sidecar.Shared{}}}, make([]byte, 1<<10)
	w.shared.Called.Store(true)
	for range 9 {
		w.Enter("ReadResource", "", "")
	}
	for range b.N {
		w.Input(request)
		w.Leave(w.Enter("ApplyResourceChange", "resource_type", "acme_queue"))
	}
}
