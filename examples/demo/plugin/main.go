// The demo's plugin. Three of its commands have a bug.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-plugin"

	"github.com/plugsafe/plugsafe/examples/demo/runner"
	"github.com/plugsafe/plugsafe/recover/grpcguard"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/pluginguard"
)

func main() {
	unguarded := flag.Bool("unguarded", false, "serve without plugsafe")
	flag.Parse()
	config := &plugin.ServeConfig{
		HandshakeConfig: runner.Handshake,
		Plugins:         plugin.PluginSet{"runner": runner.Plugin{Run: run}},
		GRPCServer:      plugin.DefaultGRPCServer,
	}
	if *unguarded {
		go endWithHost()
		plugin.Serve(config)
		return
	}
	g := guard.New(guard.Options{Name: "demo-plugin", Version: "0.1.0"})
	pluginguard.Serve(g, config, grpcguard.RepairUTF8(runner.OutputField))
}

func run(_ context.Context, command string, output func(string) error) error {
	switch verb, argument, _ := strings.Cut(command, " "); verb {
	case "create":
		time.Sleep(300 * time.Millisecond)
		return output("created " + argument)
	case "describe":
		time.Sleep(100 * time.Millisecond)
		return output(describeQueue(queues[argument]))
	case "download":
		for chunk := range slices.Chunk([]byte("████████ 100%"), 4) { // bug: a █ is three bytes
			if err := output(string(chunk)); err != nil {
				return err
			}
		}
		return nil
	case "watch":
		done := make(chan string)
		go func() { done <- describeQueue(queues[argument]) }() // bug: no guard covers this goroutine
		return output(<-done)
	}
	return fmt.Errorf("unknown command %q: use create, describe, download or watch", command)
}

type queue struct{ retries int }

var queues = map[string]*queue{"jobs": {retries: 3}}

func describeQueue(q *queue) string {
	return fmt.Sprint(q.retries, " retries") // bug: q is nil for a queue that does not exist
}

// endWithHost tidies up after the unguarded host, which may die and leave us running.
func endWithHost() {
	for host := os.Getppid(); os.Getppid() == host; {
		time.Sleep(100 * time.Millisecond)
	}
	os.Exit(0)
}
