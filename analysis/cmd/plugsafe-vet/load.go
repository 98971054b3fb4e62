package main

import (
	"errors"
	"fmt"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// A loader reads packages, even in a module that is due for "go mod tidy".
//
// That is its state after "go get", which can leave go.sum and the vendor folder
// behind go.mod. The user cannot tidy first: that would drop plugsafe, which
// nothing imports yet.
type loader struct {
	flags []string
	files *token.FileSet
	spare string // a folder with copies of go.mod and go.sum, which the go command may update
}

func newLoader(tags string) *loader {
	l := &loader{files: token.NewFileSet()}
	if tags != "" {
		l.flags = []string{"-tags=" + tags}
	}
	return l
}

func (l *loader) close() { os.RemoveAll(l.spare) }

func (l *loader) load(mode packages.LoadMode, patterns []string) ([]*packages.Package, error) {
	pkgs, err := l.try(mode, patterns)
	if err != nil && isUntidy(err) && l.spare == "" && l.useSpareGoMod() == nil {
		return l.try(mode, patterns)
	}
	return pkgs, err
}

// isUntidy goes by the go command's words, since it has no codes for errors.
func isUntidy(err error) bool {
	signs := []string{"inconsistent vendoring", "-mod=vendor", "missing go.sum entry", "updates to go.mod needed"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(err.Error(), sign) })
}

func (l *loader) useSpareGoMod() error {
	output, err := exec.Command("go", "env", "GOMOD", "GOWORK").Output()
	if err != nil {
		return err
	}
	goMod, goWork, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	if goWork != "" && goWork != "off" {
		return errors.New("a workspace takes no spare go.mod")
	}
	l.spare, err = os.MkdirTemp("", "plugsafe-vet")
	if err != nil {
		return err
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(filepath.Dir(goMod), name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.WriteFile(filepath.Join(l.spare, name), data, 0o600); err != nil {
			return err
		}
	}
	l.flags = append(l.flags, "-mod=mod", "-modfile="+filepath.Join(l.spare, "go.mod"))
	return nil
}

// try reads the packages, or says why they do not compile.
func (l *loader) try(mode packages.LoadMode, patterns []string) ([]*packages.Package, error) {
	mode |= packages.NeedName | packages.NeedFiles
	pkgs, err := packages.Load(&packages.Config{Mode: mode, BuildFlags: l.flags, Fset: l.files}, patterns...)
	if err != nil {
		return nil, fmt.Errorf("cannot load the packages, so nothing was checked or changed:\n%s", goCommandsWords(err))
	}
	if len(pkgs) == 0 {
		return nil, errors.New("no Go package matches " + strings.Join(patterns, " "))
	}

	for _, pkg := range pkgs {
		if len(pkg.GoFiles) == 0 && len(pkg.Errors) > 0 {
			return nil, fmt.Errorf("cannot load the packages, so nothing was checked or changed:\n%s", pkg.Errors[0].Msg)
		}
	}
	return pkgs, notCompiling(pkgs)
}

// notCompiling returns the errors of packages and their dependencies, or nil.
func notCompiling(pkgs []*packages.Package) error {
	const maxPerPackage = 10 // as the compiler has it
	var problems []string
	for pkg := range packages.Postorder(pkgs) {
		for _, e := range pkg.Errors[:min(len(pkg.Errors), maxPerPackage)] {
			problem := strings.TrimSpace(e.Msg)
			if e.Pos != "" {
				problem = relative(e.Pos) + ": " + problem
			}
			problems = append(problems, problem)
			if e.Kind == packages.ListError {
				break // the go command's error has all of the compiler's
			}
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("the code does not compile, so nothing was checked or changed:\n%s", strings.Join(problems, "\n"))
}

// goCommandsWords strips the "err: exit status 1: stderr: " that go/packages adds.
func goCommandsWords(err error) string {
	if _, words, ok := strings.Cut(err.Error(), "stderr: "); ok {
		return strings.TrimSpace(words)
	}
	return err.Error()
}
