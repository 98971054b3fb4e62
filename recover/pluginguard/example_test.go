package pluginguard_test

import (
	"errors"
	"fmt"
	"os/exec"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/pluginguard"
)

func ExampleServe() {
	g := guard.New(guard.Options{Name: "acme-plugin"})
	pluginguard.Serve(g, &plugin.ServeConfig{
		HandshakeConfig: plugin.HandshakeConfig{MagicCookieKey: "ACME", MagicCookieValue: "yes"},
		Plugins:         plugin.PluginSet{ /* as before */ },
		GRPCServer:      plugin.DefaultGRPCServer,
	})
}

func ExampleNewClient() {
	g := guard.New(guard.Options{Logger: hclog.NewNullLogger()})
	client := pluginguard.NewClient(g, &plugin.ClientConfig{Cmd: exec.Command("./no-such-plugin"), Logger: hclog.NewNullLogger()})
	defer client.Kill()

	var crash *diag.Crash
	if _, err := client.Client(); errors.As(err, &crash) {
		fmt.Println(crash.Summary())
	}
	// Output: no-such-plugin failed to start
}
