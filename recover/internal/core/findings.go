package core

import (
	"log/slog"
	"slices"
	"time"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
)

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

// knowsAllSecrets reports whether free text is safe to show once it is scrubbed.
func (found *findings) knowsAllSecrets() bool {
	return !found.unsure && (found.informed || !found.wary)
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
	found.addLateSecrets(f)
	for _, ctx := range f.StandsFor {
		if n := nodeOf(ctx); n != nil && n.call != nil {
			found.addLateSecrets(n.call)
		}
	}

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

// addLateSecrets takes the secrets that were registered during a call.
func (found *findings) addLateSecrets(f *frame) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for s := range f.late {
		found.secrets = append(found.secrets, s)
	}
	found.unsure = found.unsure || f.overflow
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
