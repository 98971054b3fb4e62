package logs

import (
	"github.com/plugsafe/plugsafe/diag"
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
	announced                         // the host says that it saw a plugin's trace
	hostAnnounced                     // or that it crashed itself
	exitStatus                        // the host saw the process end with a status other than 0
	unanswered                        // the host's error for a call that got no answer
	lostConnection                    // any other trace of such a call
	bareEOF                           // "unexpected EOF", which many failures print
	naming                            // it is no failure by itself, but may name the plugin of one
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
	// unexplained is set for a failed start that gives no reason.
	unexplained bool
	// inTitle is set for a connection's error or a banner in a report's title.
	inTitle bool
}

const maxSymptoms = 2000

type symptoms struct {
	list []symptom
	// latest finds the symptom that stands for its repeats once list is long.
	latest map[[3]string]int
	// shutdown is the best sign of a normal one.
	shutdown *symptom
	// ended is set by a line that says that a plugin ended, but not how.
	ended bool
	// harmless are the errors of connections that stood in the lines of a shutdown.
	harmless []string
	// loader is the dynamic loader's latest complaint, for a failed start after it.
	loader *symptom
	// These are the last lines at which the host gave up waiting for an exit, the
	// user told the host to quit at once, and a connection was lost.
	forced, interrupted, lost int
	// provisioning is the last line at which a provisioner started.
	provisioning int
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

// addTraceEnd notes the end of a trace whose start was cut off.
func (p *parser) addTraceEnd(line int, prefix string) {
	p.addSymptom(symptom{kind: naming, who: p.pluginLogged(prefix, ""), line: line, advice: tailAdvice})
}
