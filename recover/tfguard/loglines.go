package tfguard

import (
	"log"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/plugsafe/plugsafe/recover/tfguard/internal/calllog"
)

// WithoutLogLines5 is an option for [Serve5] that keeps log lines out of reports.
//
// Without it, the report on disk has the last ten lines that the crashed call
// wrote with tflog, package log, slog or hclog. They are scrubbed and are never
// sent anywhere, but use this option if your provider logs secrets that no
// request holds. A user does the same with PLUGSAFE_LOG_LINES=off.
func WithoutLogLines5() tf5server.ServeOpt { return withoutLogLines[tf5server.ServeConfig]{} }

// WithoutLogLines6 is [WithoutLogLines5] for [Serve6].
func WithoutLogLines6() tf6server.ServeOpt { return withoutLogLines[tf6server.ServeConfig]{} }

type withoutLogLines[Config any] struct{}

func (withoutLogLines[Config]) ApplyServeOpt(*Config) error { return nil }

// KeepLogLevels redirects package log as SDKv2's plugin.Serve does. Call it
// before [Serve5] in a provider that used plugin.Serve, or the host files its
// log.Printf lines under DEBUG.
func KeepLogLevels() {
	logger := hclog.New(&hclog.LoggerOptions{Level: hclog.Trace, JSONFormat: true, Output: calllog.Untapped(hclog.DefaultOutput)})
	log.SetOutput(logger.StandardWriter(&hclog.StandardLoggerOptions{InferLevels: true}))
}

// logOfCaller returns the log of the call that a line with no context belongs to.
// Asking which goroutine this is takes microseconds, and misses those that a call
// has started, so it is done only when there is a choice.
func (t *callTable) logOfCaller() *calllog.Log {
	var c *call
	t.mu.Lock()
	several := len(t.calls) > 1
	for _, c = range t.calls {
		break
	}
	t.mu.Unlock()
	if several {
		c = t.find()
	}
	if c == nil {
		return nil
	}
	return &c.log
}
