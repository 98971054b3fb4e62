package logs

import (
	"cmp"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/hosts"
)

// A banner is a host's announcement of a trace.
type banner struct {
	line int
	// who is empty if the banner does not tell.
	who program
	// function is the function of the host's language whose call panicked.
	function string
}

// bannerReach is how many lines may lie between a banner and its trace.
const bannerReach = 48

var (
	bannerPlugin = compiled(`^Stack\s*trace\s*from\s*the\s+(\S+)\s+plugin`)
	bannerHost   = compiled(`!!\s*([A-Z][A-Z0-9-]+)\s*$`)
	functionName = compiled(`^Call\s+to\s+function\s+\\*"([\w:]+)\\*"\s+failed:\s+panic`)
)

// announce gives a new trace the banner that stands above it. A plugin's lasts
// until its closing line, and any other is for one trace.
func (p *parser) announce(t *trace) {
	if t.first-p.banner.line <= bannerReach {
		t.banner = p.banner
	}
	if p.banner.who.role != RolePlugin {
		p.banner = banner{}
	}
}

// pluginBanner reads Terraform's "Stack trace from the NAME plugin:".
func (p *parser) pluginBanner(s spot) {
	if name := bannerPlugin.group(s.ahead(3, 400)); name != "" {
		p.traces.interrupt()
		p.banner = banner{line: s.no(), who: pluginAt(name).at(s.no())}
	}
}

// pluginCrashed reads the line that closes that banner. Without its exclamation
// mark it is a person's, such as a report's title.
func (p *parser) pluginCrashed(s spot) {
	var name string
	words := strings.Fields(s.behind(2))
	if len(words) > 1 && strings.HasSuffix(words[len(words)-2], "The") {
		name = strings.Clone(words[len(words)-1])
	}
	if !strings.HasPrefix(oneLine(s.ahead(2, 40)), "plugin crashed!") {
		p.addSymptom(symptom{kind: naming, who: pluginIn(name), line: s.no()})
	} else if name != "" {
		p.traces.interrupt()
		p.banner = banner{}
		p.addSymptom(symptom{kind: announced, cause: diag.CausePanic, who: pluginAt(name), line: s.no(),
			quote: "Error: The " + name + " plugin crashed!", advice: lostTraceAdvice, inTitle: isHeading(s.before())})
	}
}

// hostBanner reads "!!!!! TERRAFORM CRASH !!!!!", which other hosts have copied.
// It stands above and below a few sentences.
func (p *parser) hostBanner(s spot) {
	const height = 24
	name := strings.ToLower(bannerHost.group(s.before()))
	if name == "" {
		return
	}
	p.traces.interrupt()
	if p.banner.line > 0 && p.banner.who.role != RolePlugin && s.no()-p.banner.line <= height {
		p.banner.line = s.no()
		return
	}
	// A host that writes a crash log watches its own stderr for a trace, and its
	// plugins' go there too. Only the whole banner shows that it writes none.
	words, _, closed := strings.Cut(strings.TrimPrefix(s.ahead(height, 2<<10), s.phrase), s.phrase)
	host := hosts.Named(name)
	p.banner, p.host = banner{line: s.no()}, cmp.Or(host.Name, p.host)
	if !host.SharesBanner || (closed && !containsAny(words, "crash log", "crash.log")) {
		p.banner.who = program{name: name, role: RoleHost}.at(s.no())
	}
	found := s.symptom(hostAnnounced, diag.CausePanic)
	found.message, found.who, found.advice = "", p.banner.who, lostHostTraceAdvice
	if found.who.role == "" {
		found.advice = sharedBannerAdvice
	}
	p.addSymptom(found)
}

// hostCrashed reads the line that a host prints below a trace of its own.
func (p *parser) hostCrashed(h hosts.Host, s spot) {
	p.traces.interrupt()
	for _, c := range p.crashes {
		if c.who.name == "" && c.who.role != RolePlugin && c.distance(s.no()) <= maxSkip {
			c.who = p.versioned(program{name: h.Name, role: RoleHost}.at(s.no()))
		}
	}
}

// functionCall reads the error for a panic in a function of the configuration
// language. Only the host runs those.
func (p *parser) functionCall(s spot) {
	if name := functionName.group(s.ahead(3, 300)); name != "" {
		p.banner = banner{s.no(), program{name: p.host, role: RoleHost}.at(s.no()), name}
	}
}

// runtimeError reads a message of the runtime's that stands after no "panic:".
// Programs that recover print one in many ways, and people quote one.
func (p *parser) runtimeError(s spot) {
	message := knownStart(oneLine(s.ahead(2, 200)), len(s.phrase)+1)
	if message == "" || (s.before() == "" && p.banner.line == 0) { // alone on a line, it may be any data
		return
	}
	p.add(s.panicOf(message), viaStderr, 0)
}

// recovered reads a host's error for a panic that a plugin survived.
func (p *parser) recovered(s spot) {
	message := strings.TrimSpace(strings.TrimPrefix(s.said(), s.phrase))
	message, _, _ = strings.Cut(message, ", stack trace")
	message, _, _ = strings.Cut(message, " (SQLSTATE ") // Postgres adds that to Steampipe's errors
	if message == "" {
		return
	}
	c := s.panicOf(cmp.Or(knownStart(message, 1), message))
	c.Recovered, c.who = true, c.who.fill(program{role: RolePlugin}.at(s.no()))
	p.add(c, viaStderr, 0)
}

// panicOf returns a panic of which the sign's line shows only the message.
func (s spot) panicOf(message string) *crash {
	line := span{s.no(), s.no()}
	writer, _ := relayed(s.before())
	c := &crash{Crash: diag.Crash{Cause: diag.CausePanic, Message: message}, extent: onlyWords, who: writer.at(s.no()), line: s.no()}
	c.spans, c.facts = []span{line}, []fact{{kind: quote, span: line, text: s.quote()}}
	fields.Complete(&c.Crash)
	return c
}
