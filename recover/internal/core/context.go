package core

import (
	"context"
	"log/slog"
	"runtime"
	"slices"
	"sync"

	"github.com/plugsafe/plugsafe/diag"
)

type nodeKey struct{}

// A node is a context that adds scopes or secrets, or starts a guarded call.
type node struct {
	context.Context
	parent  *node
	call    *frame // the nearest guarded call, or nil
	attrs   []slog.Attr
	secrets []string
	// wary: outside an adapter's call there are secrets that we cannot know.
	wary bool
}

func (n *node) Value(key any) any {
	if key == (nodeKey{}) {
		return n
	}
	return n.Context.Value(key)
}

func nodeOf(ctx context.Context) *node {
	if ctx == nil {
		return nil
	}
	n, _ := ctx.Value(nodeKey{}).(*node)
	return n
}

func childOf(ctx context.Context) node {
	n := node{Context: ctx, parent: nodeOf(ctx)}
	if ctx == nil {
		n.Context = context.Background()
	}
	if n.parent != nil {
		n.call = n.parent.call
	}
	return n
}

// A Call is what an adapter knows about a call that it guards. Its functions
// run only after a crash, and may be nil.
type Call struct {
	// RPC is the call's name. Key and Subject are the scope that says what it
	// works on, such as a resource type. The monitor shows these after a death.
	RPC, Key, Subject string
	// Scopes returns further scopes.
	Scopes func() []slog.Attr
	// Secrets returns the secrets that the call was given. If it cannot know
	// them, ok is false, and free text is withheld. It must not block for long.
	Secrets func() (secrets []string, ok bool)
	// Identity returns a name and a version to use unless the options gave them.
	Identity func() (name, version string)
	// Describe adds what else the adapter knows to a crash that is not yet scrubbed.
	Describe func(*diag.Crash)
	// Crashed is told of each crash below the call, once it is reported.
	Crashed func(*diag.Crash)
	// Site is the program counter of whoever started the call's goroutine.
	Site uintptr
	// Ended, if set, is closed once the task has its result.
	Ended chan<- struct{}
	// StandsFor holds the contexts of the calls that an ambient call may belong
	// to. The secrets that were registered during those calls are hidden too.
	StandsFor []context.Context
}

// A frame is one guarded call in progress. A panic loses the contexts made
// inside the call, so With and WithSecrets also leave their additions here.
type frame struct {
	node
	Call
	guard *Guard

	mu       sync.Mutex
	late     map[string]struct{}
	overflow bool // late is incomplete
	marks    []mark
}

// A mark is the latest With that was made at one place in the code.
type mark struct {
	pc   uintptr
	node *node
}

// Bounds for a call that lives long, such as a stream.
const (
	maxLateSecrets = 1 << 14
	maxMarks       = 16
)

// With adds scopes to a context. It is called by guard.With only.
func With(ctx context.Context, attrs []slog.Attr) context.Context {
	n := childOf(ctx)
	n.attrs = slices.Clone(attrs)
	if f := n.call; f != nil {
		pc := Caller(2)
		f.mu.Lock()
		f.marks = slices.DeleteFunc(f.marks, func(m mark) bool { return m.pc == pc })
		if len(f.marks) == maxMarks {
			f.marks = slices.Delete(f.marks, 0, 1)
		}
		f.marks = append(f.marks, mark{pc, &n})
		f.mu.Unlock()
	}
	return &n
}

// WithSecrets adds secrets to a context, and to every guarded call around it.
func WithSecrets(ctx context.Context, secrets []string) context.Context {
	n := childOf(ctx)
	n.secrets = slices.Clone(secrets)
	for f := n.call; f != nil; f = f.outer() {
		f.mu.Lock()
		if f.late == nil {
			f.late = map[string]struct{}{}
		}
		for _, s := range secrets {
			if len(f.late) == maxLateSecrets {
				f.overflow = true
				break
			}
			f.late[s] = struct{}{}
		}
		f.mu.Unlock()
	}
	if n.call != nil {
		n.call.guard.NoteSecrets(secrets)
	}
	return &n
}

// Wary returns a context whose crashes have their free text withheld, unless
// an adapter's call is there to say what is secret.
func Wary(ctx context.Context) context.Context {
	n := childOf(ctx)
	n.wary = true
	return &n
}

// SetAmbient names the call to use for a crash whose context has none that
// knows its secrets. ambient runs on the goroutine that crashed.
func (g *Guard) SetAmbient(ambient func() Call) { g.ambient.Store(&ambient) }

func (f *frame) outer() *frame {
	if f.parent == nil {
		return nil
	}
	return f.parent.call
}

// innermost returns the context of the latest With whose caller was still on
// the stack that crashed. One whose caller had returned says nothing about it.
func (f *frame) innermost(s *stack) *node {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range slices.Backward(f.marks) {
		if s.has(frameAt(m.pc).Function) {
			return m.node
		}
	}
	return &f.node
}

// From returns the guard of the call that ctx belongs to, or nil.
func From(ctx context.Context) *Guard {
	if n := nodeOf(ctx); n != nil && n.call != nil {
		return n.call.guard
	}
	return nil
}

// Caller returns a program counter, with skip as for runtime.Caller.
func Caller(skip int) uintptr {
	var pc [1]uintptr
	runtime.Callers(skip+2, pc[:])
	return pc[0]
}
