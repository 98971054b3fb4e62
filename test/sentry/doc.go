// Package sentry tests where a crash goes from a provider under real hosts: to
// Sentry, and to the output and summary of a CI job.
package sentry
