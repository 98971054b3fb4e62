package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/plugsafe/plugsafe/cmd/plugsafe/internal/probe/config"
	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/internal/lazy"
	"github.com/plugsafe/plugsafe/internal/tfproto"
)

// This file finds a configuration for the provider itself: its settings.

// A Setting is one --set. Name may reach into a block, as in "endpoints.api".
type Setting struct{ Name, Value string }

// An assignment is a value for one place in the settings.
type assignment struct {
	at *config.Shape
	to config.Value
}

func assign(settings config.Value, assignments []assignment) config.Value {
	for _, a := range assignments {
		settings = a.at.Put(settings, a.to)
	}
	return settings
}

func (p *provider) parseSettings(settings []Setting) (given []assignment, err error) {
	for _, setting := range settings {
		a, err := p.parseSetting(setting)
		if err != nil {
			return nil, fmt.Errorf("--set %s: %w", setting.Name, err)
		}
		given = append(given, a)
	}
	return given, nil
}

func (p *provider) parseSetting(setting Setting) (assignment, error) {
	at := p.shape
	for _, name := range strings.Split(setting.Name, ".") {
		field := at.Field(name)
		if field == nil {
			return assignment{}, noSuchArgument(at, name)
		}
		at = field
	}
	text := p.placeMock(setting.Value)
	value, err := at.Parse(text)
	if err != nil {
		return assignment{}, err
	}
	holdsSecret := at.Sensitive || credentialPattern().MatchString(at.Name) || scrub.SecretKey(at.Name) ||
		strings.Contains(p.scrubber.Scrub(text, len(text)), scrub.Redacted)
	if holdsSecret && value.Kind != tfproto.Bool {
		value.Variable = strings.ReplaceAll(setting.Name, ".", "_")
		p.scrubber = p.scrubber.With(textsIn(value))
	}
	return assignment{at, value}, nil
}

func noSuchArgument(in *config.Shape, name string) error {
	owner := "the provider"
	if in.Parent != nil {
		owner = in.Path()
	}
	var names []string
	for _, f := range in.Settable() {
		names = append(names, f.Name)
	}
	if len(names) == 0 {
		return errors.New(owner + " has no arguments")
	}
	return fmt.Errorf("%s has no argument %q; it has %s", owner, name, strings.Join(names, ", "))
}

// placeMock puts the mock's URL for {mock}, or its host and port where the text
// already has a scheme.
func (p *provider) placeMock(text string) string {
	address := p.mockAddress()
	return strings.NewReplacer("://{mock}", "://"+address, "@{mock}", "@"+address, "{mock}", "http://"+address,
		"{mock-port}", strconv.Itoa(p.mock.Port())).Replace(text)
}

// textsIn returns the strings of a secret, apart from those too short to hide in a message.
func textsIn(v config.Value) (texts []string) {
	v.Walk(func(part config.Value) {
		if len(part.Text) >= 4 {
			texts = append(texts, part.Text)
		}
	})
	return texts
}

// standIn returns a harmless value in the form of a secret, such as "aaaa:aa11".
func standIn(v config.Value) config.Value {
	out := config.Value{Kind: v.Kind, Fields: map[string]config.Value{}}
	for _, item := range v.Items {
		out.Items = append(out.Items, standIn(item))
	}
	for name, field := range v.Fields {
		out.Fields[name] = standIn(field)
	}
	out.Text = strings.Map(func(r rune) rune {
		switch {
		case v.Kind == tfproto.Bool || strings.ContainsRune(":-.", r):
			return r
		case unicode.IsDigit(r):
			return '1'
		}
		return 'a'
	}, v.Text)
	return out
}

var (
	addressPattern    = lazy.Regexp(`(^|_)(url|uri|addr|address|endpoint|host|hostname|server)$`)
	credentialPattern = lazy.Regexp(`(^|_)(token|key|apikey|secret|password|auth)$`)
	accountPattern    = lazy.Regexp(`(^|_)(user|username|client_id)$`)
	checkPattern      = lazy.Regexp(`^(validate|verify|check)(_credentials|_auth|_token)?$|(credentials|auth|token)_(check|validation)$`)
	// No made-up text will do for these.
	unguessablePattern = lazy.Regexp(`proxy|cert|private|tls|ssl|ssh|pem|client_key`)
)

// guesses returns ways to fill in the settings that the user left out, the
// fullest first: every address is the mock's, credentials are made up, and
// the check of them is off.
func (p *provider) guesses() (guesses [][]assignment) {
	var basics, credentials []assignment
	for _, f := range p.shape.Settable() {
		switch {
		case f.Kind == tfproto.Bool && strings.HasPrefix(f.Name, "skip_"):
			basics = append(basics, assignment{f, f.Ordinary()})
		case checkPattern().MatchString(f.Name):
			if off, err := f.Parse("false"); err == nil {
				basics = append(basics, assignment{f, off})
			}
		case f.Kind != tfproto.String || unguessablePattern().MatchString(f.Name):
		case addressPattern().MatchString(f.Name):
			basics = append(basics, assignment{f, config.Text(p.placeMock("{mock}"))})
		case credentialPattern().MatchString(f.Name) || accountPattern().MatchString(f.Name):
			credentials = append(credentials, assignment{f, config.Text(config.Placeholder)})
		}
	}
	guesses = append(guesses, slices.Concat(basics, credentials))
	// Ways to sign in often rule each other out.
	const mostTried = 6
	for _, credential := range credentials[:min(mostTried, len(credentials))] {
		guesses = append(guesses, append(slices.Clip(basics), credential))
	}
	return append(guesses, basics)
}

// settle returns the first settings that the provider takes. What the user gave
// is tried alone first, and is part of every guess. If the provider takes none,
// it returns those that say most, and the outcome that they had.
func (s *session) settle(ctx context.Context, given []assignment) (*config.Value, *outcome) {
	attempts := append(s.guesses(), nil)
	if len(given) > 0 {
		attempts = slices.Insert(attempts, 0, nil)
	}
	var tried []*config.Value
	var refusals []*outcome
	for _, guess := range attempts {
		settings := assign(assign(s.shape.Ordinary(), guess), given)
		if slices.ContainsFunc(tried, func(old *config.Value) bool { return old.Equal(settings) }) {
			continue
		}
		o := s.ready(ctx, &settings)
		if o.isClean() {
			return &settings, nil
		}
		tried, refusals = append(tried, &settings), append(refusals, &o)
		if o.timedOut || o.err != nil {
			break // each further attempt would take as long
		}
	}
	telling := max(0, slices.IndexFunc(refusals, func(o *outcome) bool { return o.crash != nil }))
	return tried[telling], refusals[telling]
}

// showSettings returns a line for each argument. A secret shows as its variable.
func (p *provider) showSettings(settings config.Value) (lines []string) {
	for _, f := range p.shape.Settable() {
		if !f.In(settings).IsNull() {
			lines = append(lines, f.Describe(settings))
		}
	}
	return lines
}
