package logs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/hosts"
	"github.com/plugsafe/plugsafe/internal/diag/printable"
)

// This file helps with a report that has no log. A person's words are no evidence,
// so they make no finding. They do show what to try next.

var (
	toldDeath = compiled(`(?i)\b(?:not|n't|n’t|never|stop\w*|fail\w* to) respond|\b(?:unresponsive|dies|died|crash(?:es|ed)|disappear\w*)\b`)
	toldCI    = compiled(`\bCI\b|(?i)\b(?:runners?|pipelines?|github actions|gitlab|jenkins|circleci|buildkite|azure devops|codebuild|atlantis)\b`)
	toldName  = compiled(`(?i)\b([a-z][a-z0-9-]*)[\x60"*]* provider\b|\bprovider [\x60"]([\w-]+)[\x60"]`)
	toldCall  = compiled(`\b((?:Read|Apply|Plan|Validate|Upgrade|Import|Configure|Get|Call)(?:Resource|DataSource|Provider|Function|Schema)\w*)`)
	toldStep  = compiled(`(?i)\b(plan|apply|destroy|refresh|validate)\b`)
	toldCrash = compiled(`(?:^|\s)([A-Za-z]+) crashe[sd]\b`)
	toldHost  = compiled(`(?i)\b(opentofu|tofu|tflint|terragrunt)\b`)
)

// runnable are the hosts whose logs "plugsafe run" turns on.
var runnable = []string{hosts.Terraform, hosts.OpenTofu, hosts.TFLint, "terragrunt"}

// notNames are words that stand before "provider" and name none.
var notNames = strings.Fields("a an the this that our my your its their one each any same which terraform opentofu tofu cloud custom new old latest and of to with when in")

// hints returns advice for a text in which nothing was found.
func (p *parser) hints() []string {
	switch {
	case p.idleStacks:
		whose := printable.Line(cmp.Or(p.idleWriter, "a program"), 100)
		return []string{"The text has stacks of " + whose + "'s goroutines, but none that is seen to have failed. If it was cut, the failure stands above them. " + lostStartAdvice}
	case p.symptoms.ended:
		return []string{`"received EOF", and "plugin exited" with no status, are part of every shutdown and follow a crash too. They do not show how a plugin ended.`}
	}
	return proseHints(p.opening.String(), hosts.Named(p.host))
}

// proseHints returns advice for a text that tells of a plugin that stopped answering.
// shown is the host whose output the text has, if any.
func proseHints(text string, shown hosts.Host) []string {
	if !containsAny(strings.ToLower(text), "provider", "plugin") || !toldDeath().MatchString(text) {
		return nil
	}
	who := pluginNear(text).name
	for _, m := range toldName().FindAllStringSubmatch(text, -1) {
		name := strings.ToLower(m[1] + m[2])
		if who == "" && !slices.Contains(notNames, name) {
			who = "the " + printable.Line(name, 60) + " provider"
		}
	}
	subject := toldCrash.group(text)
	if who == "" && hosts.Named(subject).Name != "" {
		who = hosts.Named(subject).Title
	}
	told := "The text says that " + cmp.Or(who, "a plugin") + " died or stopped answering"
	if call := toldCall.group(text); call != "" {
		told += " in " + printable.Line(call, 60)
	}
	usual := "A crash, a kill and an exit all look like that."
	if toldCI().MatchString(text) {
		usual = "On CI, a death that leaves no trace is usually a kill for lack of memory: a runner has less than a workstation, and may share it."
	}
	host := hosts.Named(cmp.Or(toldHost.group(text), hosts.OfPlugin(who).Name, shown.Name, hosts.Named(who).Name, hosts.Terraform))
	if !slices.Contains(runnable, host.Name) {
		return []string{told + ", but has no log of it.", usual, "Run again with " + cmp.Or(host.DebugLog, "the host's debug log on") + ", and explain that log."}
	}
	return []string{told + ", but has no log of it.", usual,
		"To prove what it is, run the same job as: " + runLine(host, strings.ToLower(toldStep.group(text)))}
}

// runLine is the command that shows why a plugin of a host dies.
func runLine(h hosts.Host, step string) string {
	if h.Name == hosts.TFLint {
		return "plugsafe run -- tflint"
	}
	return "plugsafe run -- " + cmp.Or(h.Command, h.Name) + " " + cmp.Or(step, "plan")
}
