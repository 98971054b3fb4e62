package logs

import (
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/logtext"
	"github.com/plugsafe/plugsafe/internal/diag/notes"
)

var (
	// Lines are joined first, so only a known ending shows where the system's words stop.
	execError   = compiled(`fork/exec\s+(\S.*?):\s+([\w %/-]*?(?:denied|directory|error|permitted|busy|memory|unavailable)|[\w %/-]*\w)`)
	rulesetName = compiled(`^[\w ]+plugin "([\w-]+)".*TFLint`)
	strayText   = compiled(`^Unrecognized\s*remote\s*plugin\s*message:[ \t]*(\n?[^\n]*)`)
)

// handshake reads an error about a plugin that did not start.
func (p *parser) handshake(h notes.Handshake, s spot) {
	nearby := s.leadUp(5, 400) + " " + oneLine(s.entry(600))
	found := s.symptom(failedStart, diag.CauseHandshake)
	found.who, found.advice = p.pluginLogged("", s.before()+s.rest()).fill(pluginNear(nearby)), h.Advice
	// go-plugin's notes on the plugin's file come some lines below.
	if above, more, ok := strings.Cut(s.ahead(20, 2<<10), "Additional notes about plugin:"); ok && h.Source == notes.FromGoPlugin {
		pathLine := s.lines[min(len(s.lines)-1, s.index+1+strings.Count(above, "\n"))].No
		found.who = found.who.fill(pluginAt(pathField.group(more)).at(pathLine))
	}

	// The system's errors count only if they are the host's, and about a plugin.
	writer, _ := relayed(s.before())
	aboutPlugin := found.who.name != "" || strings.Contains(strings.ToLower(nearby), "plugin")
	if (h.Source != notes.FromGoPlugin && !aboutPlugin) || (h.Source == notes.FromSystem && writer.name != "") {
		return
	}
	if m, ok := execError.find(nearby); ok {
		file := pluginAt(strings.ReplaceAll(m[1], " ", ""))
		found.message = m[0]
		if found.who.name == "" || pluginIn(file.name).name != "" {
			found.who = file
		}
	}
	switch {
	case h.Phrase == notes.ForkExec:
		found.kind = unrunnable
		if containsAny(found.message, "cannot allocate memory", "temporarily unavailable") {
			found.advice = noRoomAdvice
		}
	case h.Phrase == notes.StrayOutput:
		text := s.entry(600)
		if s.lines[s.index].Fields > 0 { // a record is never wrapped
			text = s.said()
		}
		if stray := notes.Stray(strayText.group(text)); stray != "" {
			found.message += ": " + stray
		}
		found.advice = notes.ForHandshake(found.message)
	case h.Source == notes.FromLoader: // a program that a running plugin starts prints the same
		line := s.lines[s.index].Message()
		found.message, p.symptoms.loader = strings.Clone(clip(line[min(len(line), s.column):], maxQuote)), &found
		return
	case strings.HasPrefix(h.Phrase, "ncompatible"):
		found.message = "I" + s.rest()
		if strings.Count(s.before(), `"`)%2 == 1 {
			found.message, _ = logtext.Quoted(`"` + found.message)
		}
		if name := rulesetName.group(s.rest()); name != "" {
			found.who.name = "tflint-ruleset-" + name
		}
	}
	if found.advice == notes.SilentStart {
		// It may have logged why. Where the error names no plugin, only the lines beside it count.
		const beside = 4
		reach := near
		if found.who.name == "" {
			found.who, reach = found.who.fill(p.exitBeside(s, beside)), beside
		}
		writer, words := s.lastWords(s.index, found.who, reach)
		if below := min(len(s.lines)-1, s.index+beside); words == "" && found.who.name != "" { // its stderr may be read late
			writer, words = s.lastWords(below+1, found.who, beside)
		}
		found.kind, found.who, found.lastWords = silentStart, found.who.fill(writer), words
		if why := p.symptoms.loader; why != nil && found.line-why.line <= near && why.who.matches(found.who) {
			found.message, found.advice, found.who = why.message, why.advice, why.who.fill(found.who)
		}
	}
	p.addSymptom(found)
}

// exitBeside returns the plugin whose end is logged within some lines of the sign.
func (p *parser) exitBeside(s spot, reach int) program {
	for _, l := range s.lines[max(0, s.index-reach):min(len(s.lines), s.index+reach)] {
		if text := clip(l.Text, maxQuote); containsAny(text, processExited, slowExit) {
			if who := p.pluginLogged("", text).fill(pluginAt(pathField.group(text))); who.name != "" {
				return who.at(l.No)
			}
		}
	}
	return program{}
}
