// Package layout holds the root module to the order that docs/architecture.md gives.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

// A package may import those in its own layer, and in the layers above it here.
// A package's own internal/ folder is in its layer.
var layers = [][]string{
	{"internal/lazy", "internal/traceline"},
	{"internal/diag/printable", "internal/diag/markdown", "internal/diag/notes", "internal/diag/phrase"},
	{"internal/diag/symbol", "internal/diag/triage"},
	{"diag"},
	{"internal/diag/fields", "internal/diag/scrub", "internal/diag/known"},
	{"internal/diag/hosts"},
	{"internal/diag/proc"},
	{"internal/diag/gotrace"},
	{"internal/diag/waits"},
	{"internal/diag/death", "internal/diag/hang"},
	{"internal/diag/inquiry", "internal/diag/inquiry/asker"},
	{"internal/diag/logtext", "internal/diag/logs"},
	{"diag/explain"},
	{"report", "internal/report/publish", "internal/report/store", "internal/report/sentry", "report/sentryreport"},
	{"internal/tfproto"},
	{"recover/internal/core", "recover/internal/repair", "recover/internal/requests"},
	{"recover/internal/sidecar", "recover/internal/sidecar/procfs"},
	{"recover/guard"},
	{"recover/grpcguard", "recover/pluginguard", "recover/tfguard", "recover/tflintguard", "recover/packerguard", "recover/monitor"},
	{"recover/guardtest", "recover/tfguard/tfguardtest"},
	{"cmd/plugsafe"},
	{
		"internal/testkit", "internal/testkit/fault", "internal/testkit/fakesentry",
		"recover/internal/testplugin", "recover/internal/testplugin/cmd", "recover/internal/stress",
	},
}

// onlyFor names the importers of a package that no other program should link.
var onlyFor = map[string][]string{
	// The reader of pasted logs is large, and a live crash has no need of it.
	"internal/diag/logtext": {"internal/diag/logs", "diag/explain", "cmd/plugsafe"},
	"internal/diag/logs":    {"diag/explain", "cmd/plugsafe"},
	"diag/explain":          {"cmd/plugsafe"},
	// The sidecar takes a process over in its init, which only the monitor's users ask for.
	"recover/internal/sidecar": {"recover/monitor"},
}

func TestImportsPointUp(t *testing.T) {
	for pkg, imports := range rootImports(t) {
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer: add it to this test and to docs/architecture.md", pkg)
			continue
		}
		for _, imported := range imports {
			if layerOf(imported) > layerOf(pkg) {
				t.Errorf("%s imports %s, which comes after it", pkg, imported)
			}
			allowed, restricted := onlyFor[imported]
			if restricted && !slices.Contains(allowed, owner(pkg)) {
				t.Errorf("%s imports %s, which is only for %s", pkg, imported, strings.Join(allowed, " and "))
			}
		}
	}
}

// Go would raise these in every user's build, or refuse to install the command.
func TestTheRootRequiresNoHostSDK(t *testing.T) {
	goMod, err := os.ReadFile(filepath.Join(testkit.Root(), "go.mod"))
	if err != nil {
		t.Fatal(err)
	}
	testkit.Lacks(t, string(goMod), "\nreplace", "terraform-plugin-framework", "terraform-plugin-sdk", "terraform-plugin-mux",
		"terraform-plugin-testing", "hashicorp/packer", "hashicorp/vault", "hashicorp/nomad")
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool {
		return slices.Contains(layer, pkg) || slices.Contains(layer, owner(pkg))
	})
}

// owner returns the package whose internal/ folder holds pkg, or else pkg.
func owner(pkg string) string {
	above, _, _ := strings.Cut(pkg, "/internal/")
	return above
}

// rootImports returns each package of the root module, and those of them that it
// imports. It reads the files itself, to cover every platform. Tests are free.
func rootImports(t *testing.T) map[string][]string {
	root, imports := os.DirFS(testkit.Root()), map[string][]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && outsideModule(root, name):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(testkit.Root(), name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		found := imports[path.Dir(name)]
		for _, spec := range file.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/plugsafe/plugsafe/")
			if ours && !slices.Contains(found, imported) {
				found = append(found, imported)
			}
		}
		imports[path.Dir(name)] = found
		return nil
	})
	if err != nil || !slices.Contains(imports["recover/guard"], "recover/internal/core") {
		t.Fatalf("the walk missed an import that must be there: %v", err)
	}
	return imports
}

func outsideModule(root fs.FS, dir string) bool {
	_, noGoMod := fs.Stat(root, path.Join(dir, "go.mod"))
	return noGoMod == nil || path.Base(dir) == "testdata" || strings.HasPrefix(path.Base(dir), ".")
}
