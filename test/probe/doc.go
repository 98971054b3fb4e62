// Package probe tests "plugsafe probe" as a user runs it, on a provider with planted bugs.
package probe
