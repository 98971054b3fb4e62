package core

// A Watcher follows a plugin's life from outside the process: the monitor.
type Watcher interface {
	// Enter notes a call in flight until Leave is given its result.
	Enter(rpc, key, subject string) int
	Leave(slot int)
	// Secrets notes values that must not show after a death.
	Secrets(values []string)
	// Served notes that the host has asked the plugin to end.
	Served()
}

// Watch sets the guard's watcher.
func (g *Guard) Watch(w Watcher) { g.watcher.Store(&w) }

func (g *Guard) watching() Watcher {
	if w := g.watcher.Load(); w != nil {
		return *w
	}
	return nil
}

// Serve runs a plugin's serving loop, then flushes for under a second. serve
// gets g, or a guard with the zero options if g is nil.
func (g *Guard) Serve(serve func(*Guard)) {
	g = g.OrDefault()
	serve(g)
	if w := g.watching(); w != nil {
		w.Served()
	}
	g.flushAtExit()
}
