package analysis_test

import (
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/plugsafe/plugsafe/analysis"
)

// The cases import small stand-ins for the SDKs. The command's tests check that
// the golden files compile and need no further fix, and write them with -update.
func TestFindingsAndFixes(t *testing.T) {
	analysistest.RunWithSuggestedFixes(t, analysistest.TestData(), analysis.Analyzer, "cases/...")
}
