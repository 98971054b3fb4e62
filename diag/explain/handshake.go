package explain

import (
	"strings"

	"github.com/plugsafe/plugsafe/diag"
)

// A handshake is one way in which a plugin fails to start.
type handshake struct {
	phrase, advice string
	// vague is set for words that stand before the reason, or with none.
	vague bool
	// general is set for an error of the system's, which counts only if it is
	// about a plugin.
	general bool
	// relayed is set for the dynamic loader's words, which come as the plugin's own.
	relayed bool
}

const (
	strayOutput = "Unrecognized remote plugin message"
	silentStart = "The plugin ended before its handshake, and this text does not show why. Run the plugin's file by hand: " +
		`a healthy one answers "This binary is a plugin", and a broken one shows its error.`
	wrongPlatform  = "The plugin's file is not a program for this system and processor, or it is damaged. Install the build for this platform."
	missingLibrary = "A shared library that the plugin needs is missing or too old. Install it, or use a build of the plugin that is linked statically."
	wrongVersion   = "The plugin and the host have no protocol version in common. Upgrade whichever is older."
)

var handshakes = [...]handshake{
	{phrase: strayOutput, advice: "The plugin wrote something else to standard output before its handshake. " +
		"Check that the file is a plugin for this host; if it is, its author must move that output to standard error."},
	{phrase: "Failed to read any lines from plugin", advice: silentStart},
	{phrase: "plugin exited before we could connect", advice: silentStart},
	{phrase: "timeout while waiting for plugin to start", advice: "The plugin gave no handshake in time, so the host killed it. " +
		"Look for a machine that is short of memory or CPU, a virus scanner, or an emulated processor."},
	{phrase: "ncompatible API version with plugin", advice: wrongVersion},
	{phrase: "ncompatible core API version", advice: wrongVersion},
	{phrase: "Unsupported plugin protocol", advice: wrongVersion},
	{phrase: "checksums did not match", general: true, advice: "The plugin's file is not the one that the host expects. Install it again, or register its new checksum."},
	{phrase: "exec format error", general: true, advice: wrongPlatform},
	{phrase: "bad CPU type in executable", general: true, advice: wrongPlatform},
	{phrase: "not a valid Win32 application", general: true, advice: wrongPlatform},
	{phrase: "error while loading shared libraries", general: true, relayed: true, advice: missingLibrary},
	{phrase: "version `GLIBC_", general: true, relayed: true, advice: missingLibrary},
	{phrase: "fork/exec", general: true, vague: true, advice: "The system would not run the plugin's file. " +
		"Check that it exists and is executable, that its disk is not mounted noexec, and that the C library it was linked with is installed."},
	{phrase: "failed to instantiate provider", vague: true, general: true, advice: "Run again with the host's debug log on (TF_LOG=debug), and explain that log."},
}

var (
	execError   = compiled(`fork/exec\s+(\S.*?):\s+([\w %/-]*\w)`)
	strayText   = compiled(`^Unrecognized\s*remote\s*plugin\s*message:?[ \t]*(\n?[^\n\t]*)`)
	boilerplate = compiled(`^\s*(?:$|["\\.]|Failed to read|This usually|Additional notes)|\s*(?:This usually|Failed to read any).*`)
)

func (h handshake) read(p *parser, s spot) {
	before, ahead := oneLine(s.behind(5)), s.ahead(4, 600)
	if hasLevel(s.before()) {
		before = s.before()
	}
	nearby := before[max(0, len(before)-400):] + " " + oneLine(ahead)
	found := symptom{cause: diag.CauseHandshake, who: pluginNear(nearby), line: s.no(), quote: s.quote(),
		message: h.phrase, advice: h.advice, vague: h.vague}
	lower := strings.ToLower(nearby)
	if h.general && (!h.relayed && pluginWrote(s.before()) || found.who.name == "" && !strings.Contains(lower, "plugin")) {
		return
	}
	if m, ok := execError.find(nearby); ok {
		found.message = m[0]
		if who := pluginAt(strings.ReplaceAll(m[1], " ", "")); pluginIn(who.name).name != "" || found.who.name == "" {
			found.who = who
		}
	}
	switch {
	case h.phrase == "failed to instantiate provider":
		found.weak = true // the provider may only be missing
	case h.phrase == strayOutput:
		stray := strayText.group(ahead)
		nextEntry := strings.HasPrefix(stray, "\n") && hasLevel(s.lines[s.index+1].Text)
		stray = strings.TrimSpace(stray)
		if at := boilerplate().FindStringIndex(stray); nextEntry || (at != nil && at[0] == 0) {
			found.advice = silentStart
		} else {
			found.message += ": " + boilerplate().ReplaceAllString(stray, "")
		}
	case h.relayed: // a program that a running plugin starts prints the same
		found.message, _, _ = strings.Cut(strings.Clone(s.rest()), "\t")
		p.symptoms.loader = &found
		return
	case strings.HasPrefix(h.phrase, "ncompatible"):
		found.message, _, _ = strings.Cut("I"+s.rest(), `"`)
	}
	found.died = found.advice == silentStart
	if why := p.symptoms.loader; why != nil && found.died && found.line-why.line <= near && why.who.matches(found.who) {
		found.message, found.advice, found.who = why.message, why.advice, why.who.fill(found.who)
	}
	p.symptoms.add(p, found)
}
