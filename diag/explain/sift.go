package explain

import (
	"bytes"
	"sync"

	"github.com/plugsafe/plugsafe/internal/diag/logtext"
	"github.com/plugsafe/plugsafe/internal/diag/phrase"
)

// Nearly all of a big log says nothing of a failure. Only the lines around a
// sign of one are repaired and parsed.
const (
	// batchSize is how much is repaired at once. The first batch takes every
	// line, so a paste is read in full however damaged its signs are.
	batchSize = 64 << 10
	blockSize = 4 << 10
	// These count the lines that are kept on either side of a sign.
	linesBefore, linesAfter = 32, 48
)

type interest uint8

const (
	none  interest = iota
	alone          // the line is enough
	around
)

// traceSigns are the words of a trace, and of a report, that call for a closer look.
var traceSigns = [...]string{
	"panic:", "Panic:", "PANIC:", "panic serving", "panic in function", "panic recovered", "panicked:",
	"fatal error", "[running", "SIGSEGV", "SIGABRT", "SIGQUIT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP", "SIGSYS",
	"stack exceeds", "Error: ", "&nbsp;", `"first_seen"`, `"function": "`,
}

// usualText is what most lines of a debug log or a dump consist of.
const usualText = `2026-01-01T00:00:00.000Z [DEBUG] [TRACE] [ERROR] provider.terraform-provider-aws: provider: plugin: plugin.(*GRPCProvider) ` +
	`Calling provider defined Terraform Called downstream Received request response resource_type tf_provider_addr=registry.terraform.io ` +
	`@caller=github.com/hashicorp/terraform-plugin-go/internal/tf5server/server.go timestamp= module= version= error= Error message ` +
	`vertex "starting visit complete is waiting for (close) dag/walk: runtime. created by goroutine google.golang.org/grpc/internal/transport ` +
	`to the from with reading connection Connection Content-Length Instance ProviderTransformer configuration checking attribute state HTTP Request ` +
	`github.com/plugsafe/plugsafe/recover net/http.(*persistConn).readLoop internal/poll.runtime_pollWait sync.(*WaitGroup) [chan receive] [select]`

var sieve = sync.OnceValue(func() *phrase.Set {
	var phrases []string
	for _, s := range signs() {
		phrases = append(phrases, s.phrase)
	}
	return phrase.New(append(phrases, traceSigns[:]...), usualText)
})

type sifter struct {
	parser *parser
	lines  *logtext.Scanner
	total  int // the bytes kept, up to batchSize
	batch  []logtext.Line
	size   int
	kept   int // the last line that was put in a batch
	until  int // lines up to this one are kept
	// dump is the last line seen of goroutines that are of no interest, or 0.
	dump int
	hits []phrase.Hit
}

// sift gives the parser the lines that matter. It reports whether all were blank.
func sift(lines *logtext.Scanner, p *parser) (blank bool) {
	s := sifter{parser: p, lines: lines}
	blank = true
	for pending := 0; ; { // the bytes of a block that did not pass as a whole
		if pending <= 0 && !blank && s.total >= batchSize && lines.No >= s.until {
			pending = s.skipBlocks()
		}
		line, ok := lines.Next()
		if !ok {
			s.flush()
			return blank
		}
		pending -= len(line) + 1
		blank = blank && len(bytes.Trim(line, " \t\r\x00\ufeff")) == 0
		s.line(line)
	}
}

// skipBlocks passes over blocks of lines that hold nothing of interest, and
// returns the size of the one at which it stops.
func (s *sifter) skipBlocks() int {
	for {
		block := s.lines.Ahead(blockSize)
		if s.hits = sieve().Append(s.hits[:0], block); len(block) == 0 || len(s.hits) > 0 || holdsCall(block) != (s.dump > 0) {
			return len(block)
		}
		if s.lines.Skip(block); s.dump > 0 {
			s.dump = s.lines.No
		}
	}
}

func (s *sifter) line(line []byte) {
	no, level := s.lines.No, s.interest(line)
	if level != around && holdsCall(line) {
		if s.dump > 0 {
			s.dump = no
		} else {
			level = around
		}
	}
	if s.dump > 0 && (level != none || no-s.dump > linesAfter) {
		s.parser.traces.Skipped(s.dump)
		s.dump = 0
	}
	if level == around {
		if missed := no - s.kept - 1; missed > 0 {
			for _, l := range s.lines.Before(min(missed, linesBefore)) {
				s.keep(l)
			}
		}
		s.until = no + linesAfter
	}
	if level != none || no <= s.until || s.total < batchSize {
		s.total = min(s.total+len(line)+1, batchSize)
		s.keep(logtext.Line{No: no, Text: string(line)})
		// A report must not be split between batches.
		if s.size >= batchSize && (no >= s.until || s.size >= 4*batchSize || !inReport(s.batch)) {
			s.flush()
		}
	}
}

func (s *sifter) keep(l logtext.Line) {
	s.batch, s.size, s.kept = append(s.batch, l), s.size+len(l.Text)+1, l.No
}

func (s *sifter) flush() {
	s.parser.batch(s.batch)
	clear(s.batch)
	s.batch, s.size = s.batch[:0], 0
	if s.kept < s.until && s.parser.traces.Skipping() {
		s.dump, s.until = s.kept, 0
	}
}

func (s *sifter) interest(line []byte) (level interest) {
	s.hits = sieve().Append(s.hits[:0], line)
	for _, hit := range s.hits {
		if all := signs(); hit.ID < len(all) {
			level = max(level, all[hit.ID].interest)
		} else {
			level = around
		}
	}
	switch {
	case level == around && bytes.Contains(line, []byte(endOfStdio)): // every shutdown logs a gRPC error there
		return alone
	case level == alone && bytes.Contains(line, []byte(processExited)) && bytes.Contains(line, []byte("error")):
		return around
	}
	return level
}

// holdsCall reports whether a line may have a frame of a trace.
func holdsCall(line []byte) bool {
	for {
		i := bytes.IndexByte(line, '(')
		if i < 0 || i+3 > len(line) {
			return false
		}
		switch string(line[i+1 : i+3]) {
		case "0x", "{0", "{{", "..":
			return true
		}
		if bytes.HasSuffix(line[:i], []byte(".go")) {
			return true
		}
		line = line[i+1:]
	}
}
