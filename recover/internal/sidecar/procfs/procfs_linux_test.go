package procfs

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

func TestStateOfAProcessFromLifeToReaping(t *testing.T) {
	if state := StateOf(os.Getpid()); state != (State{}) {
		t.Errorf("a living process: %+v", state)
	}
	cmd := exec.Command("sh", "-c", `printf 'a) Z (b' > /proc/$$/comm; exit 3`)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	pid := cmd.Process.Pid
	testkit.Eventually(t, "it has a status", func() bool { return StateOf(pid).HasStatus })
	if state := StateOf(pid); !state.Zombie || state.Status.ExitStatus() != 3 {
		t.Errorf("a zombie: %+v", state)
	}
	_ = cmd.Wait()
	if state := StateOf(pid); !state.Gone {
		t.Errorf("a reaped process: %+v", state)
	}
}

func TestGVisorsZeroIsNoStatus(t *testing.T) {
	// From runsc 20221219, for a process that exited with status 3.
	const stat = "2 (python3) Z 1 1 1 0 0 0 0 0 0 0 3 2 0 0 20 0 1 0 43 0 0 18446744073709551615 0 0 0 0 0 0 0 0 0 0 0 0 17 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n"
	if state := parseStat([]byte(stat)); state != (State{Ending: true, Zombie: true}) {
		t.Errorf("got %+v", state)
	}
}

func TestOwnFacts(t *testing.T) {
	if args := Args(); !slices.Equal(args, os.Args) {
		t.Errorf("got the arguments %q", args)
	}
	if peak := Peak(os.Getpid()); peak < 1<<20 {
		t.Errorf("got a peak of %d bytes", peak)
	}
}
