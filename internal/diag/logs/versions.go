package logs

import (
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/hosts"
)

// A bug report names many versions: the one that failed, the last that worked,
// the one with the fix. Only a tool's own output counts here, never a sentence.

const maxVersions = 500

// A statement is the latest line that gives a program's version.
type statement struct {
	version string
	line    int
	// used is set once a failure has taken it.
	used bool
	// varied is set if an earlier line gave another version, and doubtful if nothing
	// shows which of the two the next failure belongs to.
	varied, doubtful bool
}

var (
	listedVersion = compiled(`^(?:\+ provider[. ]|Installed |previously-installed |\+ (ruleset)\.)(?:\S*/)?([\w-]+) \(?v?` + versionExpr)
	tableVersion  = compiled(`CLI\s+Version\s+v?` + versionExpr)
	// A sentence has a word of its own before a version or after it.
	wordBefore  = compiled(`[A-Za-z,] $`)
	wordAfter   = compiled(`^[,.]? +(?:[a-np-z]|o[^n])`)
	commitAfter = compiled(`^ +[0-9a-f]{7,40}\b`)
	otherRun    = compiled(`(?i)\b(?:fixed|works|worked|working|resolved|no longer|is gone|is fine)\b`)
)

// hostVersion reads the line with which a host gives its version.
func (p *parser) hostVersion(h hosts.Host, s spot) {
	rest := strings.TrimLeft(strings.TrimPrefix(s.rest(), s.phrase), " v")
	version := leadingVersion.group(rest)
	if version == "" {
		return
	}
	if !p.hostRan || s.logged() {
		p.host = h.Name
	}
	after := commitAfter().ReplaceAllString(rest[len(version):], "")
	if !wordBefore().MatchString(s.behind(1)) && !wordAfter().MatchString(after) {
		p.state(program{name: h.Name, version: version}, s)
	}
}

// versionAbove reads a host's version in a table such as that of "pulumi about".
func (p *parser) versionAbove(h hosts.Host, s spot) {
	version := tableVersion.group(s.behind(4))
	if version != "" {
		p.host = h.Name
		p.state(program{name: h.Name, version: version}, spot{s.page, max(0, s.index-2), 0, s.phrase})
	}
}

// pluginVersion reads a plugin's version in a list, or in the path of its file.
func (p *parser) pluginVersion(s spot) {
	p.state(listedPlugin(s.rest()), s)
	if s.phrase == pluginStart {
		p.addPlugin(pluginAt(wholePath(s.rest())))
	}
	// In the rest of a list, the bullet is taken for a prefix and hides the sign.
	for i := s.index + 1; s.phrase[0] == '+' && i < len(s.lines); i++ {
		at := strings.Index(s.lines[i].Text, s.phrase)
		if at < 0 || at >= s.payloads[i] {
			break
		}
		next := spot{s.page, i, s.payloads[i], s.phrase}
		p.state(listedPlugin(clip(s.lines[i].Text[at:], maxQuote)), next)
	}
}

func listedPlugin(text string) program {
	switch m, listed := listedVersion.find(text); {
	case !listed:
		return pluginAt(pathField.group(text))
	case m[1] != "":
		return program{name: "tflint-ruleset-" + m[2], version: m[3]}
	default:
		return program{name: "terraform-provider-" + m[2], version: m[3]}
	}
}

// state notes a version. A log line or an installation is part of a run, so it
// replaces any earlier one. Two lists in a row may be of any two runs.
func (p *parser) state(who program, s spot) {
	earlier, seen := p.versions[who.name]
	inRun := s.logged() || strings.Contains(s.phrase, "nstalled")
	if who.version == "" || (!seen && len(p.versions) == maxVersions) {
		return
	}
	if !inRun && otherRun().MatchString(s.behind(5)+s.ahead(4, 300)) { // it is shown as one that works
		return
	}
	differs := seen && earlier.version != who.version
	if earlier.version != who.version {
		clear(p.repeats) // the same trace now shows one more version
	}
	open := differs && !earlier.used || earlier.doubtful
	p.versions[who.name] = statement{version: who.version, line: s.no(), varied: differs || earlier.varied, doubtful: open && !inRun}
}

// versioned adds the version that the text has given for a program so far.
func (p *parser) versioned(who program) program {
	last, ok := p.versions[who.name]
	if !ok || last.doubtful {
		return who
	}
	last.used = true
	p.versions[who.name] = last
	return who.fill(program{version: last.version}.at(last.line))
}

// onlyVersion adds the version that the text gives for a program anywhere, if it
// gives just one.
func (p *parser) onlyVersion(who program) program {
	if p.versions[who.name].varied {
		return who
	}
	return p.versioned(who)
}
