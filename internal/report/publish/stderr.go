package publish

import (
	"io"
	"os"
)

// originalStderr is taken before go-plugin's Serve swaps os.Stderr for a pipe
// that hosts do not log.
var originalStderr = os.Stderr

// Stderr returns the standard error that a host reads.
func Stderr() io.Writer {
	if os.Getenv("PLUGIN_PROTOCOL_VERSIONS") != "" { // a go-plugin host started us
		return harmless(originalStderr)
	}
	return harmless(os.Stderr)
}
