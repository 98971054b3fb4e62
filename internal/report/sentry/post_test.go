package sentry

import (
	"net/http"
	"testing"
	"time"
)

func TestRateLimit(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, tc := range []struct {
		status        int
		quotas, after string
		want          time.Duration
	}{
		{200, "", "", 0},
		{500, "", "30", 0},
		{200, "30:error:project", "", 30 * time.Second},
		{429, "1.5::key", "99", 1500 * time.Millisecond},
		{429, "10:error:key, 70:default;error:organization:reason:more, 20::key,", "", 70 * time.Second},
		{429, "60:transaction;errors:key", "99", 0},
		{429, "soon:error:key", "", time.Minute},
		{429, "1e99:error:key", "", maxLimit},
		{429, "", "", time.Minute},
		{429, "", "7", 7 * time.Second},
		{429, "", "-7", time.Minute},
		{429, "", "NaN", time.Minute},
		{429, "", "Fri, 02 Jan 2026 03:09:05 GMT", 5 * time.Minute},
		{429, "", "Fri, 02 Jan 2026 03:00:00 GMT", 0},
	} {
		header := http.Header{"X-Sentry-Rate-Limits": {tc.quotas}, "Retry-After": {tc.after}}
		if got := rateLimit(tc.status, header, now); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}

func TestEndpoint(t *testing.T) {
	ids := map[string]bool{}
	for dsn, want := range map[string]string{
		"https://a@localhost/1":              "https://localhost/api/1/envelope/",
		"https://b@localhost/1":              "https://localhost/api/1/envelope/",
		" http://a:s@localhost:9000/x/y/2\n": "http://localhost:9000/x/y/api/2/envelope/",
		"https://a@[::1]:8443/3?x=1":         "https://[::1]:8443/api/3/envelope/",
	} {
		target, err := ParseDSN(dsn)
		if err != nil || target.endpoint != want || ids[target.id] {
			t.Fatalf("%q: %#v, %v", dsn, target, err)
		}
		ids[target.id] = true
	}
}
