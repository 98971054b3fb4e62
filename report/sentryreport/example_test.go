package sentryreport_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/getsentry/sentry-go"
	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/report"
	"github.com/plugsafe/plugsafe/report/sentryreport"
)

func ExampleNew() {
	// This server stands in for Sentry.
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println(r.Method, r.URL)
	}))
	defer server.Close()
	dsn := strings.Replace(server.URL, "://", "://key@", 1) + "/42"

	reporter, err := sentryreport.New(sentryreport.Options{
		DSN:           dsn,
		SendByDefault: true, // an in-house program; a public one leaves this to PLUGSAFE_SEND=1
		BeforeSend: func(event *sentry.Event, _ *diag.Crash) *sentry.Event {
			event.Environment = "staging"
			fmt.Println(event.Release, event.Exception[0].Type)
			return event
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	g := guard.New(guard.Options{
		Name: "acme", Version: "1.4.2", Logger: hclog.NewNullLogger(), Reporters: []report.Reporter{reporter},
	})

	var counts map[string]int
	_ = g.Do(context.Background(), func(context.Context) error {
		counts["jobs"]++
		return nil
	})

	// A Serve does this itself.
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	fmt.Println(g.Flush(ctx))
	// Output:
	// acme@1.4.2 nil-map
	// POST /api/42/envelope/
	// <nil>
}
