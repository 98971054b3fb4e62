package logs

import (
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/hosts"
)

// A banner is a host's announcement of a trace. It stands at who.line.
type banner struct {
	who program
	// function is the function of the host's language whose call panicked.
	function string
}

// bannerReach is how many lines may lie between a banner and its trace.
const bannerReach = 48

var (
	bannerPlugin = compiled(`^Stack\s*trace\s*from\s*the\s+(\S+)\s+plugin`)
	crashedName  = compiled(`The\s+(\S+)\s*$`)
	bannerHost   = compiled(`!!\s*([A-Z][A-Z0-9-]+)\s*$`)
	functionName = compiled(`^Call\s+to\s+function\s+\\*"([\w:]+)\\*"\s+failed:\s+panic`)
)

// announce gives a new trace the banner that stands above it. A plugin's lasts
// until its closing line, and any other is for one trace.
func (p *parser) announce(t *trace) {
	if t.first-p.banner.who.line <= bannerReach {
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
		p.banner = banner{who: pluginAt(name).at(s.no())}
	}
}

// pluginCrashed reads the line that closes that banner.
func (p *parser) pluginCrashed(s spot) {
	if name := crashedName.group(s.behind(2)); name != "" {
		p.traces.interrupt()
		p.banner = banner{}
		message := "The " + name + " plugin crashed!"
		p.addSymptom(symptom{kind: announced, cause: diag.CauseConnectionLost, who: pluginAt(name), line: s.no(),
			message: message, quote: "Error: " + message, advice: lostTraceAdvice})
	}
}

// hostBanner reads "!!!!! TERRAFORM CRASH !!!!!", which other hosts have copied.
func (p *parser) hostBanner(s spot) {
	if name := bannerHost.group(s.before()); name != "" {
		p.traces.interrupt()
		p.banner = banner{who: program{name: strings.ToLower(name), role: RoleHost}.at(s.no())}
	}
}

// hostCrashed reads the line that a host prints below a trace of its own.
func (p *parser) hostCrashed(h hosts.Host, s spot) {
	p.traces.interrupt()
	for _, c := range p.crashes {
		if c.who.role == "" && c.distance(s.no()) <= maxSkip {
			c.who = p.versioned(program{name: h.Name, role: RoleHost}.at(s.no()))
		}
	}
}

// functionCall reads the error for a panic in a function of the configuration
// language. Only the host runs those.
func (p *parser) functionCall(s spot) {
	if name := functionName.group(s.ahead(3, 300)); name != "" {
		p.banner = banner{program{name: p.host, role: RoleHost}.at(s.no()), name}
	}
}
