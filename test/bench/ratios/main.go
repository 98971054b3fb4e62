// Ratios copies the output of go test -bench, then prints each benchmark's
// medians beside plugsafe's.
package main

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

var result = regexp.MustCompile(`^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+([\d.]+) ns/op`)

func main() {
	var names []string
	runs, failed := map[string][]float64{}, false
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(lines.Text())
		failed = failed || strings.HasPrefix(lines.Text(), "FAIL")
		if m := result.FindStringSubmatch(lines.Text()); m != nil {
			if runs[m[1]] == nil {
				names = append(names, m[1])
			}
			ns, _ := strconv.ParseFloat(m[2], 64)
			runs[m[1]] = append(runs[m[1]], ns)
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nBenchmark\tMedian\tIts time / plugsafe's")
	for _, name := range names {
		ns := median(runs[name])
		shown := fmt.Sprintf("%.1fns", ns)
		if ns >= 1000 {
			shown = time.Duration(ns).Round(10).String()
		}
		group, _, _ := strings.Cut(name, "/")
		if ours := runs[group+"/plugsafe"]; ours != nil {
			shown += fmt.Sprintf("\t%.2f", ns/median(ours))
		}
		fmt.Fprintf(table, "%s\t%s\n", name, shown)
	}
	if table.Flush() != nil || failed || len(names) == 0 {
		os.Exit(1)
	}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
