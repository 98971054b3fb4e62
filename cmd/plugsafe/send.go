package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/plugsafe/plugsafe/internal/report/sentry"
	"github.com/plugsafe/plugsafe/internal/report/store"
)

const sendTimeout = 30 * time.Second

type sending struct {
	*call
	dir     store.Dir
	target  *sentry.Target
	options sentry.Options
	dryRun  bool
}

func runSend(c *call) int {
	s := sending{call: c}
	// SENTRY_DSN is not read: in a CI job it belongs to another application.
	dsn := c.flags.String("dsn", "", "the Sentry project's `DSN` (default: $PLUGSAFE_DSN)")
	all := c.flags.Bool("all", false, "send every report")
	c.flags.BoolVar(&s.dryRun, "dry-run", false, "print exactly what would be sent, and send nothing")
	c.flags.BoolVar(&s.options.Again, "again", false, "send a report that this project already has")
	c.flags.BoolVar(&s.options.IncludeText, "include-text", false, "send the scrubbed message and scopes too")
	ids, code, ok := c.parse()
	*dsn = cmp.Or(*dsn, os.Getenv("PLUGSAFE_DSN"))
	switch {
	case !ok:
		return code
	case *all == (len(ids) > 0):
		return c.misuse("name the reports to send, or give --all")
	case *dsn == "" && !s.dryRun:
		return c.misuse("give the project's DSN with --dsn")
	}
	var err error
	if *dsn != "" {
		s.target, err = sentry.ParseDSN(*dsn)
		if err != nil {
			return c.fail(err)
		}
	}
	var ps problems
	var reports []stored
	s.dir, err = store.Open()
	if *all { // a report's own file needs no folder
		if err != nil {
			return c.fail(err)
		}
		reports = c.readFolder(s.dir, &ps)
		if len(reports) == 0 {
			c.note("no reports to send in " + shownName(string(s.dir)))
		}
	}
	for _, id := range ids {
		if r, err := findReport(id); err != nil {
			c.problem(&ps, err)
		} else {
			reports = append(reports, r)
		}
	}
	for _, r := range reports {
		if err := s.send(r.Report); err != nil {
			c.problem(&ps, fmt.Errorf("%s: %w", r.Crash.ID[:shortID], err))
		}
	}
	return exitCode(false, ps)
}

func (s *sending) send(r *store.Report) error {
	id := r.Crash.ID[:shortID]
	if s.sent(r) && !s.options.Again {
		s.note(fmt.Sprintf("%s: %s has it already; --again sends it once more", id, s.target))
		return nil
	}
	if s.dryRun {
		body, err := sentry.Envelope(r, s.target, s.options)
		if err == nil {
			_, _ = s.stdout.Write(body) // the screen keeps the error
		}
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), sendTimeout)
	defer cancel()
	if _, err := sentry.Send(ctx, s.dir, r, s.target, s.options); err != nil {
		return err
	}
	fmt.Fprintf(s.stdout, "Sent %s to %s.\n", id, oneLine(s.target.String()))
	return nil
}

// sent reports whether the project has the report, with its present count.
func (s *sending) sent(r *store.Report) bool {
	for _, d := range r.Deliveries {
		if s.target != nil && d.Server == s.target.String() && d.State == store.Sent && d.Count >= r.Count {
			return true
		}
	}
	return false
}
