// This program is a host, and its own guarded plugin.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plugsafe/plugsafe/recover/grpcguard"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/pluginguard"
)

type counter struct {
	plugin.NetRPCUnsupportedPlugin
	calls map[string]int
}

func (c counter) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	s.RegisterService(&grpc.ServiceDesc{ServiceName: "Counter", Streams: []grpc.StreamDesc{{
		StreamName: "Count",
		Handler:    func(any, grpc.ServerStream) error { c.calls["count"]++; return nil },
	}}}, nil)
	return nil
}

func (counter) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

func main() {
	handshake := plugin.HandshakeConfig{MagicCookieKey: "COUNTER", MagicCookieValue: "yes"}
	plugins, g := plugin.PluginSet{"counter": counter{}}, guard.New(guard.Options{})
	if os.Getenv("COUNTER") != "" {
		pluginguard.Serve(g, &plugin.ServeConfig{HandshakeConfig: handshake, Plugins: plugins, GRPCServer: plugin.DefaultGRPCServer})
		return
	}
	client := pluginguard.NewClient(g, &plugin.ClientConfig{
		HandshakeConfig: handshake, Plugins: plugins, Cmd: exec.Command(os.Args[0]),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC}, Logger: hclog.NewNullLogger(),
	})
	defer client.Kill()
	protocol, err := client.Client()
	if err != nil {
		log.Fatal(err)
	}
	conn, err := protocol.Dispense("counter")
	if err != nil {
		log.Fatal(err)
	}
	err = conn.(*grpc.ClientConn).Invoke(context.Background(), "/Counter/Count", &emptypb.Empty{}, &emptypb.Empty{})
	if crash, ok := grpcguard.FromError(err); ok && crash.Recovered {
		fmt.Println("recovered:", crash.Message)
	}
}
