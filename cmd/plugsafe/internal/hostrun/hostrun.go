// Package hostrun runs a host as if nothing stood in between, and reads its log
// for plugins that died.
package hostrun

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/diag/explain"
	"github.com/plugsafe/plugsafe/internal/diag/death"
	"github.com/plugsafe/plugsafe/internal/diag/hosts"
	"github.com/plugsafe/plugsafe/internal/diag/proc"
)

// An Outcome is how a command ended.
type Outcome struct {
	Exit death.Exit
	// Deaths are the failures that its log shows, without those that a guard has
	// already told the user of.
	Deaths []explain.Finding
	// Unread says why the log could not be had. The command runs all the same.
	Unread error
}

// Run runs a command on this process's own standard streams. An error means
// that it could not be started.
func Run(name string, args []string) (Outcome, error) {
	cmd := exec.Command(name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	log, logWriter := io.Pipe()
	finish, unread := tapLog(cmd, logWriter)
	read := make(chan []explain.Finding, 1)
	go func() {
		result, _ := explain.Read(log)
		_, _ = io.Copy(io.Discard, log) // the host must never wait for us
		read <- result.Findings
	}()

	memory := death.Memory{Before: proc.OwnMemory(), Whose: "the run's largest process"}
	err := runWithSignals(cmd)
	finish()
	_ = logWriter.Close()
	if cmd.ProcessState == nil {
		return Outcome{}, err
	}
	memory.After, memory.Peak = proc.OwnMemory(), proc.Peak(cmd.ProcessState)

	outcome := Outcome{Unread: unread, Exit: death.Exit{Known: true, Code: cmd.ProcessState.ExitCode()}}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok {
		outcome.Exit = death.ExitOf(status)
	}
	for _, f := range <-read {
		// A lost connection in a run that succeeded was part of a shutdown.
		if f.Recovered || f.Cause == diag.CauseCleanExit || (f.Cause == diag.CauseConnectionLost && cmd.ProcessState.Success()) {
			continue
		}
		retell(&f.Crash)
		if death.IsSIGKILL(&f.Crash) || f.Cause == diag.CauseOutOfMemory {
			memory.AddTo(&f.Crash)
		}
		outcome.Deaths = append(outcome.Deaths, f)
	}
	return outcome, nil
}

// tapLog arranges for cmd's log to be copied to log. It turns logging on only if
// the user has not, and then keeps that log from the user's screen and disk.
// finish is to be called once cmd has ended.
func tapLog(cmd *exec.Cmd, log io.Writer) (finish func(), err error) {
	if hosts.Named(filepath.Base(cmd.Args[0])).Name == hosts.TFLint {
		return tapTFLint(cmd, log), nil
	}
	// Any other command may be a wrapper round Terraform or OpenTofu.
	if !proc.Logs("TF_LOG", "TF_LOG_CORE", "TF_LOG_PROVIDER") {
		scratch, err := newScratch()
		if err != nil {
			return func() {}, err
		}
		// Not TF_LOG, which makes many providers log every HTTP request.
		cmd.Env = append(os.Environ(), "TF_LOG_CORE=error", "TF_LOG_PROVIDER=debug", "TF_LOG_PATH="+scratch.path)
		stop := follow(scratch.path, scratch.discard, log)
		return func() {
			stop()
			scratch.remove()
		}, nil
	}
	if path := os.Getenv("TF_LOG_PATH"); path != "" && !strings.HasPrefix(path, "/dev/") {
		return follow(path, func(int64) {}, log), nil
	}
	tapStderr(cmd, io.MultiWriter(log, os.Stderr))
	return func() {}, nil
}

func tapTFLint(cmd *exec.Cmd, log io.Writer) (finish func()) {
	has := func(prefix string) bool {
		return slices.ContainsFunc(cmd.Args[1:], func(arg string) bool { return strings.HasPrefix(arg, prefix) })
	}
	// With both flags, a worker's log would end up inside the JSON or XML.
	if proc.Logs("TFLINT_LOG") || (has("--recursive") && (has("--format") || has("-f"))) {
		tapStderr(cmd, io.MultiWriter(log, os.Stderr))
		return func() {}
	}
	// Traces are logged as errors, and a healthy run logs none.
	cmd.Env = append(os.Environ(), "TFLINT_LOG=error")
	screen := &logFilter{to: os.Stderr}
	tapStderr(cmd, io.MultiWriter(log, screen))
	return screen.flush
}

func tapStderr(cmd *exec.Cmd, w io.Writer) {
	cmd.Stderr, cmd.WaitDelay = w, time.Second // a daemon that it started may keep the pipe open
}
