// Package bridge lets tfguardtest use tfguard's interceptors, without making
// them part of the API that users see.
package bridge

import (
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// Interceptors guards one provider that somebody else serves. schema asks it for
// its schema. Package tfguard sets this variable.
var Interceptors func(g *core.Guard, schema func() (proto.Message, error)) (grpc.UnaryServerInterceptor, grpc.StreamServerInterceptor)
