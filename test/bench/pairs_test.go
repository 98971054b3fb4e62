package bench_test

import (
	"math"
	"slices"
	"testing"
	"time"
)

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// medianInterval returns the bounds within which the true median lies, with 95%
// confidence. It goes by ranks, so it assumes nothing of the noise.
func medianInterval(values []float64) (low, high float64) {
	slices.Sort(values)
	n := float64(len(values))
	rank := max(0, int(n/2-0.98*math.Sqrt(n))-1)
	return values[rank], values[len(values)-1-rank]
}

// pairs times two things in alternating order, so that the machine's noise falls
// on both. It reports their medians in milliseconds, and the median ratio of the
// second to the first with its interval.
func pairs(b *testing.B, names [2]string, run func(side int) time.Duration) {
	var millis [2][]float64
	var ratios []float64
	for pair := 0; b.Loop(); pair++ {
		for _, side := range []int{pair % 2, 1 - pair%2} {
			millis[side] = append(millis[side], run(side).Seconds()*1000)
		}
		ratios = append(ratios, millis[1][pair]/millis[0][pair])
	}
	low, high := medianInterval(ratios)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(millis[0]), names[0]+"-ms")
	b.ReportMetric(median(millis[1]), names[1]+"-ms")
	b.ReportMetric(median(ratios), names[1]+"/"+names[0])
	b.ReportMetric(low, "ratio-low")
	b.ReportMetric(high, "ratio-high")
}

// timed returns how long some calls take, one after another.
func timed(calls int, call func()) time.Duration {
	start := time.Now()
	for range calls {
		call()
	}
	return time.Since(start)
}
