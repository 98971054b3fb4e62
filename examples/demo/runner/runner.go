// Package runner is the protocol between the demo's host and its plugin: one
// gRPC method that runs a command and streams its output. It is written by hand
// on a well-known message, so that the demo needs no protoc.
package runner

import (
	"context"
	"errors"
	"io"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// Handshake is shared by both sides.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "DEMO_PLUGIN", MagicCookieValue: "runner"}

// OutputField is the field that carries a command's output.
const OutputField = "google.protobuf.StringValue.value"

// A Func runs a command, and writes its output.
type Func func(ctx context.Context, command string, output func(string) error) error

// Plugin serves Run in the plugin, and gives the host a Func.
type Plugin struct {
	plugin.NetRPCUnsupportedPlugin
	Run Func
}

// GRPCServer implements plugin.GRPCPlugin.
func (p Plugin) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	s.RegisterService(&grpc.ServiceDesc{ServiceName: "demo.Runner", Streams: []grpc.StreamDesc{{
		StreamName: "Run", ServerStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) error {
			command := new(wrapperspb.StringValue)
			if err := stream.RecvMsg(command); err != nil {
				return err
			}
			return p.Run(stream.Context(), command.GetValue(), func(text string) error { return stream.SendMsg(wrapperspb.String(text)) })
		},
	}}}, nil)
	return nil
}

// GRPCClient implements plugin.GRPCPlugin.
func (Plugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return Func(func(ctx context.Context, command string, output func(string) error) error {
		stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/demo.Runner/Run")
		if err != nil {
			return err
		}
		_ = stream.SendMsg(wrapperspb.String(command)) // RecvMsg gives the reason for a failure
		for {
			chunk := new(wrapperspb.StringValue)
			if err := stream.RecvMsg(chunk); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if err := output(chunk.GetValue()); err != nil {
				return err
			}
		}
	}), nil
}
