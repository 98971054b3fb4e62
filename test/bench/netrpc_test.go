package bench_test

import (
	"net/rpc"
	"os/exec"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

type rawNetRPC struct{ plugin.Plugin }

func (rawNetRPC) Client(_ *plugin.MuxBroker, client *rpc.Client) (any, error) { return client, nil }

// BenchmarkNetRPC times an empty call to a plugin in another process.
func BenchmarkNetRPC(b *testing.B) {
	program := testkit.Build(b, testkit.Newest, "recover/internal/testplugin/cmd", "test-plugin")
	for _, side := range []struct{ name, flag string }{{"unguarded", "-unguarded=true"}, {"plugsafe", "-unguarded=false"}} {
		b.Run(side.name, func(b *testing.B) {
			client := plugin.NewClient(&plugin.ClientConfig{
				HandshakeConfig: plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "TEST_PLUGIN", MagicCookieValue: "yes"},
				Plugins:         plugin.PluginSet{"netrpc": rawNetRPC{}},
				Cmd:             exec.Command(program, "-netrpc", side.flag),
				Logger:          hclog.NewNullLogger(),
			})
			defer client.Kill()
			protocol, err := client.Client()
			if err != nil {
				b.Fatal(err)
			}
			conn, err := protocol.Dispense("netrpc")
			if err != nil {
				b.Fatal(err)
			}
			var reply string
			for b.Loop() {
				if err := conn.(*rpc.Client).Call("Plugin.Do", "echo", &reply); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
