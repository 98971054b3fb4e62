package logtext

import (
	"bytes"
	"errors"
	"io"
)

const (
	// MaxLine is the longest line that is read in one piece.
	MaxLine = 4 << 20
	// memory is how much of the text before a line stays at hand.
	memory = 8 << 10
)

// A Scanner reads lines of any length in bounded memory, and remembers the
// text just before the current one.
type Scanner struct {
	// No is the number of the current line.
	No int
	// FirstLong is the number of the first line over MaxLine, or 0.
	FirstLong int

	from       io.Reader
	buf        []byte
	start, end int // the current line, with its newline
	partial    bool
	err        error
}

// NewScanner returns a scanner of UTF-8 text.
func NewScanner(r io.Reader) *Scanner { return &Scanner{from: r, buf: make([]byte, 0, 64<<10)} }

// Next returns the next line, which is valid until the next call.
func (s *Scanner) Next() (line []byte, ok bool) {
	s.start = s.end
	for searched := 0; ; s.fill() {
		rest := s.buf[s.start:]
		i := bytes.IndexByte(rest[searched:], '\n')
		switch {
		case i >= 0:
			return s.take(searched+i+1, false)[:searched+i], true
		case len(rest) > MaxLine:
			line = s.take(pieceLen(rest[:MaxLine]), true)
			if s.FirstLong == 0 {
				s.FirstLong = s.No
			}
			return line, true
		case s.err != nil && len(rest) == 0:
			return nil, false
		case s.err != nil:
			return s.take(len(rest), false), true
		}
		searched = len(rest)
	}
}

func (s *Scanner) take(n int, partial bool) []byte {
	if !s.partial {
		s.No++
	}
	s.end, s.partial = s.start+n, partial
	return s.buf[s.start:s.end]
}

// pieceLen cuts a long line where that is least likely to split a frame.
func pieceLen(b []byte) int {
	from := len(b) - memory
	for _, gap := range [...]string{"\r", `\n`, " "} {
		if i := bytes.LastIndex(b[from:], []byte(gap)); i >= 0 {
			return from + i + len(gap)
		}
	}
	return len(b)
}

func (s *Scanner) fill() {
	if len(s.buf) == cap(s.buf) {
		drop := max(0, s.start-memory-1)
		kept := s.buf[drop:]
		if len(kept) > cap(s.buf)/2 && cap(s.buf) < MaxLine+2*memory {
			s.buf = make([]byte, 0, min(4*cap(s.buf), MaxLine+2*memory))
		}
		s.buf, s.start, s.end = append(s.buf[:0], kept...), s.start-drop, s.end-drop
	}
	for range 100 {
		n, err := s.from.Read(s.buf[len(s.buf):cap(s.buf)])
		s.buf, s.err = s.buf[:len(s.buf)+n], err
		if n > 0 || err != nil {
			return
		}
	}
	s.err = io.ErrNoProgress
}

// Ahead returns the whole lines among the next size bytes that are at hand.
func (s *Scanner) Ahead(size int) []byte {
	block := s.buf[s.end:min(len(s.buf), s.end+size)]
	if s.partial {
		return nil
	}
	return block[:bytes.LastIndexByte(block, '\n')+1]
}

// Skip passes over what Ahead returned.
func (s *Scanner) Skip(block []byte) {
	s.No += bytes.Count(block, []byte("\n"))
	s.end += len(block)
}

// Before returns up to n whole lines that precede the current one.
func (s *Scanner) Before(n int) []Line {
	from := max(0, s.start-memory)
	text := s.buf[from:s.start]
	lines := make([]Line, n)
	for no := s.No - 1; n > 0 && bytes.HasSuffix(text, []byte("\n")); no-- {
		i := bytes.LastIndexByte(text[:len(text)-1], '\n')
		if i < 0 && from > 0 {
			break
		}
		n--
		lines[n], text = Line{no, string(text[i+1 : len(text)-1])}, text[:i+1]
	}
	return lines[n:]
}

// Err returns what ended the text early, if anything did.
func (s *Scanner) Err() error {
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}
