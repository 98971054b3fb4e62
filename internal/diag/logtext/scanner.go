// Package logtext undoes what happens to a log on its way into a bug report.
//
// A [Scanner] turns a file into blocks of text. [Repair] then joins the lines
// that a terminal broke, and takes off colours and layers of escapes. Each repair
// acts only on a sign of its damage, so a clean log comes through unchanged.
//
// A logger's prefix is not damage, since it says who wrote the line. The
// functions in shape.go tell it from the rest.
package logtext

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxLine is the most bytes that a line may have.
	MaxLine = 64 << 20
	// blockSize is the least that a block holds, unless it is the last.
	blockSize = 8 << 10
)

// A Line is a line of text.
type Line struct {
	// No is the number of the input's line that it was in.
	No   int
	Text string
	// Fields counts the bytes at the end of Text that are the other fields of a
	// structured record, and no part of its message.
	Fields int
}

// Message returns the line without a record's other fields.
func (l Line) Message() string { return l.Text[:len(l.Text)-l.Fields] }

// A Block is a run of whole lines, the first of which has the number No.
type Block struct {
	No   int
	Text []byte
}

// A Scanner reads a text in blocks, whose bounds depend on the text alone.
type Scanner struct {
	// Lines counts the lines so far.
	Lines int
	// Err is what ended the text early, if anything did.
	Err error

	from        *bufio.Reader
	size, limit int64
	packed      bool
	lineEnd     byte // 0 until the first block shows it
}

// NewScanner reads UTF-8, or UTF-16 with a byte order mark, which may be packed
// with gzip. It stops with an error after limit bytes of text.
func NewScanner(r io.Reader, limit int64) *Scanner {
	s, in := &Scanner{limit: limit}, bufio.NewReader(r)
	r = in
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		unpacked, err := gzip.NewReader(in)
		r, s.packed = unpacked, true
		s.fail(err)
	}
	s.from = bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), 8*blockSize)
	return s
}

// Next returns the next block, in buf if that has room. Its lines end in "\n".
func (s *Scanner) Next(buf []byte) (block Block, ok bool) {
	if s.Err != nil {
		return block, false
	}
	head, _ := s.from.Peek(blockSize) // the reads below meet its error again
	if s.lineEnd == 0 && !s.start(head) {
		s.Err = errNotText
		return block, false
	}
	text := append(buf[:0], head...)
	_, _ = s.from.Discard(len(head))
	err := bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) && len(text) <= MaxLine+blockSize {
		var rest []byte
		rest, err = s.from.ReadSlice(s.lineEnd)
		text = append(text, rest...)
	}
	if s.lineEnd == '\r' {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	block = Block{s.Lines + 1, text}
	s.Lines += bytes.Count(text, []byte("\n"))
	s.size += int64(len(text))
	switch {
	case len(text) > MaxLine+blockSize:
		block.Text = text[:bytes.LastIndexByte(text[:blockSize], '\n')+1]
		s.Err = fmt.Errorf("line %d is over the limit of %d MiB", block.No+bytes.Count(block.Text, []byte("\n")), MaxLine>>20)
	case s.size > s.limit:
		s.Err = TooLarge(s.limit)
	case !errors.Is(err, io.EOF):
		s.fail(err)
	}
	if len(block.Text) > 0 && !bytes.HasSuffix(block.Text, []byte("\n")) {
		block.Text = append(block.Text, '\n')
		s.Lines++
	}
	return block, len(block.Text) > 0
}

func (s *Scanner) fail(err error) {
	s.Err = err
	if err != nil && s.packed {
		s.Err = fmt.Errorf("damaged gzip data: %w", err)
	}
}

// TooLarge is the error for a text of more than limit bytes.
func TooLarge(limit int64) error {
	return fmt.Errorf("it is over the limit of %d MiB; split it, or give only its end", limit>>20)
}

var errNotText = errors.New("not text: it is binary data, such as a program or an archive, or UTF-16 with no byte order mark; give the log itself, saved as UTF-8")

// start sees how the input's lines end, and reports whether it is text.
func (s *Scanner) start(head []byte) bool {
	s.lineEnd = '\n'
	if !bytes.Contains(bytes.TrimSpace(head), []byte("\n")) && bytes.Contains(bytes.TrimSpace(head), []byte("\r")) {
		s.lineEnd = '\r'
	}
	// Rotation in place leaves a run of zeros at the start of a log.
	head, controls := bytes.TrimLeft(head, "\x00"), 0
	for _, c := range head {
		if c < '\a' || (c > '\r' && c < ' ' && c != 0x1b) {
			controls++
		}
	}
	return controls <= len(head)/20
}
