package examples

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

// demo runs in its own module, where it builds its plugin.
func demo(t *testing.T, args ...string) testkit.Result {
	return testkit.Run(t, filepath.Join(testkit.Root(), "examples"), nil, testkit.Build(t, testkit.Examples, "examples/demo", "demo"), args...)
}

func TestBundledFile(t *testing.T) {
	r := demo(t)
	without, with, _ := strings.Cut(r.Prose(), "=== With plugsafe ===")
	testkit.Contains(t, without, "error reading from server: EOF", "contains invalid UTF-8")
	testkit.Contains(t, with, "task.image ok: ████████ 100%", "task.network ok", "task.dns ok", "task.worker skipped",
		"task.queue FAILED at main.hcl:11: demo-plugin crashed", "nil pointer dereference at main.describeQueue",
		"(source=main.hcl:19, vertex=task.login)", "value is marked, so must be unmarked first at main.text",
		"(source=main.hcl:24, vertex=task.replicas)", "ElementIterator on unknown value at main.elements",
		"The process ended with exit status 2.")
	testkit.Lacks(t, with, "hunter2", "EOF", "visit.go")
}

func TestOtherFiles(t *testing.T) {
	for config, want := range map[string]string{
		`task "a" { run = "create a" }`:    "task.a ok: created a",
		`task "a" { run = sensitive("") }`: "The host died (exit status 2): panic: value is marked",
		`task "a" { run = task.a }`:        "task.a depends on itself",
		`task "a" { run = task.b }`:        `no task named "b"`,
		`task "a" {`:                       "own.hcl:1",
		``:                                 "has no task block",
	} {
		dir := t.TempDir()
		testkit.Write(t, dir, "own.hcl", config)
		testkit.Contains(t, demo(t, filepath.Join(dir, "own.hcl")).Prose(), want)
	}
}
