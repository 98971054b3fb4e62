package bench_test

import (
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/plugsafe/plugsafe/internal/testhost"
)

// BenchmarkTflint times whole runs of tflint with tflint-ruleset-terraform, all
// rules on. Each iteration is a pair of runs, in alternating order, so that the
// machine's noise falls on both sides. The metrics are medians.
func BenchmarkTflint(b *testing.B) {
	tflint := testhost.Find(b, "tflint")
	project := filepath.Join(testhost.Root(), "examples", "tflinttest", "testdata", "project")
	program := "tflint-ruleset-terraform"
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	var plugins [2]string
	for i, variant := range []string{"unguarded", "guarded"} {
		plugins[i] = filepath.Dir(testhost.Build(b, testhost.Newest, "examples/tflinttest/"+variant, program))
	}
	median := func(values []float64) float64 {
		slices.Sort(values)
		return values[len(values)/2]
	}

	for _, level := range []string{"off", "info"} { // info adds the summary
		b.Run("log="+level, func(b *testing.B) {
			var millis [2][]float64
			var ratios []float64
			for pair := 0; b.Loop(); pair++ {
				for _, side := range []int{pair % 2, 1 - pair%2} {
					start := time.Now()
					result := testhost.Run(b, project, []string{"TFLINT_PLUGIN_DIR=" + plugins[side], "TFLINT_LOG=" + level}, tflint)
					millis[side] = append(millis[side], time.Since(start).Seconds()*1000)
					if result.Code != 2 {
						b.Fatalf("want issues, got:\n%s", result.Output())
					}
				}
				ratios = append(ratios, millis[1][pair]/millis[0][pair])
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(millis[0]), "unguarded-ms")
			b.ReportMetric(median(millis[1]), "guarded-ms")
			b.ReportMetric(median(ratios), "guarded/unguarded")
		})
	}
}
