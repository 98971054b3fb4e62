//go:build linux

package pluginguard_test

import (
	"context"
	"net/rpc"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/internal/testplugin"
)

// awaitWaiting asks until the longest call in flight reads as wanted.
func (h *host) awaitWaiting(t *testing.T, want string) (call *diag.Crash) {
	t.Helper()
	testkit.Eventually(t, "a call waits on "+want, func() bool {
		calls := h.Waiting(ctx)
		if len(calls) > 0 {
			call = calls[0]
		}
		return call != nil && strings.Contains(call.Message, want)
	})
	return call
}

func TestWaitingNamesThePlaceAndDisturbsNothing(t *testing.T) {
	for _, flag := range []string{"-monitor=false", "-monitor", "-netrpc"} {
		t.Run(flag, func(t *testing.T) {
			h := newHost(config(t, flag))
			var call func(commands string) error
			method := testplugin.CallMethod
			if flag == "-netrpc" {
				client := testplugin.Dispense[*rpc.Client](t, h.Client, "netrpc")
				call, method = func(commands string) error { return client.Call("Plugin.Do", commands, new(string)) }, "Plugin.Do"
			} else {
				conn := h.conn(t)
				call = func(commands string) error {
					_, err := testplugin.Call(ctx, conn, commands)
					return err
				}
			}
			ended := make(chan error)
			go func() { ended <- call("lock; lock") }()
			waiting := h.awaitWaiting(t, "a mutex")
			testkit.Contains(t, waiting.Text(), "test-plugin ", "rpc="+method, "at main.do (", "main.go:", "in flight for ", "may only be slow")
			testkit.Lacks(t, waiting.Text(), "crash", "bug")

			if err := call("unlock"); err != nil {
				t.Fatal(err)
			}
			if err := <-ended; err != nil || waiting.Cause != diag.CauseHang || h.reports() > 0 {
				t.Errorf("the call ended with %v after %s, with %d reports", err, waiting.Cause, h.reports())
			}
			testkit.Eventually(t, "no call is left", func() bool { return len(h.Waiting(ctx)) == 0 })
		})
	}
}

func TestUnguardedPluginShowsThePlaceOnlyOnSIGQUIT(t *testing.T) {
	cfg, log := config(t, "-unguarded"), &testplugin.Log{}
	cfg.Stderr = log
	h := newHost(cfg)
	conn, ended := h.conn(t), make(chan error)
	go func() {
		_, err := testplugin.Call(ctx, conn, "stderr begun; stuck")
		ended <- err
	}()
	testkit.Contains(t, h.awaitWaiting(t, "not known").Text(), "test-plugin ", "rpc="+testplugin.CallMethod, "in flight for ", "SIGQUIT")

	testkit.Eventually(t, "the handler runs", func() bool { return strings.Contains(log.String(), "begun") })
	_, _ = testplugin.Call(ctx, conn, "sleep 200ms") // nothing shows when it has reached the mutex
	_ = cfg.Cmd.Process.Signal(syscall.SIGQUIT)
	testkit.Contains(t, crashOf(t, <-ended, diag.CauseHang).Text(), "waits on a mutex", "at fault.Inject")
}

func TestLateAnswerIsNotTakenForTheNext(t *testing.T) {
	cfg := config(t)
	h := newHost(cfg)
	conn := h.conn(t)
	go func() { _, _ = testplugin.Call(ctx, conn, "lock; lock") }()
	_ = h.awaitWaiting(t, "a mutex")

	_ = cfg.Cmd.Process.Signal(syscall.SIGSTOP)
	testkit.Eventually(t, "it does not answer", func() bool {
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		return len(h.Waiting(brief)[0].Frames) == 0
	})
	_ = cfg.Cmd.Process.Signal(syscall.SIGCONT)
	go func() { _, _ = testplugin.Call(ctx, conn, "sleep 1m") }()
	testkit.Eventually(t, "it shows both calls", func() bool { return len(h.Waiting(ctx)) == 2 })
	_, _ = testplugin.Call(ctx, conn, "unlock")
	_ = h.awaitWaiting(t, "a timer")
}

func TestAskingLeavesNothingBehind(t *testing.T) {
	cfg, temp := config(t), t.TempDir()
	t.Setenv("TMPDIR", temp)
	environment, _ := testplugin.Call(ctx, newHost(cfg).conn(t), "environ")
	testkit.Contains(t, environment, "PLUGIN_PROTOCOL_VERSIONS=")
	testkit.Lacks(t, environment, "PLUGSAFE_ASKER")
	if files, _ := os.ReadDir(temp); len(files) > 0 {
		t.Errorf("left %v", files)
	}
}
