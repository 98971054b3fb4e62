package fields

import (
	"slices"

	"github.com/plugsafe/plugsafe/diag"
)

// Scope returns the innermost value of a scope, or "".
func Scope(c *diag.Crash, key string) string {
	for _, s := range slices.Backward(c.Scopes) {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

// The scopes that adapters set. The first five name code, not a user's data.
const (
	ScopeHost         = "host"
	ScopeRPC          = "rpc"
	ScopeOperation    = "operation"
	ScopeResourceType = "resource_type"
	ScopeRule         = "rule"
	ScopeVertex       = "vertex"
	ScopeSource       = "source"
)

// NamesCode reports whether a scope is one of those that name code.
func NamesCode(key string) bool {
	return key == ScopeHost || key == ScopeRPC || key == ScopeOperation || key == ScopeResourceType || key == ScopeRule
}
