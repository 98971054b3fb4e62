//go:build !unix

package hostrun

import (
	"os"
	"os/exec"

	"github.com/plugsafe/plugsafe/internal/diag/death"
)

func stopSignals() []os.Signal { return []os.Signal{os.Interrupt} }

// The console gives Ctrl-C to the host itself, and watchForStop has us outlive it.
func runWithSignals(cmd *exec.Cmd) error { return cmd.Run() }

func notifyOfRequests(chan<- os.Signal) {}

// Witness has nothing to do here.
func Witness() {}

// Mimic returns the exit code for how a command ended.
func Mimic(exit death.Exit) int { return exit.Code }
