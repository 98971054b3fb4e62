package tfguard

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// A server is what one provider process knows about its calls and crashes.
type server struct {
	guard  *core.Guard
	name   string // "acme"
	refuse bool
	schema schemaSource

	mu       sync.Mutex
	inFlight map[*call]struct{}
	providerFacts
	first *diag.Crash
	// broken is a crash that left the provider's schema half built.
	broken   *diag.Crash
	watchdog *watchdog
	watching bool
}

func newServer(g *core.Guard, address string, refuse bool) *server {
	name := address[strings.LastIndexByte(address, '/')+1:]
	s := &server{guard: g, name: name, refuse: refuse, inFlight: map[*call]struct{}{}, watchdog: newWatchdog()}
	g.SetAmbient(s.ambient)
	return s
}

// callKey finds the call in its context.
type callKey struct{}

// A call is one RPC.
type call struct {
	server  *server
	method  string
	request proto.Message // nil for a stream of requests
	// stuck is closed when the watchdog gives up on the call.
	stuck chan struct{}

	// These are under the server's lock.
	goroutine string
	crash     *diag.Crash
	callFacts
}

func (s *server) newCall(method string, request proto.Message) *call {
	return &call{server: s, method: method, request: request, stuck: make(chan struct{})}
}

// ambient serves a crash whose context does not lead to a call: SDKv2's oldest
// callbacks take none, and a provider's own goroutines may drop it.
func (s *server) ambient() core.Call {
	id := core.GoroutineID()
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := slices.Collect(maps.Keys(s.inFlight))
	if i := slices.IndexFunc(calls, func(c *call) bool { return c.goroutine == id }); i >= 0 {
		return calls[i].forGuard()
	}
	return core.Call{
		Secrets: func() ([]string, bool) { return s.secrets(calls...) },
		Crashed: func(crash *diag.Crash) { s.crashed(nil, crash) },
	}
}

// An outcome is how a call ended. A failure replaces the handler's error.
type outcome struct {
	failure *failure
	// returned is true if the handler did, perhaps with a crash recovered below it.
	returned bool
	err      error
}

// run calls a handler, unless the provider is in no state for it.
func (c *call) run(ctx context.Context, handler func(context.Context) error) outcome {
	s := c.server
	if f := s.admit(c); f != nil {
		return outcome{failure: f}
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.inFlight, c)
	}()

	ended := make(chan outcome, 1)
	go func() {
		crash, err := s.guard.Run(ctx, c.forGuard(), func(ctx context.Context) error {
			id := core.GoroutineID()
			s.mu.Lock()
			c.goroutine = id
			s.mu.Unlock()
			return handler(c.begin(context.WithValue(ctx, callKey{}, c)))
		})
		o := outcome{returned: crash == nil, err: err}
		s.mu.Lock()
		if c.crash != nil { // the first one, which may have led to the others
			crash = c.crash
		}
		s.mu.Unlock()
		if crash != nil {
			o.failure = &failure{call: c, how: crashedHere, crash: crash}
		}
		ended <- o
	}()
	select {
	case o := <-ended:
		return o
	case <-c.stuck:
		s.mu.Lock()
		defer s.mu.Unlock()
		if c.crash != nil { // it waits for a lock that its own crash left
			return outcome{failure: &failure{call: c, how: crashedHere, crash: c.crash}}
		}
		return outcome{failure: &failure{call: c, how: stuckBehind, crash: s.first}}
	}
}

func (s *server) admit(c *call) *failure {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.broken != nil:
		return &failure{call: c, how: schemaBroken, crash: s.broken}
	case s.refuse && s.first != nil && c.operation().changes:
		return &failure{call: c, how: refused, crash: s.first}
	}
	s.inFlight[c] = struct{}{}
	s.watch()
	return nil
}

// crashed records a crash, which belongs to no call if c is nil.
func (s *server) crashed(c *call, crash *diag.Crash) {
	if (c != nil && c.operation().readsSchema) || slices.ContainsFunc(crash.Frames, fillsSchemaCache) {
		s.markBroken(crash)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.first == nil {
		s.first = crash
	}
	if c != nil && c.crash == nil {
		c.crash = crash
	}
	s.watch()
}

func (s *server) markBroken(crash *diag.Crash) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken == nil {
		s.broken = crash
	}
}

// fillsSchemaCache reports whether a frame is one in which the framework or the
// mux builds its tables. Any RPC can do so, and after a panic there the tables
// are half filled, so that later calls succeed wrongly.
func fillsSchemaCache(f diag.Frame) bool {
	if strings.HasPrefix(f.Function, "github.com/hashicorp/terraform-plugin-mux/") {
		return strings.HasSuffix(f.Function, ".serverDiscovery")
	}
	method, ok := strings.CutPrefix(f.Function, "github.com/hashicorp/terraform-plugin-framework/internal/fwserver.(*Server).")
	return ok && slices.ContainsFunc([]string{"Funcs", "Schema", "Schemas", "Behaviors", "Definition", "Definitions", "TypeName"},
		func(suffix string) bool { return strings.HasSuffix(method, suffix) })
}
