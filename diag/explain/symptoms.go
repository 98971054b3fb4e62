package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
)

// A symptom is a line about a failure, other than its trace.
type symptom struct {
	cause   diag.Cause
	who     program
	line    int
	message string
	quote   string
	repeats int // further lines like it

	resource, call, rule string
	lastWords            string
	advice               string
	// vague is set for a line that says that something failed, but not what.
	vague bool
	// weak is set for a line that many failures print: it counts only next to a
	// sign of a plugin.
	weak bool
	// traced is set when the host says that there was a trace.
	traced bool
	// memory is set for a line of the kernel's, or of a container runtime's.
	memory bool
	// died is set for a handshake that failed because the plugin had ended.
	died bool
}

const maxSymptoms = 2000

type symptoms struct {
	list []symptom
	// latest finds the symptom that stands for its repeats once list is long.
	latest map[[3]string]int
	// shutdown is the first sign of a normal one.
	shutdown *symptom
	// loader is the dynamic loader's latest complaint, for a failed start after it.
	loader *symptom
	// forced is the line at which the host last gave up waiting for an exit.
	forced int
	// interrupted is the line at which the user told the host to quit at once.
	interrupted int
	lost        int // the last line that showed a lost connection
}

func (ss *symptoms) add(p *parser, s symptom) {
	key := [3]string{string(s.cause), s.who.name, s.message}
	if s.cause == diag.CauseConnectionLost {
		ss.lost = s.line
	}
	i, seen := ss.latest[key]
	switch {
	case seen && len(ss.list) >= maxSymptoms/2:
		ss.list[i].repeats++
	case len(ss.list) == maxSymptoms:
		p.tooMany()
	default:
		if ss.latest == nil {
			ss.latest = map[[3]string]int{}
		}
		s.who = p.versioned(s.who)
		ss.latest[key], ss.list = len(ss.list), append(ss.list, s)
	}
}

var (
	exitError  = compiled(`error=\s*"?((?:exit\s*status|signal:)\s*[\w -]*\w)`)
	exitPath   = compiled(`(\S+): $`)
	victim     = compiled(`^Killed process \d+ \(([^)]+)\)|\btask=([^,\s]+)`)
	address    = compiled(`^Plugin\s*did\s*not\s*respond\s+with\s+(\S.*?),\s`)
	vertex     = compiled(`vertex "(\S+?)(?: \(\w+\))?" error: $`)
	hostCall   = compiled(`\(\*?GRPCProvi\w+\)\.(\w+)`)
	ruleName   = compiled(`(?i)failed to check \\*["` + "`" + `]([\w-]+)\\*["` + "`" + `] rule`)
	rpcMethod  = compiled(`method="?/[\w.]+/(\w+)|field \\*"tfplugin\d\.(\w+)\.`)
	grpcText   = compiled(`(?:grpc:|proto:|string field)[^\n]*$`)
	remotePeer = compiled(`^[\w\s]+:\s+(?:read|write)\s+tcp\s+\S+->`)
	function   = compiled(`^Call\s+to\s+function\s+\\*"([\w:]+)\\*"\s+failed:\s+panic`)
	chatty     = compiled(`(\[(?:TRACE|DEBUG)\])`)
	stamps     = compiled(`^(?:\d{4}/\d\d/\d\d \d\d:\d\d:\d\d )?(.*?)(?::? timestamp=\S+)?$`)
)

