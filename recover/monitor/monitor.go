// Package monitor explains the deaths that no recover can catch: a panic on an
// unguarded goroutine, concurrent map writes, a stack overflow, running out of
// memory, SIGKILL, os.Exit and log.Fatal.
//
//	func main() {
//		g := guard.New(guard.Options{Name: "terraform-provider-acme"})
//		monitor.Start(g)
//		// then serve through an adapter, as before
//	}
//
// On Linux a small process watches the plugin. After a death, Terraform's user
// sees in the same run what killed it, the calls in flight and its last log
// lines, and a report is kept and given to the guard's reporters. On other
// systems only the runtime's own crashes are seen, and become reports.
//
// The log lines are scrubbed, and go only to that summary and to the report on
// disk. No report holds a message that could hold a user's data.
//
// If the monitor cannot start, dies or stalls, the plugin runs on without it.
// PLUGSAFE_MONITOR=off keeps it from starting.
package monitor

import (
	"os"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/internal/core"
	"github.com/plugsafe/plugsafe/recover/internal/sidecar"
)

// An Option changes what the monitor does.
type Option func(*options)

type options struct {
	logLines    int
	endWithHost bool
}

// LogLines sets how many of the plugin's last log lines are shown after a death,
// and kept in its report on disk, up to 20. The default is 5. They are scrubbed,
// but a secret that the plugin fetched or derived by itself is not known: use 0
// if it may log one. A user gets the same with PLUGSAFE_LOG_LINES=off.
func LogLines(n int) Option { return func(o *options) { o.logLines = min(max(n, 0), 20) } }

// Start starts the monitor. Call it once, first thing in main.
//
// The monitor runs the program again, with the same arguments, and in that copy
// Start does not return. So whatever comes before Start, package initialisers
// included, must be safe to do twice.
func Start(g *guard.Guard, opts ...Option) {
	o := options{logLines: 5}
	for _, opt := range opts {
		opt(&o)
	}
	if scrub.UserRefusesLogLines() {
		o.logLines = 0
	}
	inner := (*core.Guard)(g).OrDefault()
	switch os.Getenv(sidecar.RoleVariable) {
	case "":
		wanted := !strings.EqualFold(os.Getenv("PLUGSAFE_MONITOR"), "off") && !inner.Watched()
		if wanted && !startSidecar(inner, o) {
			startListener()
		}
		if o.endWithHost && underHost() {
			go endWithHost(inner, os.Getppid())
		}
		return
	case sidecar.RoleReporter:
		reportDeath(inner, o)
	case roleListener:
		listen(inner)
	}
	inner.FlushAtExit()
	os.Exit(0)
}

// underHost reports whether a go-plugin host started this program.
func underHost() bool { return os.Getenv("PLUGIN_PROTOCOL_VERSIONS") != "" }
