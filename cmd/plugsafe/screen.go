package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/plugsafe/plugsafe/internal/diag/printable"
)

// A screen is an output stream, which may be a terminal.
type screen struct {
	to               io.Writer
	terminal, colour bool
	err              error // of the first write that failed
}

func newScreen(f *os.File) *screen {
	terminal, term := isTerminal(f), os.Getenv("TERM")
	// The old Windows console shows escapes as text, and sets neither variable.
	escapes := term != "dumb" && (runtime.GOOS != "windows" || term != "" || os.Getenv("WT_SESSION") != "")
	return &screen{to: f, terminal: terminal, colour: terminal && escapes && os.Getenv("NO_COLOR") == ""}
}

func isTerminal(f *os.File) bool { return isatty.IsTerminal(f.Fd()) || isatty.IsCygwinTerminal(f.Fd()) }

func (s *screen) Write(p []byte) (int, error) {
	n, err := s.to.Write(p)
	if s.err == nil {
		s.err = err
	}
	return n, err
}

type style string

const (
	bad   style = "1;31"
	good  style = "1;32"
	bold  style = "1"
	faint style = "2"
)

func (s *screen) paint(st style, text string) string {
	if !s.colour {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + "\x1b[0m"
}

// oneLine makes text from outside, such as a file's name, safe to print.
func oneLine(text string) string { return printable.Line(text, 4096) }

// progressEvery is also how long a read takes before any progress shows.
const progressEvery = 250 * time.Millisecond

// A progress shows on a terminal how much of an input has been read.
type progress struct {
	from       io.Reader
	screen     *screen
	name       string
	done, size int64
	next       time.Time
	width      int // of what is on the screen
}

func (p *progress) Read(b []byte) (int, error) {
	n, err := p.from.Read(b)
	p.done += int64(n)
	// A pipe that trickles is a running command, whose own output must stay readable.
	now := time.Now()
	if now.After(p.next) && p.done >= 1e6 {
		p.next = now.Add(progressEvery)
		text := fmt.Sprintf("Reading %s: %d MB", printable.Line(p.name, 50), p.done/1e6)
		if p.size >= p.done {
			text += fmt.Sprintf(" of %d (%d%%)", p.size/1e6, 100*p.done/p.size)
		}
		p.width = max(p.width, len(text))
		fmt.Fprintf(p.screen, "\r%-*s", p.width, text)
	}
	return n, err
}

func (p *progress) erase() {
	if p.width > 0 {
		fmt.Fprintf(p.screen, "\r%*s\r", p.width, "")
	}
}
