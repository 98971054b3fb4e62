// Package sentrytest tests delivery to Sentry from a provider under real hosts.
package sentrytest
