// Package sentry tests delivery to Sentry from a provider under real hosts.
package sentry