// exited reads go-plugin's line about the end of a plugin's process.
func (p *parser) exited(s spot) {
	text := s.rest()
	if !strings.Contains(text, "error") && s.index+1 < len(s.lines) && !hasLevel(s.lines[s.index+1].Text) {
		if more := s.ahead(4, maxQuote); strings.Count(strings.ReplaceAll(more, "\n", ""), "=") > strings.Count(text, "=") {
			text = wrappedFields(more)
		}
	}
	var status string
	if strings.Contains(text, "error") {
		status = oneLine(exitError.group(text))
	}
	if status == "" && p.symptoms.shutdown != nil && p.symptoms.shutdown.who.name != "" {
		return
	}
	m, _ := pathField.find(text)
	who := pluginAt(cmp.Or(m[1], m[2], exitPath.group(s.before())))
	if m[0] == "" && !strings.ContainsAny(exitPath.group(s.before()), `/\`) {
		who = pluginIn(s.before())
	}
	found := symptom{cause: diag.CauseExit, who: who, line: s.no(), message: status, quote: s.quote()}
	forced := p.symptoms.forced > 0 && s.no()-p.symptoms.forced <= maxSkip && (p.symptoms.lost == 0 || s.no()-p.symptoms.lost > linesAfter)
	switch {
	case status == "" || status == "exit status 0":
		p.symptoms.shutdown = &found
		return
	case forced && (status == "signal: killed" || status == "exit status 1"): // the latter on Windows
		found.advice = forcedAdvice
		p.symptoms.shutdown = &found
		return
	case strings.HasPrefix(status, "signal"), status == "exit status 137":
		found.cause = diag.CauseKilled
	}
	found.lastWords = s.lastWords(who)
	p.symptoms.add(p, found)
}

// wrappedFields joins the lines that go on with a log line's fields.
func wrappedFields(text string) string {
	lines := strings.Split(text, "\n")
	if end := slices.IndexFunc(lines[1:], func(l string) bool { return l == "" || hasLevel(l) || strings.Contains(l, processExited) }); end >= 0 {
		lines = lines[:1+end]
	}
	if joined := strings.Join(lines, " "); exitError().MatchString(joined) {
		return joined
	}
	return strings.Join(lines, "")
}

// lastWords returns the last line that a plugin logged before the sign.
func (s spot) lastWords(who program) string {
	for i := s.index - 1; who.name != "" && i >= max(0, s.index-linesAfter) && s.lines[i+1].No-s.lines[i].No <= maxSkip; i-- {
		text := s.lines[i].Text
		if text, _, _ = strings.Cut(text[:min(len(text), maxQuote)], "\t"); strings.Contains(text, "plugin process exited") {
			continue
		}
		at := strings.Index(text, who.name)
		if at < 0 || strings.ContainsAny(text[:at], `="`) || strings.HasSuffix(text[:at], "/") {
			continue
		}
		if _, words, ok := strings.Cut(text[at:], ": "); ok {
			// A line with a timestamp field came with the level that the plugin gave it.
			if level := chatty.group(text[:at]); level != "" && strings.Contains(words, "timestamp=") {
				return level + " " + stamps.group(words)
			}
			return stamps.group(words)
		}
	}
	return ""
}

func (p *parser) shutdown(s spot) {
	// In prose these words are a claim, not a log line.
	if p.symptoms.shutdown == nil && (s.phrase == endOfStdio || hasLevel(s.before()) || strings.HasSuffix(s.before(), ": ")) {
		p.symptoms.shutdown = &symptom{line: s.no(), quote: s.quote()}
	}
}

func (p *parser) forcedShutdown(s spot) { p.symptoms.forced = s.no() }

// killed reads a kill that is reported in other words than go-plugin's.
func (p *parser) killed(s spot) {
	if before := s.behind(3); strings.Contains(strings.ToLower(s.before()), "plugin") && !strings.Contains(before, "process exited") && !strings.HasSuffix(before, `error="`) {
		p.symptoms.add(p, symptom{cause: diag.CauseKilled, who: pluginNear(s.before()), line: s.no(), message: s.phrase, quote: s.quote()})
	}
}

func (p *parser) memoryKill(s spot) {
	if rest := strings.ToLower(s.rest()); s.phrase == "OOMKilled" && strings.Contains(rest[:min(len(rest), 20)], "false") {
		return
	}
	m, named := victim.find(s.rest())
	if s.phrase == "Killed process" && !named {
		return
	}
	p.symptoms.add(p, symptom{cause: diag.CauseKilled, who: program{name: m[1] + m[2]}, line: s.no(), quote: s.quote(),
		vague: true, memory: s.phrase != "exit code 137"})
}

