package sentry

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/report"
	"github.com/plugsafe/plugsafe/report/sentryreport"
)

func countJobs(context.Context) error {
	var counts map[string]int
	counts["jobs"]++ //nolint:staticcheck // the bug under test
	return nil
}

// Spotlight is Sentry's own viewer, and so a reader of events that we did not write.
func TestSpotlightTakesAndRendersAnEvent(t *testing.T) {
	tools := filepath.Join(testkit.Root(), ".tools", "spotlight")
	if _, err := os.Stat(filepath.Join(tools, "node_modules", "@spotlightjs")); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") != "" {
			stop = t.Fatalf
		}
		stop(`Spotlight is missing: run "scripts/install-tools.sh spotlight"`)
	}
	if !testkit.Isolated(t) {
		return
	}
	t.Setenv("PATH", filepath.Join(tools, "bin")+":"+os.Getenv("PATH")) // for its node
	spotlight := testkit.Server{URL: "http://127.0.0.1:8969"}
	spotlight.Start(t, "/health", nil, "node", "testdata/spotlight.mjs", tools)

	reporter, err := sentryreport.New(sentryreport.Options{DSN: "http://key@127.0.0.1:8969/1", SendByDefault: true})
	if err != nil {
		t.Fatal(err)
	}
	g := guard.New(guard.Options{Name: "acme", Version: "v1.4.2", Logger: hclog.NewNullLogger(), Reporters: []report.Reporter{reporter}})
	_ = g.Do(guard.With(t.Context(), slog.String("host_version", "1.15.5")), countJobs)
	if err := g.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "Spotlight has rendered the event", func() bool { return strings.Contains(spotlight.Log(), "sent by") })
	testkit.Contains(t, spotlight.Log(), "nil-map: assignment to entry in nil map", "countJobs", "spotlight_linux_test.go",
		"1.15.5", "sent by sentry.go.plugsafe")
}
