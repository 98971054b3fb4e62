package tfguard

import (
	"context"
	"time"

	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// noteMade tells a call that is panicking what its resource's state holds by now,
// in either SDK's types. A secret that the provider has just made is in no request.
func noteMade(ctx context.Context, state func() any) {
	if c := callOf(contextOfCall(ctx)); c != nil {
		made, _ := core.Try(time.Second, func() value { return valueOf(state()) })
		c.server.mu.Lock()
		defer c.server.mu.Unlock()
		c.made = made
	}
}

// madeSoFar returns the states that the helpers have shown of a call that crashed.
func (c *call) madeSoFar() []value {
	tracked := mapOf(c.snapshot().attributes, fromFramework)
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	return []value{c.made, tracked}
}