func (p *parser) noResponse(s spot) {
	found := symptom{cause: diag.CauseConnectionLost, line: s.no(), message: "Plugin did not respond"}
	ahead := s.ahead(12, 800)
	if s.phrase == found.message {
		found.quote = s.quote()
		found.resource = cmp.Or(address.group(ahead), strings.ReplaceAll(vertex.group(s.before()), `\"`, `"`))
		found.vague = !strings.HasSuffix(s.before(), "Error: ")
	} else if found.call = hostCall.group(ahead[:min(len(ahead), 120)]); found.call == "" {
		return
	} else {
		found.vague = true
	}
	p.symptoms.add(p, found)
}

func (p *parser) connectionError(s spot) {
	before := s.before()
	near := before
	if !hasLevel(before) {
		near = s.behind(4)
		near = near[max(0, len(near)-200):]
	}
	tight := strings.Join(strings.Fields(near), "")
	switch {
	case strings.Contains(tight, "stoppingrecvloop"), strings.Contains(tight, "loopyWriter"), strings.Contains(s.rest(), endOfStdio):
		return // part of every shutdown
	case strings.Contains(before, "during Kill"), strings.Contains(before, "[TRACE]"):
		return
	case s.phrase == "dial unix" && !strings.Contains(s.ahead(2, 200), "plugin"):
		return
	case pluginWrote(before), remotePeer().MatchString(s.ahead(2, 200)) && !strings.Contains(s.ahead(2, 200), ">127.0.0.1"):
		return // the plugin's own trouble with a server
	}
	message, _, _ := strings.Cut(s.rest(), `"`)
	p.symptoms.add(p, symptom{
		cause: diag.CauseConnectionLost, line: s.no(), message: strings.Clone(message), quote: s.quote(), vague: true,
		call: hostCall.group(before), who: pluginNear(before),
		weak: s.phrase == "unexpected EOF" && !strings.Contains(before, "GRPCProvi"),
	})
}

func (p *parser) brokerTimeout(s spot) {
	p.symptoms.add(p, symptom{cause: diag.CauseConnectionLost, line: s.no(), message: s.phrase, quote: s.quote(), advice: brokerAdvice})
}

func (p *parser) interrupted(s spot) { p.symptoms.interrupted = s.no() }

// functionCall names the function of the configuration language whose panic follows.
func (p *parser) functionCall(s spot) {
	if name := function.group(s.ahead(3, 300)); name != "" {
		p.called = call{name, s.no()}
	}
}

// pluginWrote reports whether a line is one that a host relayed from a plugin.
func pluginWrote(before string) bool {
	words := strings.Fields(before)
	level := slices.IndexFunc(words, logtext.IsLevel)
	return level >= 0 && slices.ContainsFunc(words[level:min(len(words), level+3)], func(word string) bool {
		return strings.HasSuffix(word, ":") && !strings.Contains(word, "/") && pluginIn(word).name != ""
	})
}

// transport returns the reader of a message that gRPC would not carry.
func transport(cause diag.Cause) func(*parser, spot) {
	return func(p *parser, s spot) {
		before := oneLine(s.behind(3))
		if hasLevel(s.before()) {
			before = s.before()
		}
		start := grpcText().FindString(before[max(0, len(before)-200):])
		if start == "" && cause == diag.CauseInvalidUTF8 {
			return // Terraform says the same of a file
		}
		end := oneLine(s.ahead(2, 200))
		if cause == diag.CauseInvalidUTF8 {
			end = s.phrase
		} else if i := strings.IndexByte(end, ')'); i >= 0 {
			end = end[:i+1]
		} else {
			end = s.phrase
		}
		if i := strings.LastIndex(start, "grpc: "); i > 0 {
			start = start[i:]
		}
		m, _ := rpcMethod.find(before)
		p.symptoms.add(p, symptom{
			cause: cause, who: pluginNear(before), line: s.no(), message: oneLine(start + " " + end), quote: s.quote(),
			call: cmp.Or(m[1], m[2], hostCall.group(before)), rule: ruleName.group(before), vague: hasLevel(s.before()),
		})
	}
}
