//go:build !unix

package hostrun

import (
	"os"
	"os/exec"
	"os/signal"

	"github.com/plugsafe/plugsafe/internal/diag/death"
)

// The console gives Ctrl-C to the host itself, so we only have to outlive it.
func runWithSignals(cmd *exec.Cmd, saw func(os.Signal)) error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, os.Interrupt)
	defer signal.Stop(signals)
	err := cmd.Run()
	for len(signals) > 0 {
		saw(<-signals)
	}
	return err
}

func notifyOfRequests(chan<- os.Signal) {}

// Witness has nothing to do here.
func Witness() {}

// Mimic returns the exit code for how a command ended.
func Mimic(exit death.Exit) int { return exit.Code }
