package tfguardtest

// terraform-plugin-testing makes the gRPC server itself, and takes no options for
// it. Wrapping the provider is no way in either: a wrapper that builds on an old
// terraform-plugin-go would hide the optional interfaces of a new one. So this
// file, and no other, uses gRPC's private hook for the options of all servers.

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"sync"
	_ "unsafe" // for go:linkname

	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"
	"google.golang.org/protobuf/proto"

	"github.com/plugsafe/plugsafe/recover/internal/core"
	_ "github.com/plugsafe/plugsafe/recover/tfguard" // sets bridge.Interceptors
	"github.com/plugsafe/plugsafe/recover/tfguard/internal/bridge"
)

// If a later gRPC drops the hook, this stays nil, and each test says so.
//
//go:linkname addGlobalServerOptions google.golang.org/grpc/internal.AddGlobalServerOptions
var addGlobalServerOptions any

// hooked is set as the package starts, since the hook is not safe to call while
// tests are making servers.
var hooked bool

func init() {
	add, ok := addGlobalServerOptions.(func(...grpc.ServerOption))
	if ok {
		add(grpc.StatsHandler(tagger{}), grpc.ChainUnaryInterceptor(unary), grpc.ChainStreamInterceptor(stream))
		core.SetServed(tests.current)
	}
	hooked = ok
}

// A connection is one host's use of one provider. Its interceptors are nil unless
// it belongs to a guarded test.
type connection struct {
	once   sync.Once
	unary  grpc.UnaryServerInterceptor
	stream grpc.StreamServerInterceptor
}

type connectionKey struct{}

// tagger gives each connection a place for its guard, which goes when it closes.
type tagger struct{}

func (tagger) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, connectionKey{}, &connection{})
}
func (tagger) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (tagger) HandleConn(context.Context, stats.ConnStats)                     {}
func (tagger) HandleRPC(context.Context, stats.RPCStats)                       {}

// guarded returns the connection of a call, if it is to a guarded test's provider.
func guarded(ctx context.Context, service any, method string) (*connection, bool) {
	c, ok := ctx.Value(connectionKey{}).(*connection)
	if !ok || !strings.HasPrefix(method, "/tfplugin") {
		return nil, false
	}
	c.once.Do(func() {
		if g := tests.current(); g != nil {
			c.unary, c.stream = bridge.Interceptors(g, func() (proto.Message, error) { return schemaOf(service) })
		}
	})
	return c, c.unary != nil
}

func unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if c, ok := guarded(ctx, info.Server, info.FullMethod); ok {
		return c.unary(ctx, req, info, handler)
	}
	return handler(ctx, req)
}

func stream(service any, ss grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if c, ok := guarded(ss.Context(), service, info.FullMethod); ok {
		return c.stream(service, ss, info, handler)
	}
	return handler(service, ss)
}

// schemaOf calls a method whose types are internal to terraform-plugin-go.
func schemaOf(service any) (proto.Message, error) {
	method := reflect.ValueOf(service).MethodByName("GetProviderSchema")
	if !method.IsValid() { // protocol 5
		method = reflect.ValueOf(service).MethodByName("GetSchema")
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	results := method.Call([]reflect.Value{reflect.ValueOf(ctx), reflect.New(method.Type().In(1).Elem())})
	if !results[1].IsNil() {
		return nil, errors.New("the provider gave no schema")
	}
	return results[0].Interface().(proto.Message), nil
}
