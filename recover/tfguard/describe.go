package tfguard

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/proc"
	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// providerFacts are what a provider keeps in order to describe and scrub a later
// crash. They are under the server's lock.
type providerFacts struct {
	// configs are the calls that gave the provider its credentials.
	configs []*call
}

// callFacts are the same for one call.
type callFacts struct {
	made any // the state that a helper saw at a panic
}

// begin runs on the call's goroutine before its handler, and returns the
// handler's context.
func (c *call) begin(ctx context.Context) context.Context {
	if strings.HasPrefix(c.method, "Configure") {
		c.server.addConfig(c)
	}
	return ctx
}

// answered is given the response of a call that did not crash.
func (c *call) answered(response proto.Message) {
	// Only this answer shows the defaults that SDKv2 fills in.
	if c.method == "PrepareProviderConfig" {
		c.server.addConfig(c.server.newCall(c.method, response))
	}
}

func (c *call) forGuard() core.Call {
	return core.Call{
		RPC: c.method, Key: fields.ScopeResourceType, Subject: c.subject(),
		Scopes: func() []slog.Attr {
			return []slog.Attr{slog.String(fields.ScopeOperation, c.operation().verb), slog.String(fields.ScopeHost, cmp.Or(proc.Host(os.Getppid()), "terraform-or-opentofu"))}
		},
		Secrets: func() ([]string, bool) { return c.server.secrets(c) },
		Crashed: func(crash *diag.Crash) { c.server.crashed(c, crash) },
	}
}

// addConfig keeps a message with the provider's credentials.
func (s *server) addConfig(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.configs = append(s.configs, c)
	if s.guard.Watched() {
		s.guard.NoteSecrets(everyValue(c))
	}
}
