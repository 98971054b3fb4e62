package testkit

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const isolatedVariable = "TEST_ISOLATED"

// Isolated runs the calling test again in a network namespace that has only
// loopback, where a real server can reach nothing and its ports are free. It
// reports whether this is that run; if not, the test must return.
//
// Build programs before the call, while modules can still be downloaded.
func Isolated(t *testing.T) bool {
	t.Helper()
	if os.Getenv(isolatedVariable) != "" {
		if err := raiseLoopback(); err != nil {
			t.Fatal(err)
		}
		return true
	}
	if output, err := exec.Command("unshare", "-rn", "true").CombinedOutput(); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") != "" {
			stop = t.Fatalf
		}
		stop("a network of its own needs unshare and user namespaces: %v: %s", err, output)
	}
	r := Run(t, "", []string{isolatedVariable + "=1"}, "unshare", "-rn", os.Args[0], "-test.v", "-test.run", "^"+regexp.QuoteMeta(t.Name())+"$")
	t.Log(r.Output())
	if r.Code != 0 || !strings.Contains(r.Stdout, "--- PASS: "+t.Name()+" ") {
		t.Fail()
	}
	return false
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
