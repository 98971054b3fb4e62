// Package proc reads what Linux says of processes and their memory. Elsewhere
// most of its functions find nothing.
package proc

import (
	"os"
	"strconv"
	"strings"
)

// Host returns "terraform", "opentofu" or "tflint" if a process is one of them.
func Host(pid int) string {
	name, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/comm")
	return HostNamed(string(name))
}

// HostNamed is Host for a program's name.
func HostNamed(name string) string {
	switch name = strings.ToLower(name); {
	case strings.Contains(name, "tofu"):
		return "opentofu"
	case strings.Contains(name, "tflint"):
		return "tflint"
	case strings.Contains(name, "terraform"):
		return "terraform"
	}
	return ""
}

// Logs reports whether a host's variable, such as TF_LOG, turns its log on.
func Logs(variable string) bool {
	level := os.Getenv(variable)
	return level != "" && !strings.EqualFold(level, "off")
}
