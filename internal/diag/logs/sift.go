package logs

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
	"github.com/plugsafe/plugsafe/internal/diag/phrase"
)

// Nearly all of a big log says nothing of a failure. Only the blocks around a
// sign of one are repaired and parsed.
const (
	// batchSize is how much is repaired at once. The first batch takes every
	// block, so a paste is read in full however damaged its signs are.
	batchSize = 64 << 10
	// blocksAfter are kept after a sign, and one before it.
	blocksAfter = 2
)

// usualText is what most lines of a debug log or a dump consist of.
const usualText = `2026-01-01T00:00:00.000Z [DEBUG] [TRACE] [ERROR] provider.terraform-provider-aws: provider: plugin: plugin.(*GRPCProvider) ` +
	`Calling provider defined Terraform Called downstream Received request response resource_type tf_provider_addr=registry.terraform.io ` +
	`@caller=github.com/hashicorp/terraform-plugin-go/internal/tf5server/server.go timestamp= module= version= error= Error message ` +
	`vertex "starting visit complete is waiting for (close) dag/walk: runtime. created by goroutine google.golang.org/grpc/internal/transport ` +
	`to the from with reading connection Connection Content-Length Instance ProviderTransformer configuration checking attribute state HTTP Request ` +
	`github.com/plugsafe/plugsafe/recover net/http.(*persistConn).readLoop internal/poll.runtime_pollWait sync.(*WaitGroup) [chan receive] [select]`

// sieve finds the phrases that call for a closer look. The first len(signs) are the signs.
var sieve = sync.OnceValue(func() *phrase.Set {
	const half = 10
	var whole []string
	others := []string{"panic serving", "fatal error", "[running", "stack exceeds", "Error: ", `"first_seen"`, `"function": "`}
	for _, s := range signs {
		whole = append(whole, s.phrase)
		// A host may wrap a long phrase, which leaves one of its halves whole.
		if middle := len(s.phrase) / 2; middle >= half && !s.routine {
			others = append(others, s.phrase[:middle], s.phrase[middle:])
		}
	}
	for _, word := range gotrace.PanicWords {
		others = append(others, word+":")
	}
	return phrase.New(slices.Concat(whole, others, gotrace.Signals), usualText)
})

type sifter struct {
	parser *parser
	batch  []logtext.Line
	// size is the batch's, and total that of all blocks so far.
	size, total int
	// ahead is how many more blocks are kept for the last sign.
	ahead int
	// passed is the last block, if it was not kept. spare is free for the next.
	passed logtext.Block
	spare  []byte
	// routine are the lines of passed that are read even if the rest is not.
	routine []logtext.Line
	// inDump is set among goroutines that only stood by when another failed.
	inDump bool
	hits   []phrase.Hit
}

func (s *sifter) add(block logtext.Block) {
	signed, routine := s.look(block)
	hasFrames := holdsCall(block.Text)
	s.inDump = s.inDump && hasFrames && !signed
	if s.inDump {
		s.parser.traces.skipTo(block.No + bytes.Count(block.Text, []byte("\n")) - 1)
	} else if signed || hasFrames || s.total < batchSize {
		s.ahead = 1 + blocksAfter
	}
	s.total += len(block.Text)
	if s.ahead == 0 {
		for _, line := range s.routine {
			s.batch, s.size = append(s.batch, line), s.size+len(line.Text)
		}
		s.passed, s.spare, s.routine = block, s.passed.Text, routine
	} else {
		s.keep(s.passed)
		s.keep(block)
		s.ahead, s.passed.Text, s.spare, s.routine = s.ahead-1, s.passed.Text[:0], block.Text, nil
	}
	// A stored report has to be read in one piece.
	if s.size >= batchSize && (s.ahead == 0 || s.size >= 4*batchSize || !mayEndInReport(block)) {
		s.flush()
		if !signed && s.parser.traces.amongBystanders() {
			s.inDump, s.ahead = true, 0
		}
	}
}

func mayEndInReport(block logtext.Block) bool {
	return bytes.Contains(block.Text, []byte(`"function": "`)) || bytes.Contains(block.Text, []byte(formatKey))
}

// look reports whether a block has a sign of a failure. If not, it returns the
// lines of it that every healthy run logs too, such as a plugin's start and end.
func (s *sifter) look(block logtext.Block) (signed bool, routine []logtext.Line) {
	s.hits = sieve().Append(s.hits[:0], block.Text)
	slices.SortFunc(s.hits, func(a, b phrase.Hit) int { return a.At - b.At })
	no, start, end := block.No, 0, 0
	var line string
	for _, hit := range s.hits {
		if hit.At >= end {
			from := bytes.LastIndexByte(block.Text[:hit.At], '\n') + 1
			no += bytes.Count(block.Text[start:from], []byte("\n"))
			start, end = from, hit.At+bytes.IndexByte(block.Text[hit.At:], '\n')
			if end-start > maxQuote {
				return true, nil
			}
			line = string(block.Text[start:end])
			routine = append(routine, logtext.Line{No: no, Text: line})
		}
		isRoutine := hit.ID < len(signs) && signs[hit.ID].routine
		endedBadly := strings.Contains(line, processExited) && strings.Contains(line, "error")
		// Every shutdown logs a gRPC error beside endOfStdio.
		if endedBadly || (!isRoutine && !strings.Contains(line, endOfStdio)) {
			return true, nil
		}
	}
	return false, routine
}

func (s *sifter) keep(block logtext.Block) {
	s.size += len(block.Text)
	for no, rest := block.No, string(block.Text); rest != ""; no++ {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		s.batch = append(s.batch, logtext.Line{No: no, Text: line})
	}
}

func (s *sifter) flush() {
	s.batch, s.routine = append(s.batch, s.routine...), nil
	s.parser.takeReports(s.batch)
	logtext.Repair(s.batch, s.parser.parse)
	clear(s.batch)
	s.batch, s.size = s.batch[:0], 0
}

// holdsCall reports whether a text may have a frame of a trace.
func holdsCall(text []byte) bool {
	for {
		i := bytes.IndexByte(text, '(')
		if i < 0 || i+3 > len(text) {
			return false
		}
		switch string(text[i+1 : i+3]) {
		case "0x", "{0", "{{", "..":
			return true
		}
		if bytes.HasSuffix(text[:i], []byte(".go")) { // tflint's form
			return true
		}
		text = text[i+1:]
	}
}
