package logs

import (
	"cmp"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/hosts"
)

// A symptomKind is a sort of line about a failure.
type symptomKind uint8

// The kinds, from the one that says most to the one that says least.
const (
	refused        symptomKind = iota // gRPC would not carry a message
	failedStart                       // a handshake failed, for a reason that is given
	signalled                         // the host saw a signal end the process
	reaped                            // the kernel or a container runtime says that it killed one
	silentStart                       // a plugin ended before its handshake
	unrunnable                        // the system would not run a plugin's file
	exitStatus                        // the host saw the process end with a status other than 0
	announced                         // the host says that it saw a trace
	unanswered                        // the host's error for a call that got no answer
	lostConnection                    // any other trace of such a call
	bareEOF                           // "unexpected EOF", which many failures print
	cleanShutdown
)

// A symptom is a line about a failure, other than its trace.
type symptom struct {
	kind symptomKind
	// cause and message are those of the failure, if nothing says more.
	cause   diag.Cause
	message string
	who     program
	line    int
	quote   string
	repeats int // further lines like it

	resource, call, rule string
	lastWords, advice    string
	forMemory            bool
}

const maxSymptoms = 2000

type symptoms struct {
	list []symptom
	// latest finds the symptom that stands for its repeats once list is long.
	latest map[[3]string]int
	// shutdown is the best sign of a normal one.
	shutdown *symptom
	// loader is the dynamic loader's latest complaint, for a failed start after it.
	loader *symptom
	// These are the last lines at which the host gave up waiting for an exit, the
	// user told the host to quit at once, and a connection was lost.
	forced, interrupted, lost int
}

func (p *parser) addSymptom(s symptom) {
	ss, key := &p.symptoms, [3]string{string(s.cause), s.who.name, s.message}
	if s.cause == diag.CauseConnectionLost {
		ss.lost = s.line
	}
	switch i, seen := ss.latest[key]; {
	case seen && len(ss.list) >= maxSymptoms/2:
		ss.list[i].repeats++
	case len(ss.list) == maxSymptoms:
		p.tooMany()
	default:
		s.who = p.versioned(s.who.at(s.line))
		ss.latest[key], ss.list = len(ss.list), append(ss.list, s)
	}
}

// symptom returns one that quotes the sign's line, and is about some plugin.
func (s spot) symptom(kind symptomKind, cause diag.Cause) symptom {
	return symptom{kind: kind, cause: cause, message: s.phrase, who: program{role: RolePlugin}, line: s.no(), quote: s.quote()}
}

var (
	exitError = compiled(`error(?:=|":)\W*((?:exit\s*status|signal:)\s*[\w -]*\w)`)
	exitPath  = compiled(`(\S*[/\\]\S*): $`)
	victim    = compiled(`^Killed process \d+ \(([^)]+)\)|\btask=([^,\s]+)`)
	stamps    = compiled(`^(?:\d{4}/\d\d/\d\d \d\d:\d\d:\d\d )?(.*?)(?::? timestamp=\S+)?$`)
)

// exited reads go-plugin's line about the end of a plugin's process.
func (p *parser) exited(s spot) {
	text := s.rest()
	if strings.HasPrefix(text, processExited+":") || len(text) < len(processExited) { // it has fields, which may be wrapped
		text = s.entry(maxQuote)
	}
	status := oneLine(exitError.group(text))
	if status == "" && p.symptoms.shutdown != nil && p.symptoms.shutdown.who.name != "" {
		return // a log has hundreds of these
	}
	found := s.symptom(exitStatus, diag.CauseExit)
	found.message, found.who = status, pluginNear(s.before())
	if path := cmp.Or(pathField.group(text), exitPath.group(s.before())); path != "" {
		found.who = pluginAt(path)
	}
	// Windows gives a killed process the status 1.
	forced := p.symptoms.justForced(s.no()) && (status == "signal: killed" || status == "exit status 1")
	switch {
	case forced, status == "", status == "exit status 0":
		found.kind, found.cause, found.message = cleanShutdown, diag.CauseCleanExit, ""
		if forced {
			found.advice = forcedAdvice
		}
		p.symptoms.shutdown = &found
		return
	case strings.HasPrefix(status, "signal"), status == "exit status 137":
		found.kind, found.cause = signalled, diag.CauseKilled
	}
	found.lastWords = s.lastWords(found.who)
	p.addSymptom(found)
}

// justForced reports whether the host has just tired of waiting for a plugin to
// exit. It says the same of one that had died, but then a call failed first.
func (ss *symptoms) justForced(line int) bool {
	return ss.forced > 0 && line-ss.forced <= maxSkip && (ss.lost == 0 || line-ss.lost > near)
}

// lastWords returns the last line that a plugin logged before the sign.
func (s spot) lastWords(who program) string {
	for i := s.index - 1; who.name != "" && i >= s.index-near && s.follows(i+1); i-- {
		text := clip(s.lines[i].Message(), maxQuote)
		writer, words := relayed(text)
		if writer.name == "" || !writer.matches(who) || strings.Contains(words, processExited) {
			continue
		}
		// A line with a timestamp field came with the level that the plugin gave it.
		for _, level := range [...]string{"[TRACE]", "[DEBUG]"} {
			if strings.Contains(text[:len(text)-len(words)], level) && strings.Contains(words, "timestamp=") {
				return level + " " + stamps.group(words)
			}
		}
		return stamps.group(words)
	}
	return ""
}

