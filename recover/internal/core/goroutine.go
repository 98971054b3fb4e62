package core

import (
	"bytes"
	"runtime"
	"strconv"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
	"github.com/plugsafe/plugsafe/internal/diag/scrub"
)

// Traces is runtime.Stack, with a buffer that is large enough.
func Traces(all bool) []byte {
	size := 2 << 10
	if all {
		size = 128 << 10 // each attempt stops the world
	}
	for ; ; size *= 4 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, all); n < size {
			return buf[:n]
		}
	}
}

// GoroutineID returns the number that the current goroutine has in a dump.
func GoroutineID() int {
	var buf [32]byte
	header := bytes.TrimPrefix(buf[:runtime.Stack(buf[:], false)], []byte("goroutine "))
	digits, _, _ := bytes.Cut(header, []byte(" "))
	id, _ := strconv.Atoi(string(digits))
	return id
}

// maxCreatorLookups is how many crashes with one stack say where their goroutine
// was started. Only a printed trace tells, and that costs as much as all the rest
// of a repeat, so a crash loop does without.
const maxCreatorLookups = 1000

// creator returns where the current goroutine was started, or nil.
func (s *stack) creator() *diag.Frame {
	if s.noCreator || s.creatorLookups.Add(1) > maxCreatorLookups {
		return nil
	}
	// The frames between the header and the creator are known, so are not parsed again.
	trace := Traces(false)
	header, creator := bytes.IndexByte(trace, '\n'), bytes.Index(trace, []byte("\ncreated by "))
	if creator < 0 {
		return nil
	}
	printed := gotrace.Goroutines(append(trace[:header], trace[creator:]...))
	if len(printed) == 0 || printed[0].CreatedBy == nil || isOurs(printed[0].CreatedBy.Function) {
		return nil
	}
	site := printed[0].CreatedBy
	site.File = scrub.Home(site.File)
	return site
}
