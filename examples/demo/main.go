// The demo walks the tasks of an HCL file twice, in a real go-plugin host and
// plugin: without plugsafe, then with it.
//
//	go -C examples run ./demo [FILE.hcl]
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed main.hcl
var bundled []byte

func main() {
	pluginPath := flag.String("plugin", "", "be the host for this plugin, once")
	guarded := flag.Bool("guarded", false, "with -plugin: use plugsafe")
	flag.Parse()
	tasks, err := load(flag.Args())
	switch {
	case err != nil:
	case *pluginPath != "":
		err = runHost(tasks, *pluginPath, *guarded)
	default:
		err = compare(flag.Args())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func load(args []string) ([]*task, error) {
	switch len(args) {
	case 0:
		return parse("main.hcl", bundled)
	case 1:
		src, err := os.ReadFile(args[0])
		// "go -C" has left the folder that the user is in, but the shell's PWD has not.
		if errors.Is(err, os.ErrNotExist) && !filepath.IsAbs(args[0]) {
			src, err = os.ReadFile(filepath.Join(os.Getenv("PWD"), args[0]))
		}
		if err != nil {
			return nil, err
		}
		return parse(filepath.Base(args[0]), src)
	}
	return nil, errors.New("usage: demo [FILE.hcl]")
}

// compare runs the host in a process of its own, since the unguarded one may die.
func compare(args []string) error {
	dir, err := os.MkdirTemp("", "plugsafe-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	pluginPath := filepath.Join(dir, "demo-plugin.exe")
	if output, err := exec.Command("go", "build", "-o", pluginPath, "github.com/plugsafe/plugsafe/examples/demo/plugin").CombinedOutput(); err != nil {
		return fmt.Errorf("building the plugin: %w\n%s", err, output)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, guarded := range []bool{false, true} {
		fmt.Printf("=== %s plugsafe ===\n\n", map[bool]string{false: "Without", true: "With"}[guarded])
		var stderr strings.Builder
		host := exec.Command(self, append([]string{"-plugin", pluginPath, fmt.Sprint("-guarded=", guarded)}, args...)...)
		host.Stdout, host.Stderr = os.Stdout, &stderr
		if err := host.Run(); err != nil {
			lines := strings.SplitN(stderr.String(), "\n", 9)
			fmt.Printf("The host died (%v):\n    %s\n    …\n", err, strings.Join(lines[:min(len(lines), 8)], "\n    "))
		}
		fmt.Println()
	}
	return nil
}
