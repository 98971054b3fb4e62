package tfguard

import (
	"os"
	"strconv"
	"strings"
)

// hostName returns "terraform" or "opentofu", or both where it cannot tell:
// the two speak one protocol, and only Linux shows the parent's name cheaply.
func hostName() string {
	name, _ := os.ReadFile("/proc/" + strconv.Itoa(os.Getppid()) + "/comm")
	switch {
	case strings.Contains(string(name), "tofu"):
		return "opentofu"
	case strings.Contains(string(name), "terraform"):
		return "terraform"
	}
	return "terraform-or-opentofu"
}
