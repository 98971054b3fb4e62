// Package compat holds what every later version must keep: the API, the stored
// formats and the fingerprints.
package compat

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/testkit"
)

var add = flag.Bool("add", false, "add new names to api.txt; it never removes one")

// api.txt has a line for each thing that a user's program can depend on.
func TestAPIOnlyGrows(t *testing.T) {
	const path = "testdata/api.txt"
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	current := currentAPI(t)
	for _, line := range promised {
		if !slices.Contains(current, line) {
			t.Errorf("incompatible change; this is gone: %s", line)
		}
	}
	for _, line := range current {
		if !slices.Contains(promised, line) {
			if promised = append(promised, line); !*add {
				t.Errorf("new, and for ever; if it is needed, run this test with -add: %s", line)
			}
		}
	}
	if *add {
		slices.Sort(promised)
		testkit.Write(t, ".", path, strings.Join(promised, "\n")+"\n")
	}
}

func currentAPI(t *testing.T) (lines []string) {
	for _, pattern := range []string{"diag/*.go", "diag/*/*.go", "report/*.go", "report/*/*.go", "recover/*/*.go"} {
		paths, _ := filepath.Glob(filepath.Join(testkit.Root(), pattern))
		for _, path := range paths {
			pkg, _ := filepath.Rel(testkit.Root(), filepath.Dir(path))
			if strings.HasSuffix(path, "_test.go") || strings.Contains(pkg, "internal") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for _, feature := range features(file) {
				lines = append(lines, filepath.ToSlash(pkg)+": "+feature)
			}
		}
	}
	return lines
}

func features(file *ast.File) (lines []string) {
	ast.Inspect(file, func(node ast.Node) bool { // the names of parameters may change
		if f, ok := node.(*ast.FuncType); ok {
			unname(f.Params)
			unname(f.Results)
		}
		return true
	})
	for _, decl := range file.Decls {
		switch d := decl.(type) {
		case *ast.FuncDecl:
			name, owner := d.Name.Name, d.Name.Name
			if d.Recv != nil {
				receiver := types.ExprString(d.Recv.List[0].Type)
				name, owner = "("+receiver+") "+name, strings.TrimPrefix(receiver, "*")
			}
			if d.Name.IsExported() && ast.IsExported(owner) {
				lines = append(lines, "func "+name+typeParams(d.Type.TypeParams)+strings.TrimPrefix(types.ExprString(d.Type), "func"))
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				lines = append(lines, specFeatures(d.Tok, spec)...)
			}
		}
	}
	return lines
}

func specFeatures(kind token.Token, spec ast.Spec) (lines []string) {
	switch s := spec.(type) {
	case *ast.ValueSpec:
		for i, name := range s.Names {
			if line := fmt.Sprint(kind, " ", name.Name); name.IsExported() {
				if s.Type != nil {
					line += " " + types.ExprString(s.Type)
				}
				if kind == token.CONST && i < len(s.Values) {
					line += " = " + types.ExprString(s.Values[i])
				}
				lines = append(lines, line)
			}
		}
	case *ast.TypeSpec:
		if !s.Name.IsExported() {
			return nil
		}
		head := "type " + s.Name.Name + typeParams(s.TypeParams)
		fields, ok := s.Type.(*ast.StructType)
		if !ok { // an interface is one line, since a new method breaks its implementations
			return []string{head + " " + types.ExprString(s.Type)}
		}
		lines = []string{head + " struct"}
		for _, f := range fields.Fields.List {
			typ := types.ExprString(f.Type)
			if len(f.Names) == 0 && ast.IsExported(typ[strings.LastIndexAny(typ, ".*")+1:]) {
				lines = append(lines, head+" embeds "+typ)
			}
			if f.Tag != nil {
				typ += " " + f.Tag.Value
			}
			for _, name := range f.Names {
				if name.IsExported() {
					lines = append(lines, head+" has "+name.Name+" "+typ)
				}
			}
		}
	}
	return lines
}

func unname(list *ast.FieldList) {
	if list == nil {
		return
	}
	var fields []*ast.Field
	for _, f := range list.List {
		for range max(1, len(f.Names)) {
			fields = append(fields, &ast.Field{Type: f.Type})
		}
	}
	list.List = fields
}

func typeParams(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	return "[" + strings.TrimSuffix(strings.TrimPrefix(types.ExprString(&ast.FuncType{Params: list}), "func("), ")") + "]"
}
