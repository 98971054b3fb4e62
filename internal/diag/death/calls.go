package death

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/notes"
)

// A Call names a kind of call. Key and Subject are the scope that says what it
// works on, such as a resource type.
type Call struct{ RPC, Key, Subject string }

func (c Call) String() string { return strings.TrimSpace(c.RPC + " " + c.Subject) }

// Scopes returns the call as the scopes of a crash.
func (c Call) Scopes() []diag.Scope {
	scopes := []diag.Scope{{Key: fields.ScopeRPC, Value: c.RPC}}
	if c.Subject != "" {
		scopes = append(scopes, diag.Scope{Key: c.Key, Value: c.Subject})
	}
	return scopes
}

// Calls are what a process was doing.
type Calls struct {
	// InFlight counts the calls that had not returned.
	InFlight map[Call]int
}

// Busy reports whether a call is known to have been in flight.
func (c *Calls) Busy() bool { return c != nil && len(c.InFlight) > 0 }

// addTo says what was in flight. Only if that was one kind of call does it
// become the crash's scope.
func (c *Calls) addTo(crash *diag.Crash) {
	const shown = 6
	calls := slices.SortedFunc(maps.Keys(c.InFlight), func(a, b Call) int { return cmp.Compare(a.String(), b.String()) })
	var names []string
	for _, call := range calls {
		name := call.String()
		if n := c.InFlight[call]; n > 1 {
			name += fmt.Sprintf(" (%d calls)", n)
		}
		names = append(names, name)
	}
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	if len(calls) == 1 {
		crash.Scopes = calls[0].Scopes()
	}
	crash.Evidence = append(crash.Evidence, "In flight: "+cmp.Or(strings.Join(names, ", "), "no guarded call")+".")
	if slices.ContainsFunc(calls, func(call Call) bool { return call.RPC == "ApplyResourceChange" }) {
		crash.Notes = append(crash.Notes, notes.Orphans)
	}
}
