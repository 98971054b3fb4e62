package core

import (
	"bytes"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
	"github.com/plugsafe/plugsafe/internal/diag/triage"
)

const (
	maxFrames = 100
	// maxPCs leaves room for our own frames, and for panics in deferred calls.
	maxPCs     = 2 * maxFrames
	maxCached  = 256
	ownFolder  = "github.com/plugsafe/plugsafe/recover/"
	ownPackage = ownFolder + "internal/core"
)

// A stack is what a failing goroutine's program counters say.
type stack struct {
	pcs    []uintptr
	frames []diag.Frame // from the site of the first panic
	// omitted counts resolved frames past maxFrames. truncated: pcs is not all.
	omitted   int
	truncated bool

	goexit     bool
	repanicked bool
	// again is where a deferred call panicked in its turn, which lost the first
	// panic's value. kind is then what the runtime's frames say of the first.
	again *diag.Frame
	kind  string

	mu        sync.Mutex
	createdBy *diag.Frame
	agreed    int // lookups that gave createdBy, or -1 once one differed
	last      verdict
}

// A verdict is what triage made of a stack's latest crash.
type verdict struct {
	cause                                         diag.Cause
	kind, culprit, fingerprint, signature, advice string
}

// complete is fields.Complete, which a repeat need not pay for.
func (s *stack) complete(c *diag.Crash) {
	c.Kind = triage.KindOf(c.Cause, c.Message)
	s.mu.Lock()
	defer s.mu.Unlock()
	if v := s.last; v.cause == c.Cause && v.kind == c.Kind && len(c.Frames) > 0 {
		c.Culprit, c.Fingerprint, c.Signature, c.Advice = v.culprit, v.fingerprint, v.signature, v.advice
		return
	}
	fields.Complete(c)
	s.last = verdict{c.Cause, c.Kind, c.Culprit, c.Fingerprint, c.Signature, c.Advice}
}

// A stackCache saves resolving a stack again in a crash loop.
type stackCache struct {
	mu     sync.Mutex
	byHash map[uintptr]*stack
}

func (c *stackCache) current() *stack {
	var buf [maxPCs]uintptr
	pcs := buf[:runtime.Callers(3, buf[:])]
	var hash uintptr
	for _, pc := range pcs {
		hash = hash*16777619 + pc
	}
	c.mu.Lock()
	s := c.byHash[hash]
	c.mu.Unlock()
	if s != nil && slices.Equal(s.pcs, pcs) {
		return s
	}
	s = resolve(slices.Clone(pcs))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byHash == nil || len(c.byHash) == maxCached {
		c.byHash = map[uintptr]*stack{}
	}
	c.byHash[hash] = s
	return s
}

func resolve(pcs []uintptr) *stack {
	s := &stack{pcs: pcs, truncated: len(pcs) == maxPCs}
	all := make([]diag.Frame, 0, len(pcs))
	// Each of these is the index after a panic's or Goexit's own frame.
	var latest, first int
	for frames, more := runtime.CallersFrames(pcs), true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		all = append(all, diag.Frame{Function: f.Function, File: f.File, Line: f.Line})
		switch {
		case f.Function == ownPackage+".repanic":
			s.repanicked = true
		case f.Function == "runtime.Goexit" && latest == 0:
			s.goexit, latest, first = true, len(all), len(all)
		case f.Function == "runtime.gopanic" && !s.goexit:
			if first = len(all); latest == 0 {
				latest = first
			}
		}
	}
	if first != latest {
		if i := slices.IndexFunc(all[latest:first], func(f diag.Frame) bool { return !symbol.Runtime(f.Function) }); i >= 0 {
			s.again = &all[latest+i]
		}
	}
	all = all[first:]
	for len(all) > 1 && symbol.Runtime(all[0].Function) {
		if s.kind == "" {
			s.kind = triage.KindRaisedBy(all[0].Function)
		}
		all = all[1:]
	}
	for i, f := range all {
		switch {
		case i > 0 && (isOurs(f.Function) || f.Function == "runtime.goexit" || f.Function == "runtime.main"):
		case len(s.frames) == maxFrames:
			s.omitted++
		default:
			f.File = scrub.Home(f.File)
			s.frames = append(s.frames, f)
		}
	}
	return s
}

// isOurs reports whether a function is the guard's or an adapter's.
func isOurs(function string) bool {
	rest, ok := strings.CutPrefix(function, ownFolder)
	pkg, _, _ := strings.Cut(rest, ".")
	return ok && (pkg == "internal/core" || (strings.HasSuffix(pkg, "guard") && !strings.Contains(pkg, "/")))
}

func (s *stack) has(function string) bool {
	return slices.ContainsFunc(s.frames, func(f diag.Frame) bool { return f.Function == function })
}

// framesOmitted counts what frames leaves out of the current goroutine's stack.
// It is called one frame deeper than stackCache.current.
func (s *stack) framesOmitted() int {
	if !s.truncated {
		return s.omitted
	}
	for size := 8 * maxPCs; ; size *= 8 {
		if n := runtime.Callers(4, make([]uintptr, size)); n < size {
			return s.omitted + max(0, n-maxPCs)
		}
	}
}

// creator returns where the current goroutine was started. Only a printed
// trace tells, and that costs more than all the rest of a crash. So once the
// same stack has given the same answer often enough, that answer stands.
func (s *stack) creator() *diag.Frame {
	const enough = 16
	s.mu.Lock()
	f, settled := s.createdBy, s.agreed >= enough
	s.mu.Unlock()
	if !settled {
		f = printedCreator()
		s.mu.Lock()
		if s.agreed == 0 || (s.agreed > 0 && (f == s.createdBy || (f != nil && s.createdBy != nil && *f == *s.createdBy))) {
			s.createdBy = f
			s.agreed++
		} else {
			s.agreed = -1
		}
		s.mu.Unlock()
	}
	if f == nil {
		return nil
	}
	clone := *f
	return &clone
}

func printedCreator() *diag.Frame {
	_, rest, ok := bytes.Cut(Traces(false), []byte("\ncreated by "))
	if !ok {
		return nil
	}
	function, place, _ := strings.Cut(string(rest), "\n\t")
	function, _, _ = strings.Cut(function, " in goroutine ")
	place, _, _ = strings.Cut(place, "\n")
	place, _, _ = strings.Cut(place, " +0x")
	colon := strings.LastIndexByte(place, ':')
	if colon < 0 || isOurs(function) {
		return nil
	}
	line, _ := strconv.Atoi(place[colon+1:])
	return &diag.Frame{Function: function, File: scrub.Home(place[:colon]), Line: line}
}

// Traces is runtime.Stack, with a buffer that is large enough.
func Traces(all bool) []byte {
	for size := 8 << 10; ; size *= 4 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, all); n < size {
			return buf[:n]
		}
	}
}

// GoroutineID returns the number of the current goroutine in a trace.
func GoroutineID() string {
	var buf [40]byte
	id, _, _ := strings.Cut(strings.TrimPrefix(string(buf[:runtime.Stack(buf[:], false)]), "goroutine "), " ")
	return id
}

func frameAt(pc uintptr) diag.Frame {
	f, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	return diag.Frame{Function: f.Function, File: scrub.Home(f.File), Line: f.Line}
}

// panicking reports whether a panic is running the deferred helper that called
// Caught.
func panicking() bool {
	return frameAt(Caller(3)).Function == "runtime.gopanic"
}
