// Package vault runs examples/vault under real Vault.
package vault
