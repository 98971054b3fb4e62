// Package grpcguard makes a panic in a gRPC handler fail that one call.
//
//	server := grpc.NewServer(grpcguard.ServerOptions(g)...)
//
// The call ends with codes.Internal, a readable message, and the standard
// ErrorInfo and DebugInfo details. On the client, [FromError] gives the crash
// back. The details hold the stack, so think before you guard a server whose
// clients you do not trust.
//
// A handler that calls runtime.Goexit, or returns a crash as its error, is
// answered in the same way.
package grpcguard

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/internal/core"
	"github.com/plugsafe/plugsafe/recover/internal/repair"
)

// An Option changes what [ServerOptions] returns.
type Option func(*server)

// RepairUTF8 sends a message that has invalid UTF-8 in a string field with
// U+FFFD in its place, and logs one warning for each such field. It forces the
// protobuf codec, so leave it out on a server that speaks another encoding.
//
// runningText holds the full names of fields, such as "acme.v1.Chunk.output",
// that a stream's messages continue one from another. A character that is cut
// in two between such messages arrives whole in the second.
func RepairUTF8(runningText ...protoreflect.FullName) Option {
	return func(s *server) {
		s.repair = true
		s.runningText = append(s.runningText, runningText...)
	}
}

// ServerOptions returns options that guard every handler of a server. They
// chain with the server's own interceptors, and guard those that are chained
// after them. One set with grpc.UnaryInterceptor or grpc.StreamInterceptor
// always runs first: it sees a crash as an error, and is not guarded itself.
func ServerOptions(g *guard.Guard, opts ...Option) []grpc.ServerOption {
	s := newServer(g, opts...)
	options := []grpc.ServerOption{grpc.ChainUnaryInterceptor(s.unary), grpc.ChainStreamInterceptor(s.stream)}
	if s.repair {
		options = append(options, repair.ServerOption(s.guard))
	}
	return options
}

// UnaryServerInterceptor is the unary half of [ServerOptions], for a chain of
// your own.
func UnaryServerInterceptor(g *guard.Guard) grpc.UnaryServerInterceptor { return newServer(g).unary }

// StreamServerInterceptor is the stream half of [ServerOptions], for a chain of
// your own.
func StreamServerInterceptor(g *guard.Guard) grpc.StreamServerInterceptor { return newServer(g).stream }

type server struct {
	guard       *core.Guard
	repair      bool
	runningText []protoreflect.FullName
}

func newServer(g *guard.Guard, opts ...Option) *server {
	s := &server{guard: (*core.Guard)(g).OrDefault()}
	for _, opt := range opts {
		opt(s)
	}
	for _, name := range s.runningText {
		d, _ := protoregistry.GlobalFiles.FindDescriptorByName(name)
		f, isField := d.(protoreflect.FieldDescriptor)
		if !isField || f.Kind() != protoreflect.StringKind || f.IsList() {
			s.guard.Warn("plugsafe knows no singular string field by this name, so cannot join its text", "field", string(name))
		}
	}
	return s
}

func (s *server) unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (resp any, err error) {
	if core.IsPlumbing(info.FullMethod) {
		return handler(ctx, req)
	}
	_, err = s.guard.Run(ctx, core.Call{RPC: info.FullMethod}, func(ctx context.Context) (err error) {
		resp, err = handler(ctx, req)
		return err
	})
	return resp, toStatus(err)
}

func (s *server) stream(srv any, ss grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if core.IsPlumbing(info.FullMethod) {
		return handler(srv, ss)
	}
	wrapped := &stream{ServerStream: ss}
	if info.IsServerStream {
		wrapped.joiner.Fields = s.runningText
	}
	_, err := s.guard.Run(ss.Context(), core.Call{RPC: info.FullMethod}, func(ctx context.Context) error {
		wrapped.ctx = ctx
		return handler(srv, wrapped)
	})
	sendErr := wrapped.finish() // even after an error, the client is owed that text
	if err == nil {
		return sendErr
	}
	return toStatus(err)
}
