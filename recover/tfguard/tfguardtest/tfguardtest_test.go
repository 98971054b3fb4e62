package tfguardtest

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

// A failing is a test whose failure is only recorded.
type failing struct {
	testing.TB
	said strings.Builder
}

func (f *failing) Errorf(format string, args ...any) { fmt.Fprintf(&f.said, format, args...) }

type provider struct{ tfprotov6.ProviderServer }

func (provider) GetProviderSchema(context.Context, *tfprotov6.GetProviderSchemaRequest) (*tfprotov6.GetProviderSchemaResponse, error) {
	return &tfprotov6.GetProviderSchemaResponse{}, nil
}

func (provider) ReadResource(context.Context, *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	panic("no such queue")
}

// This runs on the oldest gRPC and on the newest. test/acceptance has the real thing.
func TestTheHookReachesAServerThatOthersMake(t *testing.T) {
	t.Setenv("PLUGSAFE_DIR", "off")
	test := &failing{}
	t.Run("guarded", func(t *testing.T) {
		test.TB = t
		PreCheck(test)
		server := grpc.NewServer()
		defer server.Stop()
		plugin := tf6server.GRPCProviderPlugin{GRPCProvider: func() tfprotov6.ProviderServer { return provider{} }}
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil || plugin.GRPCServer(nil, server) != nil {
			t.Fatal("cannot serve", err)
		}
		go func() { _ = server.Serve(listener) }()
		conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if err := conn.Invoke(context.Background(), "/tfplugin6.Provider/ReadResource", &emptypb.Empty{}, &emptypb.Empty{}); err != nil {
			t.Error(err)
		}
	})
	testkit.Contains(t, test.said.String(), "no such queue", "provider.ReadResource")
}
