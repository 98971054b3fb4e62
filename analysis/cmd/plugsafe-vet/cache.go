package main

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/packages"

	"github.com/plugsafe/plugsafe/analysis"
)

// An entry is where a package's findings are kept between runs, as go vet keeps
// its own. Each folder of source has one file, which a later run overwrites.
//
// The cache only saves time, so any failure of it is a miss. The zero entry
// always misses.
type entry struct {
	path string
	key  string // of all that the findings depend on
}

type stored struct {
	Key      string
	Findings []finding
}

// entriesFor returns the entries of packages that were listed with their dependencies.
func entriesFor(pkgs []*packages.Package) map[*packages.Package]entry {
	dir, err := os.UserCacheDir()
	if err != nil {
		return nil
	}
	program, err := os.Executable()
	if err != nil {
		return nil
	}
	settings := stamp(program)
	analysis.Analyzer.Flags.VisitAll(func(f *flag.Flag) { settings += fmt.Sprintln(f.Name, f.Value) })

	versions := versionsOf(pkgs)
	entries := map[*packages.Package]entry{}
	for _, pkg := range pkgs {
		key := sha256.New()
		fmt.Fprintln(key, settings, versions[pkg])
		// A fix goes by offsets, so the source that it is for must be the very same.
		// A file's time is too coarse to show that.
		for _, name := range pkg.GoFiles {
			source, err := os.ReadFile(name)
			fmt.Fprintln(key, sha256.Sum256(source), err)
		}
		entries[pkg] = entry{
			path: filepath.Join(dir, "plugsafe-vet", fmt.Sprintf("%x.json", sha256.Sum256([]byte(pkg.Dir)))),
			key:  fmt.Sprintf("%x", key.Sum(nil)),
		}
	}
	return entries
}

// versionsOf returns a text for each package and dependency, which changes when
// one of its files does, or one of a package that it imports.
func versionsOf(pkgs []*packages.Package) map[*packages.Package]string {
	versions := map[*packages.Package]string{}
	for pkg := range packages.Postorder(pkgs) {
		hash := sha256.New()
		fmt.Fprintln(hash, pkg.ID)
		for _, path := range slices.Sorted(maps.Keys(pkg.Imports)) {
			fmt.Fprintln(hash, versions[pkg.Imports[path]])
		}
		for _, name := range pkg.GoFiles {
			fmt.Fprintln(hash, stamp(name))
		}
		if pkg.Module != nil {
			fmt.Fprintln(hash, pkg.Module.GoVersion)
		}
		versions[pkg] = fmt.Sprintf("%x", hash.Sum(nil))
	}
	return versions
}

// stamp returns a text that changes when a file does.
func stamp(name string) string {
	info, err := os.Stat(name)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintln(name, info.Size(), info.ModTime().UnixNano())
}

func (e entry) read() (findings []finding, ok bool) {
	var s stored
	data, err := os.ReadFile(e.path)
	if err != nil || json.Unmarshal(data, &s) != nil || s.Key != e.key {
		return nil, false
	}
	return s.Findings, true
}

func (e entry) write(findings []finding) {
	data, err := json.Marshal(stored{e.key, findings})
	if err == nil && os.MkdirAll(filepath.Dir(e.path), 0o700) == nil {
		_ = os.WriteFile(e.path, data, 0o600)
	}
}
