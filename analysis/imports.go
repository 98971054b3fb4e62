package analysis

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/astutil"
	"golang.org/x/tools/imports"
)

// use returns the name by which new text refers to a package, and sees to its
// import. The package's own name must be the last element of its path.
func (x *fix) use(importPath string) string {
	for _, spec := range x.syntax.Imports {
		imported := x.info.PkgNameOf(spec)
		if imported != nil && imported.Imported().Path() == importPath && !x.hides(imported) {
			x.imports = append(x.imports, imported)
			return imported.Name()
		}
	}
	base := path.Base(importPath)
	if x.newImports[importPath] == "" {
		x.newImports[importPath] = numbered(base, x.isDeclared)
	}
	name := x.newImports[importPath]
	x.imports = append(x.imports, types.NewPkgName(token.NoPos, x.pass.Pkg, name, types.NewPackage(importPath, base)))
	return name
}

// hides reports whether an import has no name, or has one that the declaration
// around the finding also gives to something else.
func (x *fix) hides(imported *types.PkgName) bool {
	name := imported.Name()
	return name == "_" || name == "." || x.declares(topLevel(x.at).Node(), name)
}

// isDeclared reports whether a name is taken in the package, or anywhere in the file.
func (f *file) isDeclared(name string) bool {
	_, object := f.info.Scopes[f.syntax].LookupParent(name, token.NoPos)
	return object != nil || f.declares(f.syntax, name)
}

func (f *file) declares(root ast.Node, name string) bool {
	return contains(root, func(node ast.Node) bool {
		id, ok := node.(*ast.Ident)
		if !ok || id.Name != name {
			return false
		}
		// A type switch's variable is defined with no object. Fields and methods
		// have no scope, and hide nothing.
		object, defined := f.info.Defs[id]
		return defined && (object == nil || object.Parent() != nil)
	})
}

// importEdits returns the edit, if one is needed, that adds the imports which
// the file's fixes use, and drops those which they leave unused.
func (f *file) importEdits() ([]analysis.TextEdit, error) {
	var fixes []*fix
	for _, found := range f.findings {
		if found.fix != nil {
			fixes = append(fixes, found.fix)
		}
	}
	if len(fixes) == 0 {
		return nil, nil
	}

	// The edit is made on a copy of the file's head: its package clause and imports.
	pos, end := f.syntax.Package, f.endOfImports()
	fset := token.NewFileSet()
	source := f.between(pos, end)
	if len(f.syntax.Imports) == 0 {
		source += "\n\nimport ()" // or the new imports would go before a comment on the package clause
	}
	head, err := parser.ParseFile(fset, "", source, parser.ParseComments)
	if err != nil {
		return nil, fmt.Errorf("reading the imports: %w", err)
	}
	added := addImports(fset, head, fixes)
	dropped := f.dropImports(fset, head, fixes)
	if !added && !dropped {
		return nil, nil
	}
	var printed bytes.Buffer
	if err := format.Node(&printed, fset, head); err != nil {
		return nil, fmt.Errorf("printing the imports: %w", err)
	}
	grouped, err := imports.Process("head.go", printed.Bytes(), &imports.Options{FormatOnly: true, Comments: true, TabIndent: true, TabWidth: 8})
	if err != nil {
		return nil, fmt.Errorf("grouping the imports: %w", err)
	}
	return []analysis.TextEdit{{Pos: pos, End: end, NewText: bytes.TrimSpace(grouped)}}, nil
}

func (f *file) endOfImports() token.Pos {
	end := f.syntax.Name.End()
	for _, decl := range f.syntax.Decls {
		if general, ok := decl.(*ast.GenDecl); ok && general.Tok == token.IMPORT {
			end = general.End()
		}
	}
	return f.afterComments(end)
}

func addImports(fset *token.FileSet, head *ast.File, fixes []*fix) (changed bool) {
	for _, x := range fixes {
		for _, imported := range x.imports {
			if imported.Pos().IsValid() {
				continue // the file has it
			}
			name := imported.Name()
			if name == imported.Imported().Name() {
				name = ""
			}
			changed = astutil.AddNamedImport(fset, head, name, imported.Imported().Path()) || changed
		}
	}
	return changed
}

func (f *file) dropImports(fset *token.FileSet, head *ast.File, fixes []*fix) (changed bool) {
	for _, spec := range f.syntax.Imports {
		imported := f.info.PkgNameOf(spec)
		if imported == nil || imported.Name() == "_" || f.staysInUse(imported, fixes) {
			continue
		}
		name := ""
		if spec.Name != nil {
			name = spec.Name.Name
		}
		changed = astutil.DeleteNamedImport(fset, head, name, imported.Imported().Path()) || changed
	}
	return changed
}

// staysInUse reports whether anything refers to an import once fixes are applied.
func (f *file) staysInUse(imported *types.PkgName, fixes []*fix) bool {
	if slices.ContainsFunc(fixes, func(x *fix) bool { return slices.Contains(x.imports, imported) }) {
		return true
	}
	return contains(f.syntax, func(node ast.Node) bool {
		id, ok := node.(*ast.Ident)
		if !ok || f.info.Uses[id] == nil {
			return false
		}
		object := f.info.Uses[id]
		throughDot := imported.Name() == "." && object.Parent() == imported.Imported().Scope()
		if object != imported && !throughDot {
			return false
		}
		return !slices.ContainsFunc(fixes, func(x *fix) bool { return x.removes(id.Pos()) })
	})
}
