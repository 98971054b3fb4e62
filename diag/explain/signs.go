package explain

import (
	"sync"

	"github.com/plugsafe/plugsafe/diag"
)

// A sign is a phrase that a host, go-plugin, gRPC or plugsafe itself prints.
type sign struct {
	phrase   string
	interest interest
	read     func(*parser, spot)
	// banner is set for one that stands before or after a trace.
	banner bool
}

const (
	processExited = "plugin process exited"
	endOfStdio    = "stopping recv loop"
)

var signTable struct {
	once sync.Once
	list []sign
}

func signs() []sign {
	signTable.once.Do(func() { signTable.list = listSigns() })
	return signTable.list
}

func listSigns() (list []sign) {
	add := func(level interest, read func(*parser, spot), phrases ...string) {
		for _, phrase := range phrases {
			list = append(list, sign{phrase: phrase, interest: level, read: read})
		}
	}
	add(around, (*parser).pluginBanner, "Stack trace from the")
	add(around, (*parser).pluginCrashed, "plugin crashed!")
	add(around, (*parser).hostBanner, " CRASH !")
	add(around, (*parser).tflintCrashed, "TFLint crashed")
	add(around, (*parser).monitorSummary, "fatal error: plugsafe:")
	for i := range list {
		list[i].banner = true
	}

	add(around, (*parser).logLine, "plugsafe recovered from a crash", "plugsafe recorded a crash")
	add(around, (*parser).shortDetail, "not in your configuration.")
	add(around, (*parser).shortError, " crashed (", " crashed: ")
	add(around, (*parser).markdownFacts, "Cause:")

	add(alone, (*parser).exited, processExited)
	add(alone, (*parser).shutdown, endOfStdio, "plugin exited")
	add(alone, (*parser).forcedShutdown, "failed to exit gracefully")
	add(around, (*parser).killed, "signal: killed")
	add(around, (*parser).memoryKill, "Killed process", "oom-kill:", "OOMKilled", "exit code 137")

	add(around, (*parser).noResponse, "Plugin did not respond", "failed to respond to the")
	add(around, (*parser).connectionError, "error reading from server", "transport is closing", "connection is shut down",
		"dial unix", "unexpected EOF")
	add(around, (*parser).brokerTimeout, "timeout waiting for connection info")
	add(alone, (*parser).interrupted, "Two interrupts received")
	add(around, (*parser).functionCall, "Call to function")
	add(around, transport(diag.CauseInvalidUTF8), "contains invalid UTF-8")
	add(around, transport(diag.CauseMessageTooLarge), "message larger than max", "decompression larger than max")
	for _, h := range handshakes {
		add(around, h.read, h.phrase)
	}

	add(alone, (*parser).hostVersion, "Terraform v", "OpenTofu v", "TFLint version", "Packer v", "Vault v", "Nomad v",
		"Terraform encountered", "OpenTofu encountered")
	add(alone, (*parser).pluginVersion, "+ provider", "+ ruleset.", "Installed ", "previously-installed", "starting plugin")
	return list
}
