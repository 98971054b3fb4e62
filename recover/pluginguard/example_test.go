package pluginguard_test

import (
	"errors"
	"fmt"
	"log"
	"net"
	"net/rpc"
	"os/exec"
	"strings"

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

func ExampleServeVault() {
	// With Vault's SDK, this is &plugin.GRPCBackendPlugin{Factory: Factory, MultiplexingSupport: true}.
	var backend plugin.GRPCPlugin

	g := guard.New(guard.Options{Name: "vault-plugin-secrets-acme"})
	if err := pluginguard.ServeVault(g, backend); err != nil {
		log.Fatal(err)
	}
}

func ExampleServeNomad() {
	// With Nomad's packages, these are &base.PluginBase{Impl: d} and drivers.NewDriverPlugin(d, logger).
	var base, driver plugin.GRPCPlugin

	pluginguard.ServeNomad(guard.New(guard.Options{Name: "nomad-driver-acme"}), base, driver)
}

// Till is a net/rpc receiver with a bug.
type Till struct{}

func (Till) Share(people int, each *int) error {
	*each = 100 / people
	return nil
}

// tillPlugin serves a Till on its broker's stream 100, and its client dials that.
type tillPlugin struct{ guard *guard.Guard }

func (p tillPlugin) Server(broker *plugin.MuxBroker) (any, error) {
	go pluginguard.AcceptAndServe(p.guard, broker, 100, Till{}) // was broker.AcceptAndServe(100, Till{})
	return Till{}, nil
}

func (tillPlugin) Client(broker *plugin.MuxBroker, _ *rpc.Client) (any, error) {
	return broker.Dial(100)
}

func ExampleAcceptAndServe() {
	// A plugin and its host, joined in memory.
	plugins := plugin.PluginSet{"till": tillPlugin{guard.New(guard.Options{Name: "acme", Logger: hclog.NewNullLogger()})}}
	hostEnd, pluginEnd := net.Pipe()
	server := &plugin.RPCServer{Plugins: plugins, Stdout: strings.NewReader(""), Stderr: strings.NewReader("")}
	go server.ServeConn(pluginEnd)
	host, _ := plugin.NewRPCClient(hostEnd, plugins)
	defer host.Close()
	conn, _ := host.Dispense("till")
	till := rpc.NewClient(conn.(net.Conn))

	var each int
	failure, _, _ := strings.Cut(till.Call("Plugin.Share", 0, &each).Error(), ", at ")
	fmt.Println(failure)
	fmt.Println(till.Call("Plugin.Share", 4, &each), each)
	// Output:
	// acme crashed (rpc=Plugin.Share): integer divide by zero
	// <nil> 25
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
