package monitor

import (
	"context"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/death"
	"github.com/plugsafe/plugsafe/recover/internal/core"
	"github.com/plugsafe/plugsafe/recover/internal/sidecar"
)

// The listener is the monitor where there is no sidecar: a second copy of the
// program, to which the runtime writes a crash. It takes a pipe, since a file
// would put the crash's text on disk unscrubbed.
const roleListener = "listener"

const maxTrace = 256 << 10

func startListener() {
	self, err := os.Executable()
	if err != nil {
		return
	}
	read, write, err := os.Pipe()
	if err != nil {
		return
	}
	defer read.Close()
	defer write.Close() // the runtime keeps a copy
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdin, cmd.Env = read, append(os.Environ(), sidecar.RoleVariable+"="+roleListener)
	if cmd.Start() == nil {
		_ = debug.SetCrashOutput(write, debug.CrashOptions{})
		go func() { _ = cmd.Wait() }()
	}
}

func listen(g *core.Guard) {
	signal.Ignore(os.Interrupt) // as the plugin does
	trace, _ := io.ReadAll(io.LimitReader(os.Stdin, maxTrace))
	_, _ = io.Copy(io.Discard, os.Stdin) // a dying plugin must not block on the rest
	c := death.Facts{Stderr: trace, CrashOutput: true}.Crash()
	if c.Cause != diag.CauseConnectionLost {
		publish(g, c, nil)
	}
}

// publish reports a death. What the plugin knew to be secret cannot be known
// for certain any more, so its message stays only if it can hold no data.
func publish(g *core.Guard, c *diag.Crash, scrubbedLog []string) {
	c.Build = g.Build()
	g.Scrub(c, nil, c.Cause == diag.CauseHang) // the message of a hang is our own
	c.Log = scrubbedLog
	g.Publish(context.Background(), c)
}
