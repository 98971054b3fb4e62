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
		middle := len(s.phrase) / 2
		if middle >= half && !s.routine {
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
	// inDump is set among goroutines that only stood by when another failed.
	inDump bool
	hits   []phrase.Hit
}

func (s *sifter) add(block logtext.Block) {
	failure, routine := s.look(block.Text)
	hasFrames := holdsCall(block.Text)
	s.inDump = s.inDump && hasFrames && !failure
	if s.inDump {
		s.parser.traces.skipTo(block.No + bytes.Count(block.Text, []byte("\n")) - 1)
	} else if failure || hasFrames || s.total < batchSize {
		s.keep(s.passed)
		s.ahead = 1 + blocksAfter
	}
	s.total += len(block.Text)
	if s.ahead == 0 && !routine {
		s.passed, s.spare = block, s.passed.Text
		return
	}
	s.keep(block)
	s.ahead, s.passed.Text, s.spare = max(0, s.ahead-1), s.passed.Text[:0], block.Text

	// A stored report has to be read in one piece.
	inReport := bytes.Contains(block.Text, []byte(`"function": "`)) || bytes.Contains(block.Text, []byte(formatKey))
	if s.size >= 4*batchSize || (s.size >= batchSize && !inReport) {
		s.flush()
		if !failure && s.parser.traces.amongBystanders() {
			s.inDump, s.ahead = true, 0
		}
	}
}

// look reports whether a text has a sign of a failure, or else one that a healthy
// run logs too, such as a plugin's start and end.
func (s *sifter) look(text []byte) (failure, routine bool) {
	s.hits = slices.DeleteFunc(sieve().Append(s.hits[:0], text), func(h phrase.Hit) bool { return h.ID < len(signs) && signs[h.ID].aside })
	for _, hit := range s.hits {
		from := max(0, hit.At-maxQuote)
		from += bytes.LastIndexByte(text[from:hit.At], '\n') + 1
		line, _, _ := strings.Cut(string(text[from:min(len(text), hit.At+maxQuote)]), "\n")
		isRoutine := hit.ID < len(signs) && signs[hit.ID].routine
		endedBadly := strings.Contains(line, processExited) && strings.Contains(line, "error")
		// Every shutdown logs a gRPC error beside endOfStdio.
		if endedBadly || (!isRoutine && !strings.Contains(line, endOfStdio)) {
			return true, false
		}
	}
	return false, len(s.hits) > 0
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
