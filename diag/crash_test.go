package diag_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/testkit"
)

func sample() *diag.Crash {
	const provider = "example.com/acme/internal/provider"
	return &diag.Crash{
		ID: "3f9a1c2e77d04b1a9c55e0a1b2c3d4e5", Cause: diag.CausePanic, Kind: "nil-dereference", Fingerprint: "0123456789abcdef",
		Message: "runtime error: invalid memory address or nil pointer dereference", Culprit: provider + ".flatten",
		Frames: []diag.Frame{
			{Function: "strings.(*Builder).String", File: "/go/src/strings/builder.go", Line: 4},
			{Function: provider + ".flatten", File: "/src/internal/provider/queue.go", Line: 15},
			{Function: "example.com/sdk.Call", File: "/mod/sdk/call.go", Line: 9},
			{Function: provider + ".create", File: "/src/internal/provider/queue.go", Line: 42},
		},
		Scopes: []diag.Scope{{Key: "vertex", Value: "queue.jobs"}},
		Build:  diag.Build{Name: "acme", Version: "1.4.2", Module: "example.com/acme"},
		Advice: "A pointer was nil.", Report: "~/.cache/plugsafe/3f9a1c2e77d0.json",
	}
}

func ExampleCrash_Text() {
	fmt.Println(sample().Text())
	// Output:
	// acme crashed (vertex=queue.jobs)
	//
	// This is a bug in acme 1.4.2, not in your configuration.
	//
	//     invalid memory address or nil pointer dereference
	//     at provider.flatten (internal/provider/queue.go:15)
	//        provider.create (internal/provider/queue.go:42)
	//
	//   Report:        ~/.cache/plugsafe/3f9a1c2e77d0.json
	//   Crash ID:      3f9a1c2e77d04b1a9c55e0a1b2c3d4e5
	//
	// For the author: A pointer was nil.
}

func ExampleCrash_Error() {
	fmt.Println(sample().Error())
	// Output: acme crashed (vertex=queue.jobs): invalid memory address or nil pointer dereference, at provider.flatten (internal/provider/queue.go:15); report: ~/.cache/plugsafe/3f9a1c2e77d0.json
}

func TestMarkdownIsWholeAndKeepsTextAsText(t *testing.T) {
	c := sample()
	c.Message, c.Build.Name = "````\n# not a heading\x1b[31m", "<b>@team"
	c.Scopes[0].Value = "`a`\n- b"
	testkit.Contains(t, c.Markdown(), "`````\n````\n# not a heading\n`````", `### \<b\>@<!-- -->team 1.4.2 crashed`,
		"`` vertex=`a` - b ``", "strings.(*Builder).String(...)\n\t/go/src/strings/builder.go:4", "example.com/sdk.Call", c.ID, c.Fingerprint)
}

func TestIssueLink(t *testing.T) {
	c := sample()
	c.Message = strings.Repeat("█&# ", 1000)
	for base, want := range map[string]struct{ path, title string }{
		"https://github.com/a/b":                    {"/a/b/issues/new", "title"},
		"https://example.com/issues/":               {"/issues/new", "title"},
		"https://example.com/issues/new?labels=bug": {"/issues/new", "title"},
		"https://gitlab.com/a/b/-/issues":           {"/a/b/-/issues/new", "issue[title]"},
	} {
		c.Build.IssueURL = base
		link := c.IssueLink()
		u, err := url.Parse(link)
		if err != nil || len(link) > 1500 || u.Path != want.path || u.Query().Get(want.title) != "Crash: nil-dereference in provider.flatten" ||
			!strings.Contains(link, c.Fingerprint) || strings.Contains(base, "labels") != u.Query().Has("labels") {
			t.Errorf("%s gave %s", base, link)
		}
	}
	for _, c.Build.IssueURL = range []string{"", "javascript:alert(1)", "http://a b/\x1b"} {
		if link := c.IssueLink(); link != "" {
			t.Errorf("%q gave %s", c.Build.IssueURL, link)
		}
	}
}

func TestOnlyABugIsCalledOne(t *testing.T) {
	c := sample()
	c.Cause, c.Build.IssueURL = diag.CauseKilled, "https://example.com/issues"
	testkit.Lacks(t, c.Text(), "is a bug", "File a bug")
}
