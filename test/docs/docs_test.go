// Package docs holds the manual to the code.
package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func pages() []string {
	top, _ := filepath.Glob(filepath.Join(testkit.Root(), "*.md"))
	docs, _ := filepath.Glob(filepath.Join(testkit.Root(), "docs", "*.md"))
	return append(top, docs...)
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func blocks(t *testing.T, page, language string) (texts []string) {
	for _, m := range fenced.FindAllStringSubmatch(read(t, page), -1) {
		if m[1] == language {
			texts = append(texts, m[2])
		}
	}
	return texts
}

// A block is a whole file, apart from the README's, which goes into fragment.go.txt.
func TestGoBlocksCompile(t *testing.T) {
	const readersModule, here = "example.com/terraform-provider-acme", "github.com/plugsafe/plugsafe/test/docs/"
	// Under the reader's module, so that its internal package can be imported.
	dir, err := os.MkdirTemp("testdata/acme", "blocks")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	args := []string{"vet"}
	for _, page := range pages() {
		for i, text := range blocks(t, page, "go") {
			pkg, file := filepath.Join(dir, fmt.Sprint(strings.TrimSuffix(filepath.Base(page), ".md"), i+1)), "block.go"
			if !strings.HasPrefix(text, "package ") {
				text = strings.Replace(read(t, "testdata/fragment.go.txt"), "FRAGMENT", text, 1)
			} else if strings.Contains(text, "_test\n") {
				file = "block_test.go"
			}
			testkit.Write(t, pkg, file, strings.ReplaceAll(text, readersModule, here+"testdata/acme"))
			testkit.Write(t, pkg, "known-issues.json", "{}")
			args = append(args, "./"+pkg)
		}
	}
	if r := testkit.Run(t, ".", nil, "go", args...); r.Code != 0 || len(args) < 10 {
		t.Errorf("%d blocks:\n%s", len(args)-1, r.Output())
	}
}

// "…" stands for lines that a page leaves out.
func TestTheCommandPrintsWhatThePagesShow(t *testing.T) {
	plugsafe, checked := testkit.Build(t, testkit.Oldest, "cmd/plugsafe", "plugsafe.exe"), 0
	for _, page := range pages() {
		for _, text := range blocks(t, page, "console") {
			command, shown, _ := strings.Cut(text, "\n")
			if args, ok := strings.CutPrefix(command, "$ plugsafe "); ok {
				checked++
				testkit.Contains(t, testkit.Run(t, testkit.Root(), nil, plugsafe, strings.Fields(args)...).Stdout, strings.Split(shown, "…\n")...)
			}
		}
	}
	if checked == 0 {
		t.Error("no page shows the command")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link, heading, dropped := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for _, page := range pages() {
		for _, m := range link.FindAllStringSubmatch(fenced.ReplaceAllString(read(t, page), ""), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(t, target), -1), func(h []string) bool {
				return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}) {
				t.Errorf("%s: %s has no heading #%s", page, target, m[2])
			}
		}
	}
}
