package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/death"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/notes"
	"github.com/plugsafe/plugsafe/internal/diag/proc"
	"github.com/plugsafe/plugsafe/internal/diag/triage"
	"github.com/plugsafe/plugsafe/recover/internal/core"
	"github.com/plugsafe/plugsafe/recover/internal/sidecar"
)

// reportDeath runs in the copy of the program that the sidecar starts.
func reportDeath(g *core.Guard, o options) {
	shared, err := sidecar.Map(sidecar.SharedFD)
	if err != nil {
		return
	}
	stderr := shared.Stderr[:shared.StderrLen]
	var exit death.Exit
	if shared.Status >= 0 {
		exit = death.ExitOf(syscall.WaitStatus(shared.Status))
	}
	c := death.Diagnose(exit, stderr)
	memory := death.Memory{After: proc.OwnMemory(), Peak: shared.Peak, Whose: "the plugin"}
	if kills := shared.OOMKills.Load(); kills > 0 {
		memory.Before = proc.Memory{Kills: kills - 1, Counted: true}
	}
	if expected(shared, c, exit, memory) {
		return
	}
	if c.Cause == diag.CauseCleanExit { // with calls in flight
		c.Cause, c.Notes = diag.CauseExit, []string{death.ExitNote}
		fields.Complete(c)
	}
	host := proc.Host(int(shared.Host))
	addCalls(c, shared)
	memory.AddTo(c)
	if host != "" {
		c.Scopes = append(c.Scopes, diag.Scope{Key: fields.ScopeHost, Value: host})
	}
	publish(g, c)

	if c.Message == triage.Withheld {
		c.Message = "(the message is in the runtime's trace, not in the report)"
	}
	text := c.Text() + "\n" + logLines(g, shared, death.LastLines(stderr, o.logLines)) + "\n"
	// Hosts take this prefix for the start of a crash, and show what follows.
	_, _ = syscall.Write(sidecar.SummaryFD, []byte("fatal error: plugsafe: "+text))
	if hidesStderr(host) {
		if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			fmt.Fprint(terminal, "\nplugsafe: "+text)
		}
	}
}

// expected reports whether an end is one that the host or the user asked for.
func expected(shared *sidecar.Shared, c *diag.Crash, exit death.Exit, memory death.Memory) bool {
	underHost := os.Getenv("PLUGIN_PROTOCOL_VERSIONS") != ""
	switch c.Cause {
	case diag.CausePanic, diag.CauseFatalError, diag.CauseOutOfMemory:
		return false
	case diag.CauseKilled:
		switch exit.Signal {
		case syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE:
			return true
		case syscall.SIGKILL: // a host that refuses the handshake, or tires of waiting for it, kills too
			if underHost && !shared.Called.Load() && (!memory.Before.Counted || memory.After.Kills == memory.Before.Kills) {
				return true
			}
		}
	case diag.CauseExit: // an ordinary program may end with any status
		if !underHost && !shared.Busy() {
			return true
		}
	default:
		if !shared.Busy() {
			return true
		}
	}
	return shared.Served.Load() || shared.HungUp
}

// addCalls says what was in flight. Only if that was one kind of call does it
// become the crash's scope.
func addCalls(c *diag.Crash, shared *sidecar.Shared) {
	type call struct{ rpc, key, subject string }
	counts := map[call]int{}
	for i := range shared.Calls {
		if slot := &shared.Calls[i]; slot.State.Load() == sidecar.InFlight {
			a, b := slot.Lens[0], slot.Lens[0]+slot.Lens[1]
			counts[call{string(slot.Text[:a]), string(slot.Text[a:b]), string(slot.Text[b : b+slot.Lens[2]])}]++
		}
	}
	calls := slices.SortedFunc(maps.Keys(counts), func(a, b call) int {
		return cmp.Or(cmp.Compare(a.rpc, b.rpc), cmp.Compare(a.subject, b.subject))
	})
	var names []string
	for _, call := range calls {
		name := strings.TrimSpace(call.rpc + " " + call.subject)
		if counts[call] > 1 {
			name += fmt.Sprintf(" (%d calls)", counts[call])
		}
		names = append(names, name)
	}
	if slices.ContainsFunc(calls, func(c call) bool { return c.rpc == "ApplyResourceChange" }) {
		c.Notes = append(c.Notes, notes.Orphans)
	}
	if len(calls) == 1 {
		c.Scopes = []diag.Scope{{Key: fields.ScopeRPC, Value: calls[0].rpc}}
		if calls[0].subject != "" {
			c.Scopes = append(c.Scopes, diag.Scope{Key: calls[0].key, Value: calls[0].subject})
		}
	}
	const shown = 6
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	c.Evidence = append(c.Evidence, "In flight: "+cmp.Or(strings.Join(names, ", "), "no guarded call")+".")
}

// hidesStderr reports whether a host's user would not see the summary.
func hidesStderr(host string) bool {
	return (host == "opentofu" && !proc.Logs("TF_LOG") && !proc.Logs("TF_LOG_PROVIDER")) || (host == "tflint" && !proc.Logs("TFLINT_LOG"))
}
