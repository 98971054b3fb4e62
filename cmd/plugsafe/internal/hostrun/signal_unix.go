//go:build unix

package hostrun

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/plugsafe/plugsafe/internal/diag/death"
)

// Terraform stops gently at one interrupt, and abandons its work at a second. A
// terminal signals our whole process group, the host included, while "kill"
// signals us alone, and only the second may be passed on. Go does not say who
// sent a signal, so a witness in the same group says whether it got it too.
const witnessVariable = "PLUGSAFE_RUN_WITNESS"

func stopSignals() []os.Signal {
	all := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
	return slices.DeleteFunc(all, signal.Ignored) // under nohup, the host is to inherit that
}

func relayed() []os.Signal {
	others := []os.Signal{syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
	return append(stopSignals(), slices.DeleteFunc(others, signal.Ignored)...)
}

// notifyOfRequests relays the signal by which a user asks where calls wait. It is
// one that hosts have no use for, since theirs are passed on.
func notifyOfRequests(requests chan<- os.Signal) { signal.Notify(requests, syscall.SIGALRM) }

// runWithSignals runs cmd, and passes on each signal that only we were sent.
func runWithSignals(cmd *exec.Cmd) error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, relayed()...)
	defer signal.Stop(signals)
	sawToo, stop := startWitness()
	defer stop()
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			return err
		case s := <-signals:
			if !sawToo(s.(syscall.Signal)) {
				_ = cmd.Process.Signal(s)
			}
		}
	}
}

func startWitness() (sawToo func(syscall.Signal) bool, stop func()) {
	self, _ := os.Executable()
	witness := exec.Command(self)
	witness.Env = []string{witnessVariable + "=1"}
	questions, errIn := witness.StdinPipe()
	answers, errOut := witness.StdoutPipe()
	if errors.Join(errIn, errOut) != nil || witness.Start() != nil {
		return isTerminals, func() {}
	}
	_, _ = io.ReadFull(answers, make([]byte, 1)) // it is listening
	ask := func(s syscall.Signal) bool {
		message := []byte{byte(s)}
		_, _ = questions.Write(message) // if this fails, so does the read
		if _, err := io.ReadFull(answers, message); err != nil {
			return isTerminals(s)
		}
		return message[0] == 1
	}
	return ask, func() {
		_ = witness.Process.Kill()
		_ = witness.Wait()
	}
}

// isTerminals guesses, for want of a witness, whether a terminal sent a signal.
func isTerminals(s syscall.Signal) bool { return s == syscall.SIGINT || s == syscall.SIGQUIT }

// Witness does not return if this process was started as one. Call it first in main.
func Witness() {
	if os.Getenv(witnessVariable) == "" {
		return
	}
	seen := map[syscall.Signal]chan os.Signal{}
	for _, s := range relayed() {
		seen[s.(syscall.Signal)] = make(chan os.Signal, 16)
		signal.Notify(seen[s.(syscall.Signal)], s)
	}
	for message := []byte{0}; ; {
		if _, err := os.Stdout.Write(message); err != nil {
			os.Exit(0)
		}
		if _, err := io.ReadFull(os.Stdin, message); err != nil {
			os.Exit(0)
		}
		if arrives(seen[syscall.Signal(message[0])]) {
			message[0] = 1
		} else {
			message[0] = 0
		}
	}
}

// arrives waits a quarter of a second for a signal. It does so in short steps, so
// that a busy machine which holds this process up costs it one step, and not all.
func arrives(signals <-chan os.Signal) bool {
	for range 25 {
		select {
		case <-signals:
			return true
		case <-time.After(10 * time.Millisecond):
		}
	}
	return false
}

// Mimic returns the exit code for how a command ended. If a signal ended it,
// Mimic ends this process by the same one where it can: a shell's loop stops on
// that, and not on a code.
func Mimic(exit death.Exit) int {
	switch exit.Signal {
	case 0:
		return exit.Code
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL:
		signal.Reset(exit.Signal)
		_ = syscall.Kill(os.Getpid(), exit.Signal)
		time.Sleep(time.Second)
	}
	return 128 + int(exit.Signal)
}
