// Package logtext undoes what happens to text on its way into a bug report:
// packing, encodings, escapes, markup and wrapping.
package logtext

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	headLen    = 1024
	maxPacking = 3 // layers of gzip
)

// ErrUnpackedSize ends the text of a gzip file that unpacks past the limit.
var ErrUnpackedSize = errors.New("the unpacked size is over the limit")

// Decode returns r as UTF-8. It unpacks at most maxUnpacked bytes of gzip, and
// refuses what is not text.
func Decode(r io.Reader, maxUnpacked int64) (io.Reader, error) {
	for layer := 0; ; layer++ {
		in := bufio.NewReader(r)
		head, err := in.Peek(headLen)
		r = in
		if err != nil { // Peek has taken the error, and a reader need not repeat it
			r = io.MultiReader(bytes.NewReader(head), failing{err})
		}
		if !bytes.HasPrefix(head, []byte("\x1f\x8b")) {
			return text(r, head)
		}
		if layer == maxPacking {
			return nil, fmt.Errorf("packed with gzip more than %d times", maxPacking)
		}
		z, err := gzip.NewReader(r)
		if err != nil {
			return nil, fmt.Errorf("damaged gzip data: %w", err)
		}
		r = &unpacker{z, maxUnpacked}
	}
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

type unpacker struct {
	from io.Reader
	left int64
}

func (u *unpacker) Read(p []byte) (int, error) {
	if u.left < 0 {
		return 0, ErrUnpackedSize
	}
	n, err := u.from.Read(p)
	u.left -= int64(n)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, ErrUnpackedSize) {
		err = fmt.Errorf("damaged gzip data: %w", err)
	}
	return n, err
}

func text(r io.Reader, head []byte) (io.Reader, error) {
	if what := format(head); what != "" {
		return nil, fmt.Errorf("not text: it is %s", what)
	}
	var zeros [2]int
	odd := 0
	for i, c := range head {
		if c == 0 {
			zeros[i%2]++
		} else if c < '\a' || (c > '\r' && c < ' ' && c != 0x1b) {
			odd++
		}
	}
	mostly := func(parity int) bool { return zeros[parity] > len(head)/4 && zeros[1-parity] <= len(head)/32 }
	// Rotation in place leaves a run of zeros at the start of a log.
	scattered := bytes.Count(bytes.TrimLeft(head, "\x00"), []byte{0})
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe\x00\x00")), bytes.HasPrefix(head, []byte("\x00\x00\xfe\xff")):
		return nil, errors.New("the text is in UTF-32; save it as UTF-8")
	case bytes.HasPrefix(head, []byte("\xff\xfe")), mostly(1):
		return &utf16Reader{from: r, order: binary.LittleEndian}, nil
	case bytes.HasPrefix(head, []byte("\xfe\xff")), mostly(0):
		return &utf16Reader{from: r, order: binary.BigEndian}, nil
	case odd > len(head)/16 && odd+scattered > len(head)/14, scattered > len(head)/4:
		return nil, errors.New("not text: it is binary data")
	}
	return r, nil
}

// format names the files that people attach in place of a log.
func format(head []byte) string {
	for _, f := range [...]struct{ magic, what string }{
		{"\x7fELF", "a program"}, {"MZ\x90\x00", "a program"}, {"\xcf\xfa\xed\xfe", "a program"},
		{"PK\x03\x04", "a zip archive; unpack it first"}, {"\x28\xb5\x2f\xfd", "packed with zstd; unpack it first"},
		{"\xfd7zXZ", "packed with xz; unpack it first"}, {"BZh91AY", "packed with bzip2; unpack it first"},
		{"\x89PNG", "an image"}, {"\xff\xd8\xff", "an image"}, {"%PDF-", "a PDF document"},
	} {
		if bytes.HasPrefix(head, []byte(f.magic)) {
			return f.what
		}
	}
	if len(head) > 262 && string(head[257:262]) == "ustar" {
		return "a tar archive; unpack it first"
	}
	return ""
}

type utf16Reader struct {
	from  io.Reader
	order binary.ByteOrder
	in    [16 << 10]byte
	held  int // bytes of in that are not yet a whole character
	buf   []byte
	out   []byte // the part of buf that is not yet read
	err   error
}

func (u *utf16Reader) Read(p []byte) (int, error) {
	if len(u.out) == 0 && u.err == nil {
		u.fill()
	}
	if len(u.out) == 0 {
		return 0, u.err
	}
	n := copy(p, u.out)
	u.out = u.out[n:]
	return n, nil
}

func (u *utf16Reader) fill() {
	var n int
	n, u.err = u.from.Read(u.in[u.held:])
	in := u.in[:u.held+n]
	u.buf = u.buf[:0]
	for len(in) >= 2 {
		r, size := rune(u.order.Uint16(in)), 2
		if utf16.IsSurrogate(r) {
			if len(in) < 4 {
				break
			}
			if r = utf16.DecodeRune(r, rune(u.order.Uint16(in[2:]))); r != utf8.RuneError {
				size = 4
			}
		}
		u.buf, in = utf8.AppendRune(u.buf, r), in[size:]
	}
	u.held, u.out = copy(u.in[:], in), u.buf
}
