package testplugin

import (
	"bytes"
	"cmp"
	"os"
	"sync"
	"testing"

	"github.com/hashicorp/go-plugin"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

// Built returns the path of the plugin. It is built with the oldest libraries,
// unless TEST_MODULE names another module.
func Built(t testing.TB) string {
	return testkit.Build(t, cmp.Or(testkit.Module(os.Getenv("TEST_MODULE")), testkit.Oldest), Package, "test-plugin")
}

// Dispense returns a client's "grpc" plugin as a Conn, or its "netrpc" one as an
// *rpc.Client.
func Dispense[T any](t testing.TB, client interface {
	Client() (plugin.ClientProtocol, error)
	Kill()
}, name string) T {
	t.Helper()
	t.Cleanup(client.Kill)
	protocol, err := client.Client()
	if err != nil {
		t.Fatal(err)
	}
	raw, err := protocol.Dispense(name)
	if err != nil {
		t.Fatal(err)
	}
	return raw.(T)
}

// A Log is a buffer that one goroutine can write while another reads it.
type Log struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.String()
}
