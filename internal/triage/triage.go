// Package triage derives a crash's kind, culprit, fingerprint and advice. Live
// crashes and those read from a log both pass through it, so they agree.
package triage

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/symbol"
)

// Complete fills in Kind (unless set), Culprit, Fingerprint and Advice (unless
// set) from Cause, Message and Frames. Call it before scrubbing the message.
func Complete(c *diag.Crash) {
	if c.Kind == "" {
		c.Kind = KindOf(c.Cause, c.Message)
	}
	if c.Advice == "" {
		c.Advice = adviceFor(c.Kind)
	}
	if c.Frames == nil {
		c.Frames = []diag.Frame{} // a list in JSON, never null
	}
	c.Culprit = Culprit(c.Frames)
	c.Fingerprint = Fingerprint(c.Cause, c.Kind, c.Culprit)
}

// Culprit returns the first function that can be blamed, if there is one.
func Culprit(frames []diag.Frame) string {
	for _, f := range frames {
		if symbol.Blamable(f.Function) {
			return f.Function
		}
	}
	return ""
}

// Fingerprint identifies a bug in 16 hex digits. Users store fingerprints, so
// the result for a given input must never change.
func Fingerprint(cause diag.Cause, kind, culprit string) string {
	sum := sha256.Sum256([]byte(string(cause) + "\n" + kind + "\n" + symbol.Stable(culprit)))
	return hex.EncodeToString(sum[:8])
}

// ValidFingerprint reports whether s has the form of a fingerprint.
func ValidFingerprint(s string) bool { return len(s) == 16 && IsHex(s) }

// IsHex reports whether s has only the digits of fingerprints and ids.
func IsHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }

// Milestone reports whether a count is 1, 10, 100…: the repeats worth telling.
func Milestone(count int) bool {
	for count >= 10 && count%10 == 0 {
		count /= 10
	}
	return count <= 1
}

// Copy returns a crash that shares nothing with c, and has no unscrubbed Err.
func Copy(c *diag.Crash) *diag.Crash {
	d := *c
	d.Err = nil
	d.Frames, d.Scopes = slices.Clone(c.Frames), slices.Clone(c.Scopes)
	d.Evidence, d.Notes = slices.Clone(c.Evidence), slices.Clone(c.Notes)
	if c.CreatedBy != nil {
		f := *c.CreatedBy
		d.CreatedBy = &f
	}
	if c.Known != nil {
		k := *c.Known
		d.Known = &k
	}
	return &d
}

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

// Words of explain's by which its callers tell a line of evidence, or a note.
const (
	LastWords  = "The plugin's last log line: "
	PleaseFile = "with the whole trace."
)

// Notes that read the same whether a death was seen or found in a log.
const (
	LessMemory = "Give it more memory, or do less at once (-parallelism in Terraform and OpenTofu)."
	Signalled  = "A signal ended the process. Look for what sent it: a time limit, a cancelled job or a person."
	Orphans    = "Objects that were being created may exist without being in the state: check before you apply again."
)
