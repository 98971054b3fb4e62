//go:build stress && linux

package stress

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

func TestAFullDisk(t *testing.T) {
	if out, err := exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "none", t.TempDir()).CombinedOutput(); err != nil {
		t.Skipf("a disk of its own needs unshare and user namespaces: %v: %s", err, out)
	}
	const script = `set -e; mount -t tmpfs -o size=256k none "$PLUGSAFE_DIR"
		STRESS_CRASHES=1 "$0" >/dev/null 2>&1; before=$(cat "$PLUGSAFE_DIR"/*.json)
		cat /dev/zero >"$PLUGSAFE_DIR/filler" || true
		"$0"
		[ "$before" = "$(cat "$PLUGSAFE_DIR"/*.json)" ] && echo "the older report is whole"
		rm "$PLUGSAFE_DIR/filler"; STRESS_CRASHES=20 "$0" 2>/dev/null`
	r := testkit.Run(t, "", crasher(10_000, 20, "PLUGSAFE_DIR="+t.TempDir()).Env, "unshare", "-rm", "sh", "-c", script, os.Args[0])
	t.Log(strings.TrimSpace(r.Stdout))
	testkit.Contains(t, r.Stdout, "answered 10000, named a report 0 times", "the older report is whole", "answered 20, named a report 20 times")
	testkit.Contains(t, r.Stderr, "plugsafe could not keep a report", "no space left on device")
}

func TestAStderrThatNobodyReads(t *testing.T) {
	for _, name := range []string{"full", "closed"} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Close()
		if name == "closed" {
			reader.Close()
		}
		// The first lines of 200 bugs are more than a pipe holds.
		dir := t.TempDir()
		cmd := crasher(100_000, 200, "PLUGSAFE_DIR="+dir, "STRESS_FLUSH=5")
		cmd.Stderr = writer
		out, err := cmd.Output()
		writer.Close()
		t.Logf("a %s pipe: %s", name, strings.TrimSpace(strings.TrimPrefix(string(out), "ready")))
		testkit.Contains(t, string(out), "answered 100000,")
		if _, n := testkit.ReportText(t, dir); err != nil || n != 200 {
			t.Errorf("%d reports, %v", n, err)
		}
	}
}
