package netrpc

import (
	"fmt"
	"net"
	"strconv"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

// Only Windows listens on TCP, so no test with a real plugin comes here elsewhere.
func TestListenTCP(t *testing.T) {
	taken, err := listenTCP("", "")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	address := taken.Addr().(*net.TCPAddr)
	if !address.IP.IsLoopback() {
		t.Errorf("listens on %v", address)
	}

	port := strconv.Itoa(address.Port)
	for _, tc := range []struct{ lowest, highest, want string }{
		{port, port, "no port from " + port + " to " + port + " is free"},
		{"9", "8", "no range of ports"},
		{"low", "8", "no range of ports"},
	} {
		_, err := listenTCP(tc.lowest, tc.highest)
		testkit.Contains(t, fmt.Sprint(err), tc.want)
	}
}
