package calllog

import (
	"io"
	"log"

	"github.com/hashicorp/go-hclog"
)

// A tap passes on what a logger writes that takes no context, and copies it to the
// log of the call that wrote it.
type tap struct {
	out io.Writer
	// find returns the log of the call that this goroutine works for, or nil.
	find func() *Log
}

func (t tap) Write(line []byte) (int, error) {
	if l := t.find(); l != nil {
		l.add(line)
	}
	return t.out.Write(line)
}

// SupportsColor keeps hclog from taking a tap for a terminal. A plugin's standard
// error is a pipe to its host.
func (tap) SupportsColor() bool { return false }

// TapStandard taps package log, and with it slog's default logger.
func TapStandard(find func() *Log) {
	if out := log.Writer(); out != io.Discard {
		log.SetOutput(tap{out, find})
	}
}

// TapHclog taps each logger that hclog makes from now on with no Output of its
// own, hclog.L() included.
func TapHclog(find func() *Log) {
	hclog.DefaultOutput = tap{hclog.DefaultOutput, find}
	if options := hclog.DefaultOptions; options != nil && options.Output != nil { // those of hclog.L()
		options.Output = tap{options.Output, find}
	}
}

// Untapped returns the writer behind a tap, for a logger whose lines have been
// copied already.
func Untapped(w io.Writer) io.Writer {
	if t, ok := w.(tap); ok {
		return t.out
	}
	return w
}
