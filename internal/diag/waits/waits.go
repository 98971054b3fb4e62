// Package waits says what a goroutine in a dump is waiting on.
//
// The runtime prints a state for each goroutine, such as "select". That alone
// says little: an HTTP request, a semaphore and a pause between two polls are
// all a select. So the function that is waiting counts too.
package waits

import (
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
)

// A Kind is what a goroutine waits on, in words that can follow "waits on".
type Kind string

// These end by themselves, or through something outside the process.
const (
	Running    Kind = "nothing: it is running"
	Timer      Kind = "a timer"
	Network    Kind = "the network"
	SystemCall Kind = "a system call"
)

// These may end by themselves or only through another goroutine. A dump does not
// say which, since a timer is a channel too.
const (
	Receive Kind = "a channel receive"
	Select  Kind = "a select"
)

// Only another goroutine can end these.
const (
	Mutex     Kind = "a mutex"
	Send      Kind = "a channel send"
	WaitGroup Kind = "a WaitGroup"
	Cond      Kind = "a sync.Cond"
	Semaphore Kind = "a semaphore"
	Forever   Kind = "a nil channel or an empty select"
)

// NeedsAnother reports whether no timer and no network can end the wait.
func (k Kind) NeedsAnother() bool {
	return slices.Contains([]Kind{Mutex, Send, WaitGroup, Cond, Semaphore, Forever}, k)
}

// Ambiguous reports whether the wait may or may not need another goroutine.
func (k Kind) Ambiguous() bool { return k == Receive || k == Select }

// A Wait is what a goroutine waits on, and where.
type Wait struct {
	Kind Kind
	// Frame is the innermost one outside the runtime and package sync. It may be a
	// library's, such as net/http's.
	Frame diag.Frame
}

// Of returns what a goroutine waits on.
func Of(g gotrace.Goroutine) Wait {
	var site diag.Frame
	if i := slices.IndexFunc(g.Frames, func(f diag.Frame) bool { return !IsPrimitive(f.Function) }); i >= 0 {
		site = g.Frames[i]
	}
	kind := kindOfState(g)
	if kind.Ambiguous() || kind == Cond {
		kind = refine(kind, site.Function)
	}
	return Wait{kind, site}
}

// IsPrimitive reports whether a function only carries out a wait for its caller.
func IsPrimitive(function string) bool {
	pkg := symbol.Package(function)
	return pkg == "sync" || pkg == "internal/sync" || function == "time.Sleep" || symbol.Runtime(function)
}

// states are the beginnings of the runtime's reasons to wait, from runtime2.go.
var states = []struct {
	prefix string
	kind   Kind
}{
	{"chan receive (nil chan)", Forever}, {"chan send (nil chan)", Forever}, {"select (no cases)", Forever},
	{"chan receive", Receive}, {"chan send", Send}, {"select", Select},
	{"sync.Mutex.", Mutex}, {"sync.RWMutex.", Mutex}, {"sync.WaitGroup.", WaitGroup}, {"sync.Cond.", Cond},
	{"sleep", Timer}, {"IO wait", Network}, {"syscall", SystemCall},
}

func kindOfState(g gotrace.Goroutine) Kind {
	for _, s := range states {
		if strings.HasPrefix(g.State, s.prefix) {
			return s.kind
		}
	}
	// Older runtimes print "semacquire" for a WaitGroup, and before Go 1.20 for a
	// mutex. The runtime's own short waits have that name too.
	if g.State == "semacquire" {
		for _, f := range g.Frames {
			switch f.Function {
			case "sync.(*WaitGroup).Wait":
				return WaitGroup
			case "sync.(*Mutex).Lock", "sync.(*RWMutex).Lock", "sync.(*RWMutex).RLock":
				return Mutex
			}
		}
	}
	return Running
}

// refine tells what a well-known library means when it waits in a function.
func refine(kind Kind, function string) Kind {
	pkg, name := symbol.Split(function)
	switch {
	case pkg == "golang.org/x/sync/semaphore":
		return Semaphore
	case pkg == "golang.org/x/time/rate":
		return Timer
	case strings.Contains(name, "(*StateChangeConf).WaitForState") && strings.Contains(name, ".func"):
		return Timer // SDKv2's pause between two polls
	case function == "net/http.(*Transport).getConn":
		return kind // a free connection never comes if a panic left a body unclosed
	case IsNetwork(function):
		return Network
	}
	return kind
}

var networkLibraries = []string{
	"net", "crypto/tls", "golang.org/x/net", "golang.org/x/crypto/ssh", "google.golang.org/grpc", "github.com/hashicorp/yamux",
}

// IsNetwork reports whether a function is in a library that speaks to a peer.
func IsNetwork(function string) bool {
	pkg := symbol.Package(function) + "/"
	return slices.ContainsFunc(networkLibraries, func(library string) bool { return strings.HasPrefix(pkg, library+"/") })
}
