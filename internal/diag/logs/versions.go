package logs

import (
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/hosts"
)

const maxVersions = 500

var listedVersion = compiled(`^(?:\+ provider[. ]|Installed |previously-installed |\+ (ruleset)\.)(?:\S*/)?([\w-]+) \(?v?` + versionExpr)

// hostVersion reads the line with which a host gives its version.
func (p *parser) hostVersion(h hosts.Host, s spot) {
	rest, _ := strings.CutPrefix(s.rest(), s.phrase)
	if version := leadingVersion.group(strings.TrimPrefix(rest, "v")); version != "" {
		p.host, p.versions[h.Name] = h.Name, version
	}
}

// pluginVersion reads a plugin's version in a list, or in the path of its file.
func (p *parser) pluginVersion(s spot) {
	p.noteVersion(s.rest())
	// In the rest of a list, the bullet is taken for a prefix and hides the sign.
	for i := s.index + 1; s.phrase[0] == '+' && i < len(s.lines); i++ {
		at := strings.Index(s.lines[i].Text, s.phrase)
		if at < 0 || at >= s.payloads[i] {
			break
		}
		p.noteVersion(spot{s.page, i, at, s.phrase}.rest())
	}
}

func (p *parser) noteVersion(text string) {
	var plugin program
	switch m, listed := listedVersion.find(text); {
	case !listed:
		plugin = pluginAt(pathField.group(text))
	case m[1] != "":
		plugin = program{name: "tflint-ruleset-" + m[2], version: m[3]}
	default:
		plugin = program{name: "terraform-provider-" + m[2], version: m[3]}
	}
	if _, seen := p.versions[plugin.name]; plugin.version != "" && (seen || len(p.versions) < maxVersions) {
		p.versions[plugin.name] = plugin.version
	}
}

// versioned adds the version that the text has given for a program so far.
func (p *parser) versioned(who program) program {
	return who.fill(program{version: p.versions[who.name]})
}