// relayed returns the plugin whose stderr a host's log line passes on, and its
// words. go-plugin logs those under the name of the plugin's file.
func relayed(line string) (who program, words string) {
	const reach = 12
	for n, rest := 0, line; n < reach && rest != ""; n++ {
		var word string
		word, rest, _ = strings.Cut(strings.TrimLeft(rest, " \t"), " ")
		after, packer := strings.CutPrefix(rest, "plugin: ")
		if (packer || strings.HasSuffix(word, ":")) && !strings.ContainsAny(word, `/\="`) {
			if who := pluginIn(word); who.name != "" {
				return who, after
			}
		}
	}
	return program{}, ""
}

func (p *parser) shutdown(s spot) {
	// In prose these words are a claim, not a log line.
	if p.symptoms.shutdown == nil && (s.phrase == endOfStdio || s.logged() || strings.HasSuffix(s.before(), ": ")) {
		found := s.symptom(cleanShutdown, diag.CauseCleanExit)
		found.message, p.symptoms.shutdown = "", &found
	}
}

// killed reads a kill that is reported in other words than go-plugin's.
func (p *parser) killed(s spot) {
	before := s.behind(3)
	if strings.Contains(strings.ToLower(s.before()), "plugin") && !strings.Contains(before, "process exited") && !strings.HasSuffix(before, `error="`) {
		found := s.symptom(signalled, diag.CauseKilled)
		found.who = pluginNear(s.before())
		p.addSymptom(found)
	}
}

// memoryKill reads what the kernel, Kubernetes or a CI system says of a kill.
func (p *parser) memoryKill(s spot) {
	name := victim.group(s.rest())
	denied := s.phrase == "OOMKilled" && strings.Contains(strings.ToLower(clip(s.rest(), 20)), "false")
	if denied || (s.phrase == "Killed process" && name == "") {
		return
	}
	found := s.symptom(reaped, diag.CauseKilled)
	found.message, found.who, found.forMemory = "", program{name: name}, s.phrase != "exit code 137"
	if hosts.OfPlugin(name).Name != "" {
		found.who.role = RolePlugin
	}
	p.addSymptom(found)
}

var (
	address    = compiled(`^Plugin\s*did\s*not\s*respond\s+with\s+(\S.*?),\s`)
	vertex     = compiled(`vertex "(\S+?)(?: \(\w+\))?" error: $`)
	hostCall   = compiled(`\(\*?GRPCProvi\w+\)\.(\w+)`)
	ruleName   = compiled(`(?i)failed to check \\*["` + "`" + `]([\w-]+)\\*["` + "`" + `] rule`)
	rpcMethod  = compiled(`method="?/[\w.]+/(\w+)|field \\*"tfplugin\d\.(\w+)\.`)
	grpcText   = compiled(`(?:grpc:|proto:|string field)[^\n]*$`)
	remotePeer = compiled(`^[\w\s]+:\s+(?:read|write)\s+tcp\s+\S+->(\S*)`)
)

// noResponse reads Terraform's summary of a call that got no answer.
func (p *parser) noResponse(s spot) {
	found := s.symptom(lostConnection, diag.CauseConnectionLost)
	if strings.HasSuffix(s.before(), "Error: ") {
		found.kind = unanswered
	}
	found.resource = cmp.Or(address.group(s.ahead(6, 400)), strings.ReplaceAll(vertex.group(s.before()), `\"`, `"`))
	p.addSymptom(found)
}

// failedCall reads the detail of that error, which names the call.
func (p *parser) failedCall(s spot) {
	found := s.symptom(lostConnection, diag.CauseConnectionLost)
	found.message, found.quote, found.call = noResponse, "", hostCall.group(s.ahead(4, 120))
	if found.call != "" {
		p.addSymptom(found)
	}
}

// connectionError reads gRPC's or net/rpc's error for a peer that has gone.
func (p *parser) connectionError(s spot) {
	before, ahead := s.before(), s.ahead(2, 200)
	tight := strings.ReplaceAll(s.leadUp(4, 200)+s.rest(), " ", "")
	if containsAny(tight, "stoppingrecvloop", "loopyWriter", "duringKill") || strings.Contains(before, "[TRACE]") {
		return // part of every shutdown
	}
	writer, _ := relayed(before)
	peer := remotePeer.group(ahead)
	if writer.name != "" || (peer != "" && !strings.HasPrefix(peer, "127.0.0.1")) || (s.phrase == "dial unix" && !strings.Contains(ahead, "plugin")) {
		return // the plugin's own trouble with a server
	}
	found := s.symptom(lostConnection, diag.CauseConnectionLost)
	found.message, _, _ = strings.Cut(strings.Clone(s.rest()), `"`)
	found.call, found.who = hostCall.group(before), pluginNear(before)
	if s.phrase == "unexpected EOF" && found.call == "" {
		found.kind = bareEOF
	}
	p.addSymptom(found)
}

func (p *parser) brokerTimeout(s spot) {
	found := s.symptom(unanswered, diag.CauseConnectionLost)
	found.advice = brokerAdvice
	p.addSymptom(found)
}

// refusal returns the reader of an error about a message that gRPC would not carry.
func refusal(cause diag.Cause) func(*parser, spot) {
	return func(p *parser, s spot) {
		before, end := s.leadUp(3, maxQuote), s.phrase
		start := grpcText().FindString(before[max(0, len(before)-200):])
		if start == "" && cause == diag.CauseInvalidUTF8 {
			return // Terraform says the same of a file
		}
		if sizes, _, ok := strings.Cut(s.ahead(2, 200), ")"); ok && cause == diag.CauseMessageTooLarge {
			end = sizes + ")"
		}
		found := s.symptom(refused, cause)
		found.message = oneLine(start[max(0, strings.LastIndex(start, "grpc: ")):] + " " + end)
		found.who, found.call, found.rule = pluginNear(before), cmp.Or(rpcMethod.group(before), hostCall.group(before)), ruleName.group(before)
		p.addSymptom(found)
	}
}
