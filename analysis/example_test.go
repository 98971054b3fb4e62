package analysis_test

import (
	"golang.org/x/tools/go/analysis/multichecker"
	"golang.org/x/tools/go/analysis/passes/lostcancel"

	"github.com/plugsafe/plugsafe/analysis"
)

// This is the main function of a checker that runs plugsafe's analyzer among others.
func Example() {
	multichecker.Main(analysis.Analyzer, lostcancel.Analyzer)
}
