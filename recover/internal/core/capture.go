package core

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/printable"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
	"github.com/plugsafe/plugsafe/internal/diag/triage"
)

const (
	maxMessage    = 2048
	maxScopes     = 24
	maxScopeKey   = 64
	maxScopeValue = 256
)

// capture describes, scrubs and reports the failure of the current goroutine.
func (g *Guard) capture(ctx context.Context, own *frame, s *stack, value any) *diag.Crash {
	d := describe(value)
	if d.earlier != nil {
		return d.earlier
	}
	c := &diag.Crash{
		Cause: diag.CausePanic, Message: d.text, Err: d.err, Recovered: true, Time: time.Now().UTC(),
		Frames: slices.Clone(s.frames), FramesOmitted: s.framesOmitted(), Build: g.Build(),
	}
	switch {
	case value != nil:
		c.Type = printable.Cut(reflect.TypeOf(value).String(), maxScopeValue)
	case s.goexit:
		c.Cause, c.Message = diag.CauseGoexit, triage.GoexitMessage
	}
	s.complete(c)
	if s.again != nil {
		blameFirstPanic(c, s)
	}

	n := nodeOf(ctx)
	switch {
	case own == nil:
		c.CreatedBy = s.creator()
	case own.Site != 0:
		site := frameAt(own.Site)
		c.CreatedBy = &site
	}
	if own != nil {
		n = own.innermost(s)
	}
	found := gather(n)
	if ambient := g.ambient.Load(); ambient != nil && !found.informed {
		found.attrs = append(found.addCall(&frame{Call: (*ambient)()}), found.attrs...)
	}
	c.Scopes = found.scopes()
	if found.name != "" {
		c.Build.Name = cmp.Or(g.config.Name, printable.Line(found.name, maxScopeValue))
		c.Build.Version = cmp.Or(g.config.Version, printable.Line(found.version, maxScopeValue), c.Build.Version)
	}
	for _, describe := range found.describers {
		contain(func() { describe(c) })
	}
	g.Scrub(c, found.secrets, !found.unsure && (found.informed || !found.wary))
	g.Publish(ctx, c)
	for _, crashed := range found.listeners {
		crashed(c)
	}
	return c
}

// contain keeps a fault in an adapter from escaping the deferred call that we are in.
func contain(fn func()) {
	defer func() { _ = recover() }()
	fn()
}

// Knowledge returns the scopes and the secrets of a context, for a crash that
// did not happen in this process. Unless sure, there may be other secrets.
func Knowledge(ctx context.Context) (scopes []diag.Scope, secrets []string, sure bool) {
	found := gather(nodeOf(ctx))
	return found.scopes(), found.secrets, !found.unsure
}

// blameFirstPanic handles a panic in a deferred call. A trace of it leads with
// the first panic, so the fingerprint must come from that one too.
func blameFirstPanic(c *diag.Crash, s *stack) {
	if s.kind != "" || triage.RaisedByRuntime(c.Kind) {
		message := c.Message
		c.Message, c.Kind, c.Advice = "", s.kind, ""
		fields.Complete(c)
		c.Message = message
	}
	c.Evidence = []string{fmt.Sprintf("The message is that of a later panic, in the deferred call %s (%s:%d).",
		symbol.Short(s.again.Function), symbol.File(s.again.Function, s.again.File, c.Build.Module), s.again.Line)}
}

// findings are what a context knows.
type findings struct {
	attrs         []slog.Attr // outermost first
	secrets       []string
	unsure        bool // secrets is incomplete
	wary          bool
	informed      bool // an adapter was asked for secrets
	name, version string
	describers    []func(*diag.Crash)
	listeners     []func(*diag.Crash)
}

func gather(n *node) (found findings) {
	var groups [][]slog.Attr
	for ; n != nil; n = n.parent {
		groups = append(groups, n.attrs)
		found.secrets = append(found.secrets, n.secrets...)
		found.wary = found.wary || n.wary
		if f := n.call; f != nil && n == &f.node {
			groups = append(groups, found.addCall(f))
		}
	}
	slices.Reverse(groups)
	found.attrs = slices.Concat(groups...)
	return found
}

// addCall takes a call's secrets and identity, and returns its scopes.
func (found *findings) addCall(f *frame) (attrs []slog.Attr) {
	f.mu.Lock()
	for s := range f.late {
		found.secrets = append(found.secrets, s)
	}
	found.unsure = found.unsure || f.overflow
	f.mu.Unlock()

	// A fault in an adapter must not escape from the deferred call that we are in.
	sure := false
	defer func() {
		_ = recover()
		found.unsure = found.unsure || !sure
	}()
	if f.Describe != nil {
		found.describers = append(found.describers, f.Describe)
	}
	if f.Crashed != nil {
		found.listeners = append(found.listeners, f.Crashed)
	}
	if f.RPC != "" {
		attrs = append(attrs, slog.String(fields.ScopeRPC, f.RPC))
	}
	if f.Subject != "" {
		attrs = append(attrs, slog.String(f.Key, f.Subject))
	}
	if f.Scopes != nil {
		attrs = append(attrs, f.Scopes()...)
	}
	if f.Identity != nil {
		found.name, found.version = f.Identity()
	}
	if f.Secrets == nil {
		sure = true
		return attrs
	}
	found.informed = true
	secrets, ok := f.Secrets()
	found.secrets, sure = append(found.secrets, secrets...), ok
	return attrs
}

func (found *findings) scopes() []diag.Scope {
	ours := !slices.ContainsFunc(found.attrs, func(a slog.Attr) bool {
		k := a.Value.Kind()
		return k == slog.KindAny || k == slog.KindLogValuer || k == slog.KindGroup
	})
	scopes := make([]diag.Scope, 0, len(found.attrs))
	deadline := time.Now().Add(patience)
	for _, a := range found.attrs {
		if ours {
			scopes = appendScope(scopes, "", a, 0)
		} else if more, ok := tryScope(a, deadline); ok {
			scopes = append(scopes, more...)
		} else {
			scopes = append(scopes, diag.Scope{Key: a.Key, Value: "(its method panicked or did not return)"})
		}
	}
	scopes = slices.Compact(scopes) // nested calls repeat their scopes
	if extra := len(scopes) - maxScopes; extra > 0 {
		scopes = slices.Delete(scopes, maxScopes/2, maxScopes/2+extra) // both ends matter most
	}
	return scopes
}

func tryScope(a slog.Attr, deadline time.Time) ([]diag.Scope, bool) {
	return Try(max(time.Until(deadline), patience/25), func() []diag.Scope { return appendScope(nil, "", a, 0) })
}

func appendScope(scopes []diag.Scope, prefix string, a slog.Attr, depth int) []diag.Scope {
	switch v := a.Value.Resolve(); v.Kind() {
	case slog.KindGroup:
		if a.Key != "" {
			prefix += a.Key + "."
		}
		for _, member := range v.Group() {
			if depth < 4 {
				scopes = appendScope(scopes, prefix, member, depth+1)
			}
		}
		return scopes
	case slog.KindAny:
		return append(scopes, diag.Scope{Key: prefix + a.Key, Value: Sprint(v.Any())})
	default:
		return append(scopes, diag.Scope{Key: prefix + a.Key, Value: v.String()})
	}
}
