package core

import (
	"io"
	"os"
)

// originalStderr is taken before go-plugin's Serve swaps os.Stderr for a pipe
// that hosts do not log.
var originalStderr = os.Stderr

func logOutput() io.Writer {
	if os.Getenv("PLUGIN_PROTOCOL_VERSIONS") != "" { // a go-plugin host started us
		return harmless(originalStderr)
	}
	return harmless(os.Stderr)
}
