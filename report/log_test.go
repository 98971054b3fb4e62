package report_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/report"
)

func TestMain(m *testing.M) {
	os.Setenv("PLUGSAFE_DIR", "off")
	os.Unsetenv("PLUGSAFE_PANIC")
	os.Exit(m.Run())
}

// eachLogger runs a test on both reporters. log returns the lines that crashes add.
func eachLogger(t *testing.T, test func(t *testing.T, log func(...*diag.Crash) []map[string]any)) {
	var out bytes.Buffer
	for name, reporter := range map[string]report.Reporter{
		"slog":  report.Slog(slog.New(slog.NewJSONHandler(&out, nil))),
		"hclog": report.Hclog(hclog.New(&hclog.LoggerOptions{Output: &out, JSONFormat: true})),
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(crashes ...*diag.Crash) (lines []map[string]any) {
				out.Reset()
				for _, c := range crashes {
					if err := reporter.Report(context.Background(), c); err != nil {
						t.Fatal(err)
					}
				}
				for _, text := range strings.Split(strings.TrimSpace(out.String()), "\n") {
					var line map[string]any
					if err := json.Unmarshal([]byte(text), &line); err != nil {
						t.Fatalf("%v in %q", err, text)
					}
					lines = append(lines, line)
				}
				return lines
			})
		})
	}
}

func TestLogsMilestonesOnly(t *testing.T) {
	eachLogger(t, func(t *testing.T, log func(...*diag.Crash) []map[string]any) {
		var crashes []*diag.Crash
		for i := range 1500 {
			crashes = append(crashes, &diag.Crash{Cause: diag.CausePanic, Count: i + 1})
		}
		var counts []any
		for _, line := range log(crashes...) {
			counts = append(counts, line["count"])
		}
		if !slices.Equal(counts, []any{1.0, 10.0, 100.0, 1000.0}) {
			t.Errorf("logged counts %v", counts)
		}
	})
}

func TestUsersTextStaysText(t *testing.T) {
	eachLogger(t, func(t *testing.T, log func(...*diag.Crash) []map[string]any) {
		const message = "panic: one\nfatal error: \"two\""
		lines := log(&diag.Crash{
			ID: "id", Cause: diag.CausePanic, Message: message, Recovered: true, Count: 1, Err: errors.New("hunter2"),
			Scopes: []diag.Scope{{Key: "@message", Value: "a"}, {Key: "msg", Value: "b"}, {Key: "count", Value: "c"}},
		})
		line := lines[0]
		const fixed = "plugsafe recovered from a crash"
		if len(lines) != 1 || line["error"] != message || line["crash_id"] != "id" || line["count"] != 1.0 ||
			line["scope.msg"] != "b" || (line["msg"] != fixed && line["@message"] != fixed) {
			t.Errorf("lines %v", lines)
		}
		for key, value := range line {
			if value == "" || value == "hunter2" {
				t.Errorf("%s is %q", key, value)
			}
		}
	})
}

func TestNilLoggerIsTheDefaultOne(t *testing.T) {
	var viaSlog, viaHclog bytes.Buffer
	reporter := report.Slog(nil) // before the default is set, as in a main
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&viaSlog, nil)))
	defer hclog.SetDefault(hclog.SetDefault(hclog.New(&hclog.LoggerOptions{Output: &viaHclog})))

	crash := &diag.Crash{Cause: diag.CauseKilled}
	err := errors.Join(reporter.Report(context.Background(), crash), report.Hclog(nil).Report(context.Background(), crash))
	if err != nil || !strings.Contains(viaSlog.String(), "cause=killed") || !strings.Contains(viaHclog.String(), "cause=killed") {
		t.Errorf("error %v, slog %q, hclog %q", err, &viaSlog, &viaHclog)
	}
}
