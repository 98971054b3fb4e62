// Package triage derives a crash's kind, culprit, fingerprint and advice. Live
// crashes and those read from a log both pass through it, so they agree.
package triage

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/symbol"
)

// Culprit returns the first function that can be blamed, if there is one.
func Culprit(functions []string) string {
	for _, function := range functions {
		if symbol.Blamable(function) {
			return function
		}
	}
	return ""
}

// Fingerprint identifies a bug in 16 hex digits. Users store fingerprints, so
// the result for a given input must never change.
func Fingerprint[Cause ~string](cause Cause, kind, culprit string) string {
	sum := sha256.Sum256([]byte(string(cause) + "\n" + kind + "\n" + symbol.Stable(culprit)))
	return hex.EncodeToString(sum[:8])
}

// ValidFingerprint reports whether s has the form of a fingerprint.
func ValidFingerprint(s string) bool { return len(s) == 16 && IsHex(s) }

// IsHex reports whether s has only the digits of fingerprints and ids.
func IsHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }
