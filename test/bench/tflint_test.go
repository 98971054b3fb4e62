package bench_test

import (
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

// BenchmarkTflint times whole runs of tflint with tflint-ruleset-terraform, all
// rules on.
func BenchmarkTflint(b *testing.B) {
	tflint := testkit.Find(b, "tflint")
	project := filepath.Join(testkit.Root(), "test", "tflint", "testdata", "project")
	program := "tflint-ruleset-terraform"
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	var plugins [2]string
	for i, variant := range []string{"unguarded", "guarded"} {
		plugins[i] = filepath.Dir(testkit.Build(b, testkit.Newest, "test/tflint/"+variant, program))
	}
	for _, level := range []string{"off", "info"} { // info adds the summary
		b.Run("log="+level, func(b *testing.B) {
			pairs(b, [2]string{"unguarded", "guarded"}, func(side int) time.Duration {
				start := time.Now()
				result := testkit.Run(b, project, []string{"TFLINT_PLUGIN_DIR=" + plugins[side], "TFLINT_LOG=" + level}, tflint)
				if result.Code != 2 {
					b.Fatalf("want issues, got:\n%s", result.Output())
				}
				return time.Since(start)
			})
		})
	}
}
