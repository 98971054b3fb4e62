package main

import (
	"fmt"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/report/sentry"
)

func runShow(c *call) int {
	format, knownFile := c.formatFlags(), c.knownFlag()
	ids, code, ok := c.parse()
	switch {
	case !ok:
		return code
	case format.conflicts():
		return c.misuse(formatConflict)
	case len(ids) != 1:
		return c.misuse("name one report, by its id or its file")
	}
	issues, err := readKnown(*knownFile)
	if err != nil {
		return c.fail(err)
	}
	r, err := findReport(ids[0])
	if err != nil {
		return c.fail(err)
	}
	crash := r.Crash
	if k := issues.Find(fields.Signature(crash), crash.Fingerprint, crash.Build.Version); k != nil {
		crash.Known = k
	}
	switch {
	case format.json:
		c.printJSON(r.Report)
	case format.markdown:
		fmt.Fprint(c.stdout, crash.Markdown())
	default:
		crash.Report = shownName(r.path)
		b := crash.Build
		facts := []fact{
			{"Program", strings.TrimSpace(b.Name + " " + b.Version)},
			{"Built with", strings.Trim(b.GoVersion+" "+b.OS+"/"+b.Arch, " /")},
			{"Seen", fmt.Sprintf("%s, first %s, last %s", plural(r.Count, "time"), when(r.FirstSeen), when(r.LastSeen))},
		}
		for _, line := range sentry.Describe(r.Report) {
			facts = append(facts, fact{"Delivery", line})
		}
		printCrash(c.stdout, crash, len(crash.Frames), facts...)
	}
	return exitOK
}
