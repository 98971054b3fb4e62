// Package testplugin is a small gRPC service and plugin that fail on request.
package testplugin

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// The service's methods, and the field that its messages' text is in.
const (
	CallMethod   = "/test.Service/Call"
	StreamMethod = "/test.Service/Stream"
	TextField    = "google.protobuf.StringValue.value"
)

// A Service is the handlers of the two methods.
type Service struct {
	Call   func(ctx context.Context, text string) (string, error)
	Stream func(ctx context.Context, text string, send func(string) error) error
}

// Register adds the service to a server, as generated code would.
func (s Service) Register(server *grpc.Server) {
	call := func(ctx context.Context, req any) (any, error) {
		text, err := s.Call(ctx, req.(*wrapperspb.StringValue).GetValue())
		return wrapperspb.String(text), err
	}
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "test.Service",
		Methods: []grpc.MethodDesc{{MethodName: "Call", Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			req := new(wrapperspb.StringValue)
			if err := decode(req); err != nil {
				return nil, err
			}
			if intercept == nil {
				return call(ctx, req)
			}
			return intercept(ctx, req, &grpc.UnaryServerInfo{FullMethod: CallMethod}, call)
		}}},
		Streams: []grpc.StreamDesc{{StreamName: "Stream", ServerStreams: true, Handler: func(_ any, ss grpc.ServerStream) error {
			req := new(wrapperspb.StringValue)
			if err := ss.RecvMsg(req); err != nil {
				return err
			}
			return s.Stream(ss.Context(), req.GetValue(), func(text string) error { return ss.SendMsg(wrapperspb.String(text)) })
		}}},
	}, nil)
}

// Call calls the unary method.
func Call(ctx context.Context, conn grpc.ClientConnInterface, text string, opts ...grpc.CallOption) (string, error) {
	reply := new(wrapperspb.StringValue)
	err := conn.Invoke(ctx, CallMethod, wrapperspb.String(text), reply, opts...)
	return reply.GetValue(), err
}

// Stream calls the streaming method, and returns its messages joined by "|",
// and the error that ended it, which is io.EOF on success.
func Stream(ctx context.Context, conn grpc.ClientConnInterface, text string) (string, error) {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, StreamMethod)
	if err == nil {
		err = stream.SendMsg(wrapperspb.String(text))
	}
	var chunks []string
	for err == nil {
		chunk := new(wrapperspb.StringValue)
		err = stream.RecvMsg(chunk)
		if err == nil {
			chunks = append(chunks, chunk.GetValue())
		}
	}
	return strings.Join(chunks, "|"), err
}
