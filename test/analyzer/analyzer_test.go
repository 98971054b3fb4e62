// Package analyzer holds plugsafe-vet's fixes to the real SDKs and the real
// plugsafe. The analyzer's own tests have only stand-ins for both.
package analyzer

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

func TestFixedCodeCompiles(t *testing.T) {
	vet := testkit.Build(t, "analysis", "analysis/cmd/plugsafe-vet", "plugsafe-vet")
	// Inside this module, for its libraries. The underscore hides it from ./... above.
	dir, err := os.MkdirTemp(".", "_cases")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	cases := os.DirFS(filepath.Join(testkit.Root(), "analysis", "testdata", "src", "cases"))
	if err := os.CopyFS(dir, cases); err != nil {
		t.Fatal(err)
	}
	run := func(program string, args ...string) string {
		r := testkit.Run(t, dir, nil, program, args...)
		if r.Code != 0 {
			t.Fatalf("%s %v:\n%s", program, args, r.Output())
		}
		return r.Output()
	}

	run(vet, "-fix", "./...")
	run("go", "build", "./...")
	testkit.Lacks(t, run(vet, "-fix", "./..."), "Fixed")

	// The same fixes as with the stand-ins show that those are true to the SDKs.
	goldens, _ := filepath.Glob(filepath.Join(dir, "*", "*.golden"))
	if len(goldens) == 0 {
		t.Fatal("no golden file")
	}
	for _, golden := range goldens {
		want, _ := os.ReadFile(golden)
		got, _ := os.ReadFile(golden[:len(golden)-len(".golden")])
		if string(got) != string(want) {
			t.Errorf("%s differs from what the real SDKs give:\n%s", golden, got)
		}
	}
}
