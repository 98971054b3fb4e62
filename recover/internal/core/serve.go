package core

import "strings"

// Serve runs a plugin's serving loop, then flushes for under a second. serve
// gets g, or a guard with the zero options if g is nil. Meanwhile a nil guard
// with none in its context means this one.
func (g *Guard) Serve(serve func(*Guard)) {
	g = g.OrDefault()
	SetServed(func() *Guard { return g })
	defer findServed.Store(nil)
	g.AnswerInquiries()
	serve(g)
	g.NoteServed()
	g.FlushAtExit()
}

// IsPlumbing reports whether a method is go-plugin's own. Its streams last as
// long as the plugin, and are not work in flight.
func IsPlumbing(method string) bool {
	service, ok := strings.CutPrefix(method, "/plugin.GRPC")
	return ok && (strings.HasPrefix(service, "Broker/") || strings.HasPrefix(service, "Stdio/") || strings.HasPrefix(service, "Controller/"))
}
