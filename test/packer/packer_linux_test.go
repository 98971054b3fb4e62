package packer

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

const token = "correct-horse-battery" // in the example's template

func TestUnderPacker(t *testing.T) {
	packer := testkit.Find(t, "packer")
	plugin := testkit.Build(t, "examples/packer", "examples/packer", "packer-plugin-acme")
	if !testkit.Isolated(t) {
		return
	}
	home := t.TempDir()
	env := []string{"HOME=" + home, "PACKER_CONFIG_DIR=" + home, "PACKER_PLUGIN_PATH=" + home, "PACKER_NO_COLOR=1"}
	if r := testkit.Run(t, home, env, packer, "plugins", "install", "--path", plugin, "example.com/acme/acme"); r.Code != 0 {
		t.Fatal(r.Output())
	}
	example, err := os.ReadFile(filepath.Join(testkit.Root(), "examples", "packer", "build.pkr.hcl"))
	if err != nil {
		t.Fatal(err)
	}

	for _, tc := range []struct {
		name, flags string
		without     string   // a line to take out of the template
		shown       []string // nothing means that the build succeeds
		left        []string // in the cloud
	}{
		{name: "healthy", left: []string{"image"}},
		{
			name: "step", flags: "-var=size=large",
			shown: []string{"errored after", "rpc=Builder.Run", "step=stepInstance", "no instance family", "token:[redacted]", "This is a bug in packer-plugin-acme 1.0.0"},
		},
		{name: "provisioner", flags: "-var=user=deploy", shown: []string{"rpc=Provisioner.Provision", "index out of range", "others.go"}},
		{name: "post-processor", flags: "-var=tag=test", shown: []string{"rpc=PostProcessor.PostProcess", "index out of range"}, left: []string{"image"}},
		{name: "data source", flags: "-var=base=debian", shown: []string{"rpc=Datasource.Execute", "index out of range"}},
		{name: "configuration", without: "size   = var.size", shown: []string{"rpc=Builder.Prepare", "value is null"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			template, cloud, reports := t.TempDir(), t.TempDir(), t.TempDir()
			testkit.Write(t, template, "build.pkr.hcl", strings.Replace(string(example), tc.without, "", 1))
			args := slices.Concat([]string{"build"}, strings.Fields(tc.flags), []string{template})
			r := testkit.Run(t, cloud, slices.Concat(env, []string{"PLUGSAFE_DIR=" + reports}), packer, args...)
			t.Log(r.Output())

			crashes := min(len(tc.shown), 1)
			stored, count := testkit.ReportText(t, reports)
			if r.Code != crashes || count != crashes {
				t.Errorf("exit code %d, and %d reports", r.Code, count)
			}
			testkit.Contains(t, r.Prose(), tc.shown...)
			testkit.Lacks(t, r.Output()+stored, token, "unexpected EOF", "PACKER CRASH")

			var left []string
			entries, _ := os.ReadDir(cloud)
			for _, entry := range entries {
				left = append(left, entry.Name())
			}
			if !slices.Equal(left, tc.left) {
				t.Errorf("left in the cloud: %q, want %q", left, tc.left)
			}
		})
	}
}
