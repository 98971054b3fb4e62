package monitor_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/internal/testplugin"
)

func TestSecretsDieWithThePlugin(t *testing.T) {
	r := start(t)
	r.call("secret PIN; log got hunter2-from-a-request")
	summary, reports := r.die("goroutine-print never-registered")
	testkit.Contains(t, summary, "logging in with [redacted]", "at fault.Inject")
	testkit.Lacks(t, summary+reports, "a b/c", "hunter2", "never-registered")
	testkit.Contains(t, r.stderr.String(), "never-registered") // the runtime's own output is never changed
}

func TestNoSpellingOfARequestsValueShows(t *testing.T) {
	r := start(t)
	r.call("log pin x7k2q; basic opensesame")
	summary, reports := r.die("exit")
	testkit.Contains(t, summary, "signed in as [redacted]")
	testkit.Lacks(t, summary+reports, "x7k2q", "YWRtaW46")
}

func TestOldRequestsAreNotForgotten(t *testing.T) {
	r := start(t)
	r.hold("log hunter2-in-flight")
	r.call("log hunter3-finished")
	for i := range 100 {
		r.call(fmt.Sprint("echo ", i, strings.Repeat(" filler", 4<<10)))
	}
	summary, reports := r.die("exit")
	testkit.Contains(t, summary, "Its last log lines:")
	testkit.Lacks(t, summary+reports, "hunter")
}

func TestLinesAreLeftOutWhenRequestsAreTooManyToCheck(t *testing.T) {
	r := start(t)
	for i := range 200 {
		r.call(fmt.Sprint("echo ", i, strings.Repeat("x", 60<<10)))
	}
	summary, reports := r.die("log hunter2; exit")
	testkit.Contains(t, summary, "Its log lines are left out")
	testkit.Lacks(t, summary+reports, "hunter2")
}

func TestProseStaysReadable(t *testing.T) {
	r := start(t)
	r.call("echo A description: creating a connection needs a password, and a policy for each region.")
	summary, reports := r.die("getenv PROSE; exit")
	testkit.Contains(t, summary, prose)
	testkit.Contains(t, reports, prose)
}

func TestLastWordsFollowAPanicThatKilledNothing(t *testing.T) {
	r := start(t)
	_, _ = testplugin.Call(ctx, r.conn, "stderr panic: handled; fatal")
	stderr, _ := r.end()
	_, lines, _ := strings.Cut(stderr, "Its last log lines:\n")
	lines, _, _ = strings.Cut(lines, "\n\n")
	testkit.Contains(t, lines, "no profile named staging")
}

func TestUserCanRefuseLogLines(t *testing.T) {
	r := newRun(t)
	r.cmd.Env = append(r.cmd.Env, "PLUGSAFE_LOG_LINES=off")
	r.connect()
	summary, reports := r.die("fatal")
	testkit.Lacks(t, summary+reports, "staging", "log lines")
}

func TestLogLinesZeroShowsAndKeepsNone(t *testing.T) {
	summary, reports := start(t, "-lines", "0").die("fatal")
	testkit.Contains(t, summary, "exit status 1")
	testkit.Lacks(t, summary+reports, "staging", "log lines")
}
