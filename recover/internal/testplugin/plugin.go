package testplugin

import (
	"context"
	"net/rpc"
	"os/exec"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// Handshake is shared by the plugin and its hosts.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "TEST_PLUGIN", MagicCookieValue: "yes"}

// Package is the plugin's main package, for testkit.Build.
const Package = "recover/internal/testplugin/cmd"

// GRPC is the gRPC plugin. A host gets a Conn from it.
type GRPC struct {
	plugin.NetRPCUnsupportedPlugin
	NewService func(*plugin.GRPCBroker) Service
}

// A Conn is a host's end of the gRPC plugin.
type Conn struct {
	*grpc.ClientConn
	Broker *plugin.GRPCBroker
}

// GRPCServer implements plugin.GRPCPlugin.
func (p GRPC) GRPCServer(broker *plugin.GRPCBroker, s *grpc.Server) error {
	p.NewService(broker).Register(s)
	return nil
}

// GRPCClient implements plugin.GRPCPlugin.
func (GRPC) GRPCClient(_ context.Context, broker *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return Conn{conn, broker}, nil
}

// NetRPC is the net/rpc plugin. A host gets an *rpc.Client from it.
type NetRPC struct{ Receiver any }

// Server implements plugin.Plugin.
func (p NetRPC) Server(*plugin.MuxBroker) (any, error) { return p.Receiver, nil }

// Client implements plugin.Plugin.
func (NetRPC) Client(_ *plugin.MuxBroker, c *rpc.Client) (any, error) { return c, nil }

// Config returns a host's config for the built plugin, which gets env as its
// whole environment.
func Config(path string, env []string, args ...string) *plugin.ClientConfig {
	cmd := exec.Command(path, args...)
	cmd.Env = env
	return &plugin.ClientConfig{
		HandshakeConfig: Handshake, Cmd: cmd, SkipHostEnv: true,
		Logger:           &orderedStart{Logger: hclog.NewNullLogger()},
		Plugins:          plugin.PluginSet{"grpc": GRPC{}, "netrpc": NetRPC{}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC, plugin.ProtocolNetRPC},
	}
}
