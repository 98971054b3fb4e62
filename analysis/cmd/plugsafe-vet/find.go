package main

import (
	"cmp"
	"fmt"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"

	goanalysis "golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/plugsafe/plugsafe/analysis"
)

// A finding has the fields that go vet -json prints.
type finding struct {
	Category string       `json:"category"`
	Posn     string       `json:"posn"`
	End      string       `json:"end"`
	Message  string       `json:"message"`
	Fixes    []suggestion `json:"suggested_fixes,omitempty"`
}

type suggestion struct {
	Message string `json:"message"`
	Edits   []edit `json:"edits"`
}

// An edit replaces the bytes of a file from Start up to End.
type edit struct {
	Filename string `json:"filename"`
	Start    int    `json:"start"`
	End      int    `json:"end"`
	New      string `json:"new"`
}

type results struct {
	byPackage map[string][]finding
	vendored  bool // some module has a vendor folder
}

func (r results) all() (findings []finding) {
	for _, pkg := range slices.Sorted(maps.Keys(r.byPackage)) {
		findings = append(findings, r.byPackage[pkg]...)
	}
	return findings
}

// find checks the packages, if every one of them compiles. It reads the source
// only of those that have changed since they were last checked.
func find(patterns []string, tags string) (results, error) {
	l := newLoader(tags)
	defer l.close()
	pkgs, err := l.load(packages.NeedImports|packages.NeedDeps|packages.NeedModule|packages.NeedTypesSizes, patterns)
	if err != nil {
		return results{}, err
	}

	found := results{byPackage: map[string][]finding{}}
	entries := entriesFor(pkgs)
	var changed []*packages.Package
	for _, pkg := range pkgs {
		found.vendored = found.vendored || isVendored(pkg.Module)
		if findings, ok := entries[pkg].read(); ok {
			found.byPackage[pkg.ID] = findings
		} else {
			changed = append(changed, pkg)
		}
	}

	if err := l.typeCheck(changed); err != nil {
		return results{}, err
	}
	graph, err := checker.Analyze([]*goanalysis.Analyzer{analysis.Analyzer}, changed, nil)
	if err != nil {
		return results{}, err
	}
	for _, action := range graph.Roots {
		id := action.Package.ID
		if action.Err != nil {
			return results{}, fmt.Errorf("%s: %w", id, action.Err)
		}
		found.byPackage[id] = findingsOf(action)
		entries[action.Package].write(found.byPackage[id])
	}
	return found, nil
}

func isVendored(module *packages.Module) bool {
	if module == nil {
		return false
	}
	_, err := os.Stat(filepath.Join(module.Dir, "vendor", "modules.txt"))
	return err == nil
}

func findingsOf(action *checker.Action) (findings []finding) {
	fset := action.Package.Fset
	inSource := func(pos token.Pos) token.Position { return fset.PositionFor(pos, false) }
	slices.SortStableFunc(action.Diagnostics, func(a, b goanalysis.Diagnostic) int {
		return cmp.Or(cmp.Compare(inSource(a.Pos).Filename, inSource(b.Pos).Filename), cmp.Compare(a.Pos, b.Pos))
	})
	for _, d := range action.Diagnostics {
		f := finding{Category: d.Category, Posn: fset.Position(d.Pos).String(), End: fset.Position(d.End).String(), Message: d.Message}
		for _, fix := range d.SuggestedFixes {
			s := suggestion{Message: fix.Message}
			for _, e := range fix.TextEdits {
				start := inSource(e.Pos)
				s.Edits = append(s.Edits, edit{start.Filename, start.Offset, inSource(e.End).Offset, string(e.NewText)})
			}
			f.Fixes = append(f.Fixes, s)
		}
		findings = append(findings, f)
	}
	return findings
}
