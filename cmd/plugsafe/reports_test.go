package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/report/store"
	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/guard"
)

func newFolder(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "reports")
	t.Setenv("PLUGSAFE_DIR", dir)
	t.Setenv("PLUGSAFE_DSN", "")
	t.Setenv("DO_NOT_TRACK", "")
	return dir
}

// crashOnce has a guard write a report.
func crashOnce(t *testing.T, version string) (crash *diag.Crash) {
	t.Helper()
	g := guard.New(guard.Options{Name: "acme", Version: version, Logger: hclog.NewNullLogger()})
	err := g.Do(context.Background(), func(context.Context) error { panic("no queue named payroll") })
	if !errors.As(err, &crash) || g.Flush(context.Background()) != nil {
		t.Fatal(err)
	}
	return crash
}

func TestListShowAndClean(t *testing.T) {
	dir := newFolder(t)
	expect(t, plugsafe("", "list"), exitOK, "No reports in ")
	expect(t, plugsafe("", "list", "--json"), exitOK, `"reports": []`)
	_ = crashOnce(t, "1.0.0")
	old, recent := crashOnce(t, "1.0.0"), crashOnce(t, "1.1.0")
	expect(t, plugsafe("", "list"), exitOK, old.ID[:12], "2      local   acme 1.0.0  panic in ", recent.ID[:12])

	for _, id := range []string{old.ID, old.ID[:8], strings.ToUpper(old.ID[:12]), store.Dir(dir).Path(old)} {
		expect(t, plugsafe("", "show", id), exitOK, "This is a bug in acme 1.0.0", "no queue named payroll", "2 times", old.Fingerprint, "testing.tRunner")
	}
	expect(t, plugsafe("", "show", "--markdown", old.ID), exitOK, "### acme 1.0.0 crashed")
	if r, err := store.Decode([]byte(plugsafe("", "show", old.ID, "--json").Stdout)); err != nil || r.Count != 2 {
		t.Errorf("show --json: %+v, %v", r, err)
	}
	expect(t, plugsafe("", "show", "ffffffff"), exitTrouble, "no report ffffffff")
	expect(t, plugsafe("", "show", "x"), exitTrouble, "not a report's id")

	// A copy of a report adds nothing to the count.
	copied := t.TempDir()
	testkit.Write(t, copied, "attached.txt", plugsafe("", "show", old.ID, "--json").Stdout)
	expect(t, plugsafe("", "group", dir, copied), exitFound, "acme 1.0.0, 1.1.0", "3 times in 3 files", "1 distinct failure")

	testkit.Write(t, dir, "0123456789ab.json", "{")
	testkit.Write(t, dir, "notes.txt", "mine")
	expect(t, plugsafe("", "list"), exitTrouble, "0123456789ab.json: damaged report", old.ID[:12])
	expect(t, plugsafe("", "clean", "0123"), exitOK, "Removed 1 report from")
	expect(t, plugsafe("", "clean", "ffffffff", old.ID), exitTrouble, "no report ffffffff")
	if _, err := store.Dir(dir).Update(old, func(r *store.Report) { r.LastSeen = time.Now().AddDate(0, 0, -31) }); err != nil {
		t.Fatal(err)
	}
	expect(t, plugsafe("", "clean", "--older-than", "30d"), exitOK, "Removed 1 report from")
	testkit.Lacks(t, plugsafe("", "list").Output(), old.ID[:12])
	expect(t, plugsafe("", "clean"), exitOK, "Removed 1 report from")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || entries[0].Name() != "notes.txt" {
		t.Errorf("left %v", entries)
	}

	t.Setenv("PLUGSAFE_DIR", "off")
	expect(t, plugsafe("", "list"), exitTrouble, "PLUGSAFE_DIR=off")
}

// newSentry returns the DSN of a server that answers with status, and what it got.
func newSentry(t *testing.T, status int) (dsn string, bodies func() []string) {
	var mu sync.Mutex
	var got []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		got = append(got, string(body))
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "//", "//key@", 1) + "/7", func() []string {
		mu.Lock()
		defer mu.Unlock()
		return got
	}
}

func TestSendPostsWhatTheDryRunPrints(t *testing.T) {
	newFolder(t)
	id := crashOnce(t, "1.0.0").ID
	dsn, bodies := newSentry(t, http.StatusOK)
	dry := plugsafe("", "send", "--dry-run", "--dsn", dsn, id)
	expect(t, dry, exitOK, id)
	testkit.Lacks(t, dry.Stdout, "payroll")
	expect(t, plugsafe("", "send", "--dry-run", "--include-text", id), exitOK, "payroll")

	t.Setenv("DO_NOT_TRACK", "1")
	expect(t, plugsafe("", "send", "--dsn", dsn, id), exitTrouble, "DO_NOT_TRACK")
	if len(bodies()) > 0 {
		t.Fatalf("sent %q", bodies())
	}
	t.Setenv("DO_NOT_TRACK", "")
	t.Setenv("PLUGSAFE_DSN", dsn)
	expect(t, plugsafe("", "send", "--all"), exitOK, "Sent "+id[:12])
	expect(t, plugsafe("", "send", id), exitOK, "has it already")
	if got := bodies(); len(got) != 1 || got[0] != dry.Stdout {
		t.Errorf("sent %q\nnot  %q", got, dry.Stdout)
	}
	expect(t, plugsafe("", "list"), exitOK, " sent ")
	expect(t, plugsafe("", "send", "--again", id), exitOK, "Sent ")
	if len(bodies()) != 2 {
		t.Errorf("--again made %d posts in all", len(bodies()))
	}
}

func TestARefusedSendIsAnError(t *testing.T) {
	newFolder(t)
	id := crashOnce(t, "1.0.0").ID
	dsn, _ := newSentry(t, http.StatusForbidden)
	expect(t, plugsafe("", "send", "--dsn", dsn, id), exitTrouble, id[:12], "403")
	expect(t, plugsafe("", "list"), exitOK, "rejected (403)")
	r := plugsafe("", "send", "--dsn", "https://hunter2@", id)
	expect(t, r, exitTrouble, "DSN")
	testkit.Lacks(t, r.Output(), "hunter2")
}
