package main

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"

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

func entryFor(pkg *packages.Package) entry {
	dir, err := os.UserCacheDir()
	if err != nil || pkg.ExportFile == "" {
		return entry{}
	}
	program, err := os.Executable()
	if err != nil {
		return entry{}
	}
	info, err := os.Stat(program)
	if err != nil {
		return entry{}
	}

	// The export file's name is a hash that covers the package's dependencies.
	key := sha256.New()
	fmt.Fprintln(key, info.Size(), info.ModTime().UnixNano(), pkg.ExportFile)
	analysis.Analyzer.Flags.VisitAll(func(f *flag.Flag) { fmt.Fprintln(key, f.Name, f.Value) })
	for _, name := range pkg.GoFiles {
		source, err := os.ReadFile(name)
		if err != nil {
			return entry{}
		}
		fmt.Fprintln(key, name, sha256.Sum256(source))
	}
	return entry{
		path: filepath.Join(dir, "plugsafe-vet", fmt.Sprintf("%x.json", sha256.Sum256([]byte(pkg.Dir)))),
		key:  fmt.Sprintf("%x", key.Sum(nil)),
	}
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
