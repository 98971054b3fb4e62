package tfguard

import (
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/symbol"
)

// A dump is what this process's goroutines wait for, by their number.
type dump map[string]*goroutine

type goroutine struct {
	// lock identifies the mutex that it waits for, if it does.
	lock string
	// joins: it waits for other goroutines, not for I/O or a timer, as far as a
	// dump can show.
	joins bool
	// plumbing: a library's own, which says nothing of a call's progress.
	plumbing bool
	children []string
}

// parseDump reads runtime.Stack's output, which is never damaged.
func parseDump(text string) dump {
	d, parents := dump{}, map[string]string{}
	for _, trace := range strings.Split(text, "\n\n") {
		header, body, _ := strings.Cut(strings.TrimSpace(trace), "\n")
		id, state, _ := strings.Cut(strings.TrimPrefix(header, "goroutine "), " ")
		_, state, _ = strings.Cut(state, "[")
		body, creator, _ := strings.Cut(body, "\ncreated by ")
		creator, _, _ = strings.Cut(creator, "\n")
		creator, parents[id], _ = strings.Cut(creator, " in goroutine ")

		g := &goroutine{plumbing: isPlumbing(creator)}
		address, waiter, place := waitSite(body)
		switch {
		case strings.HasPrefix(state, "sync.Mutex."), strings.HasPrefix(state, "sync.RWMutex."):
			if g.lock = address; address == "" {
				g.lock = place
			}
		case strings.HasPrefix(state, "sync.WaitGroup."), strings.HasPrefix(state, "semacquire"),
			strings.HasPrefix(state, "chan receive"), strings.HasPrefix(state, "select"):
			g.joins = !isPlumbing(waiter)
		}
		d[id] = g
	}
	for id, parent := range parents {
		if p := d[parent]; p != nil {
			p.children = append(p.children, id)
		}
	}
	return d
}

// waitSite returns the address of the mutex, if the trace is sure of it, and the
// function and place that are waiting.
func waitSite(body string) (address, function, place string) {
	lines := strings.Split(body, "\n")
	for i := 0; i+1 < len(lines); i += 2 {
		open := max(0, strings.LastIndexByte(lines[i], '('))
		function, place = lines[i][:open], lines[i+1]
		if pkg := symbol.Package(function); pkg != "sync" && pkg != "internal/sync" && !symbol.Runtime(function) {
			break
		}
		if argument := strings.Trim(lines[i][open:], "()"); strings.Contains(function, "Mutex)") && address == "" &&
			strings.HasPrefix(argument, "0x") && !strings.HasSuffix(argument, "?") {
			address = argument
		}
	}
	return address, function, place
}

func isPlumbing(function string) bool {
	pkg := symbol.Package(function)
	return (symbol.Standard(function) && pkg != "sync") || strings.HasPrefix(pkg, "google.golang.org/grpc") ||
		strings.HasPrefix(pkg, "golang.org/x/net/") || strings.HasPrefix(pkg, "github.com/hashicorp/terraform-plugin-go/")
}

// locksAwaitedBy returns the locks that stop a goroutine, or none if it may be
// live. It is stopped if it waits for a lock itself, or waits for goroutines of
// its own that are all stopped, as under SDKv2's retries.
func (d dump) locksAwaitedBy(id string) (locks []string) {
	g := d[id]
	switch {
	case g == nil:
		return nil
	case g.lock != "":
		return []string{g.lock}
	case !g.joins:
		return nil
	}
	for _, child := range g.children {
		if !d[child].plumbing {
			more := d.locksAwaitedBy(child)
			if len(more) == 0 {
				return nil
			}
			locks = slices.Concat(locks, more)
		}
	}
	return locks
}
