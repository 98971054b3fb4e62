package tflintguard

import (
	"errors"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/terraform-linters/tflint-plugin-sdk/tflint"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/printable"
)

// A check is the linting of one module. Only the SDK sees it as a runner.
type check struct {
	tflint.Runner // the ruleset's own, which its rules may assert the type of
	set           *ruleSet
	round         *round
	tracker       *tracker
	// first is set for a round's first check. Under --fix, tflint checks
	// the root module first, and again after each pass that changed it.
	first bool
}

// A rule is an enabled rule as the SDK sees it.
type rule struct {
	tflint.Rule
	name string
}

func (r *rule) Name() string { return r.name }

func (r *rule) Check(runner tflint.Runner) error {
	c, ok := runner.(*check)
	if !ok {
		return errors.New("tflintguard does not support this version of tflint-plugin-sdk: rules do not get the result of NewRunner")
	}
	c.set.tally.rule(r.name)
	v := &visit{set: c.set, method: "Check", rule: r.name}
	crash, err := c.tracker.follow(v, func() error { return r.Rule.Check(c.Runner) })
	c.set.tally.ended(crash, err)
	if crash == nil {
		return err
	}
	return c.crashed(v, crash)
}

// crashed answers a rule's crash. After an error tflint writes no file.
func (c *check) crashed(v *visit, crash *diag.Crash) error {
	config, name := c.round.config, printable.Line(v.rule, maxName)
	wayRound := "To lint without this rule, add --disable-rule=" + name
	if slices.Contains(config.Only, v.rule) { // which overrules --disable-rule
		wayRound = "To lint without this rule, replace --only=" + name + " with --disable-rule=" + name
	}

	var module string
	path, err := c.tracker.GetModulePath()
	if err == nil && !path.IsRoot() {
		module = path.String()
	}
	// tflint drops a called module's issue unless it traces to a module argument.
	if c.set.keepGoing && err == nil && path.IsRoot() && c.emit(v, crash, wayRound) {
		return nil
	}
	if config.Fix {
		return errors.New(v.text(crash, module, "--fix has changed no file in this directory.", wayRound))
	}
	return errors.New(v.text(crash, module, wayRound))
}

// A sighting is one bug in one rule.
type sighting struct{ rule, signature string }

// emit makes an issue of a crash, and reports whether it is safe to go on.
func (c *check) emit(v *visit, crash *diag.Crash, wayRound string) bool {
	fix, seen := c.round.config.Fix, sighting{v.rule, fields.Signature(crash)}
	v.mu.Lock()
	// The SDK would apply what the rule has changed so far. Even whole fixes may
	// be half of a job, such as a rename whose references were still to come.
	halfFixed := v.torn || (fix && v.fixing)
	v.mu.Unlock()
	if halfFixed {
		return false
	}
	if fix && !c.first { // tflint keeps only the fixable issues of later passes
		_, shown := c.round.shown.Load(seen)
		return shown
	}
	line := v.line(crash, "The rule did not finish, so it may have missed issues.", wayRound)
	// tflint prints an issue's message as a format string, which would garble the
	// escapes in a prefilled link. It prints a rule's link as it is.
	under := &crashRule{link: crash.IssueLink()}
	if known := crash.Known; known != nil && !known.Regression { // it needs no second issue
		under.link = printable.Line(known.Link, 2*maxName)
	}
	if c.tracker.Runner.EmitIssue(under, line, c.anchor(v)) != nil {
		return false
	}
	c.round.shown.Store(seen, true)
	return true
}

// anchor returns where a crash's issue goes. An editor needs a file for it.
func (c *check) anchor(v *visit) hcl.Range {
	place, ok := v.lastPlace()
	if !ok {
		if files := filesOf(c.tracker.Runner); len(files) > 0 {
			return hcl.Range{Filename: slices.Min(files), Start: hcl.InitialPos, End: hcl.InitialPos}
		}
		return hcl.Range{}
	}
	// tflint prints the source under an issue, and it may spell out a secret.
	if secrets, _ := c.set.secrets.all(); len(secrets) > 0 {
		place.End = place.Start
	}
	return place
}

// crashRule is what a crash's issue is filed under. The name and severity of
// the rule that crashed would let an annotation or a threshold hide it.
type crashRule struct {
	tflint.DefaultRule
	link string
}

func (r *crashRule) Link() string            { return r.link }
func (*crashRule) Name() string              { return "plugsafe_crash" }
func (*crashRule) Enabled() bool             { return true }
func (*crashRule) Severity() tflint.Severity { return tflint.ERROR }
func (*crashRule) Check(tflint.Runner) error { return nil }
