package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"sync"

	"golang.org/x/tools/go/packages"
)

// typeCheck gives listed packages their syntax and types, or says why they do not
// compile. go/packages would do it too, but only after it has had them compiled,
// which takes several times as long. Here only what they import is compiled.
func (l *loader) typeCheck(pkgs []*packages.Package) error {
	var all sync.WaitGroup
	for _, pkg := range pkgs {
		all.Go(func() { parseFiles(l.files, pkg) })
	}
	imported, err := l.importsOf(pkgs)
	all.Wait()
	if err != nil {
		return err
	}
	for _, pkg := range pkgs {
		if !callsC(pkg) {
			all.Go(func() { checkTypes(pkg, imported) })
		}
	}
	all.Wait()

	// Only cgo knows the types of C, so such a package goes the slow way.
	for _, pkg := range pkgs {
		if callsC(pkg) {
			loaded, err := l.load(packages.LoadSyntax|packages.NeedModule, []string{pkg.Dir})
			if err != nil {
				return err
			}
			*pkg = *loaded[0]
		}
	}
	return notCompiling(pkgs)
}

func callsC(pkg *packages.Package) bool {
	return slices.ContainsFunc(pkg.Syntax, func(file *ast.File) bool {
		return slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"C"` })
	})
}

// importsOf returns the types of what pkgs import, by package ID.
func (l *loader) importsOf(pkgs []*packages.Package) (map[string]*types.Package, error) {
	byID := map[string]*types.Package{}
	for _, pkg := range pkgs {
		for _, dependency := range pkg.Imports {
			byID[dependency.ID] = nil
		}
	}
	if len(byID) == 0 {
		return byID, nil
	}
	loaded, err := l.load(packages.NeedTypes|packages.NeedImports, slices.Sorted(maps.Keys(byID)))
	for _, pkg := range loaded {
		byID[pkg.ID] = pkg.Types
	}
	return byID, err
}

func parseFiles(files *token.FileSet, pkg *packages.Package) {
	pkg.Fset = files
	for _, name := range pkg.GoFiles {
		file, err := parser.ParseFile(files, name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			addError(pkg, err)
			continue
		}
		pkg.Syntax = append(pkg.Syntax, file)
	}
}

func checkTypes(pkg *packages.Package, imported map[string]*types.Package) {
	if len(pkg.Errors) > 0 {
		return // all that the unparsed file declares would be called undefined
	}
	config := types.Config{
		Importer: importer{pkg, imported},
		Sizes:    pkg.TypesSizes,
		Error:    func(err error) { addError(pkg, err) },
	}
	if pkg.Module != nil && pkg.Module.GoVersion != "" {
		config.GoVersion = "go" + pkg.Module.GoVersion
	}
	pkg.TypesInfo = &types.Info{
		Types:        map[ast.Expr]types.TypeAndValue{},
		Defs:         map[*ast.Ident]types.Object{},
		Uses:         map[*ast.Ident]types.Object{},
		Implicits:    map[ast.Node]types.Object{},
		Instances:    map[*ast.Ident]types.Instance{},
		Scopes:       map[ast.Node]*types.Scope{},
		Selections:   map[*ast.SelectorExpr]*types.Selection{},
		FileVersions: map[*ast.File]string{},
	}
	pkg.Types, _ = config.Check(pkg.PkgPath, pkg.Fset, pkg.Syntax, pkg.TypesInfo) // Error has had each error
}

func addError(pkg *packages.Package, err error) {
	pkg.Errors = append(pkg.Errors, packages.Error{Msg: relative(err.Error())})
}

// An importer resolves the import paths of one package.
type importer struct {
	of   *packages.Package
	byID map[string]*types.Package
}

func (i importer) Import(path string) (*types.Package, error) {
	dependency := i.of.Imports[path]
	if dependency == nil || i.byID[dependency.ID] == nil {
		return nil, fmt.Errorf("the go command did not list %s", path)
	}
	return i.byID[dependency.ID], nil
}
