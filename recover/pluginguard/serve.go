// Package pluginguard guards both ends of a hashicorp/go-plugin connection.
//
// In a plugin, [Serve] takes the place of go-plugin's: a panic fails one call,
// and the plugin lives on.
//
//	pluginguard.Serve(g, &plugin.ServeConfig{ /* as before */ })
//
// go-plugin's net/rpc mode has no place for an interceptor. There, start each
// method with the deferred form:
//
//	defer g.Recover(context.Background(), &err)
//
// In a host, [NewClient] takes the place of go-plugin's: a call to a plugin
// that has died says why, whether or not that plugin uses plugsafe.
package pluginguard

import (
	"slices"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/plugsafe/plugsafe/recover/grpcguard"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// Serve is go-plugin's Serve with every gRPC handler guarded and invalid UTF-8
// repaired. The config's own GRPCServer still makes the server. When the host
// ends the plugin, Serve flushes the guard for under a second, and returns.
func Serve(g *guard.Guard, config *plugin.ServeConfig, opts ...grpcguard.Option) {
	(*core.Guard)(g).Serve(func(g *core.Guard) {
		guarded := *config
		if config.GRPCServer != nil { // nil means net/rpc
			guarded.GRPCServer = GRPCServer((*guard.Guard)(g), config.GRPCServer, opts...)
		}
		plugin.Serve(&guarded)
	})
}

// GRPCServer guards a server factory as [Serve] does, for a broker's
// AcceptAndServe. A nil newServer means plugin.DefaultGRPCServer.
func GRPCServer(g *guard.Guard, newServer func([]grpc.ServerOption) *grpc.Server, opts ...grpcguard.Option) func([]grpc.ServerOption) *grpc.Server {
	if newServer == nil {
		newServer = plugin.DefaultGRPCServer
	}
	ours := grpcguard.ServerOptions(g, append([]grpcguard.Option{grpcguard.RepairUTF8()}, opts...)...)
	return func(given []grpc.ServerOption) *grpc.Server {
		// Ours come first, so they guard the factory's chain, and its codec wins.
		return newServer(slices.Concat(ours, given))
	}
}
