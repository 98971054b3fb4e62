//go:build go1.26 && !go1.27

package monitor

import (
	"os"
	_ "unsafe" // for go:linkname
)

// showLabelsInTraces turns on GODEBUG's tracebacklabels, unless the user has
// turned it off: the last setting wins. os.Setenv would do, but every program
// that the plugin runs would inherit that. This is the half of it that tells the
// runtime. It is private, so the build tag keeps it to the release that we tested.
func showLabelsInTraces() { runtimeSetenv("GODEBUG", "tracebacklabels=1,"+os.Getenv("GODEBUG")) }

//go:linkname runtimeSetenv syscall.runtimeSetenv
func runtimeSetenv(key, value string)
