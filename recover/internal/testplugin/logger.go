package testplugin

import (
	"sync"

	"github.com/hashicorp/go-hclog"
)

// An orderedStart is a host's logger that keeps a race of go-plugin's out of our
// tests. Before 1.8, its Start adds to a WaitGroup that is already waited for, and
// the race detector fails the test if the plugin's stderr has ended by then. The
// goroutine that reads stderr begins by calling Named, so Named waits until Start
// has logged that it is past that point.
type orderedStart struct {
	hclog.Logger
	starting sync.Mutex
}

func (l *orderedStart) Debug(message string, args ...any) {
	switch message {
	case "plugin started":
		l.starting.Lock()
	case "waiting for RPC address":
		l.starting.Unlock()
	}
	l.Logger.Debug(message, args...)
}

func (l *orderedStart) Named(name string) hclog.Logger {
	l.starting.Lock()
	defer l.starting.Unlock()
	return l.Logger.Named(name)
}
