// Package proc reads what Linux says of processes and their memory. Elsewhere
// most of its functions find nothing.
package proc

import (
	"os"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/hosts"
)

// Host returns the name of the host that a process is, or "".
func Host(pid int) string { return hosts.Named(file(pid, "comm")).Name }

// Logs reports whether any of a host's variables, such as TF_LOG, turns its log on.
func Logs(variables ...string) bool {
	return slices.ContainsFunc(variables, func(variable string) bool {
		level := os.Getenv(variable)
		return level != "" && !strings.EqualFold(level, "off")
	})
}
