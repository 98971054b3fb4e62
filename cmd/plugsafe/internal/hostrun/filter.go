package hostrun

import (
	"bytes"
	"io"
	"regexp"
)

// logEntry is the start of a line of tflint's log, or of a long value's next line.
var (
	logEntry     = regexp.MustCompile(`^\d\d:\d\d:\d\d (?:\S+\.go:\d+: )?\[(?:ERROR|WARN|INFO|DEBUG)\]`)
	logContinued = regexp.MustCompile(`^  (?:\| |[\w.]+=|\s*$)`)
)

// A logFilter passes on tflint's stderr without the log that we turned on.
type logFilter struct {
	to      io.Writer
	partial []byte
	inEntry bool
}

func (f *logFilter) Write(p []byte) (int, error) {
	f.partial = append(f.partial, p...)
	for {
		end := bytes.IndexByte(f.partial, '\n') + 1
		if end == 0 {
			return len(p), nil
		}
		f.line(f.partial[:end])
		f.partial = f.partial[end:]
	}
}

func (f *logFilter) line(line []byte) {
	f.inEntry = logEntry.Match(line) || (f.inEntry && logContinued.Match(line))
	if !f.inEntry {
		_, _ = f.to.Write(line) // the host ignores such an error too
	}
}

func (f *logFilter) flush() { f.line(f.partial) }
