// Package fivebugs checks that the text which a CI job prints, with the source,
// is enough to name the input or the event behind a crash.
package fivebugs

import (
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/diag/explain"
	"github.com/plugsafe/plugsafe/internal/testkit"
)

func TestWhatCIPrintsNamesTheCause(t *testing.T) {
	const queue = "resource \"terraform_data\" \"later\" {}\nresource \"acme_queue\" \"q\" {\n"
	for name, tc := range map[string]struct {
		config string
		want   []string
	}{
		"an empty block": {
			queue + "name = \"VALUE\"\nretry {\nmode = \"VALUE\"\n}\noverflow {}\n}",
			[]string{"main.createQueue (main.go:", "overflow[0]: an empty block"},
		},
		"a null element": {
			queue + "name = \"VALUE\"\nreaders = { VALUE = \"VALUE\" }\nwriters = { VALUE = \"VALUE\", VALUE2 = null }\n}",
			[]string{"main.createQueue (main.go:", "writers[*]: a null element"},
		},
		"an unknown at plan time": {
			queue + "name = \"VALUE\"\nregion = \"VALUE\"\nzone = terraform_data.later.id\n}",
			[]string{"while planning acme_queue", "main.planQueue (main.go:", "zone: unknown"},
		},
		"a reply with a missing field": {
			queue + "name = \"free-VALUE\"\n}",
			[]string{"nil pointer dereference", "main.createQueue (main.go:", "saved to state as tainted"},
		},
		"a stray goroutine": {
			`resource "acme_topic" "t" { name = "VALUE" }`,
			[]string{"assignment to entry in nil map", "main.warmUp", "main.createTopic", "ApplyResourceChange", "acme_topic"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider := testkit.Build(t, testkit.Newest, "test/fivebugs/provider", "terraform-provider-acme")
			w := testkit.Terraform(t, testkit.Find(t, "terraform"), provider, tc.config)
			r := w.Apply("CI=true")
			t.Log(r.Stderr)
			testkit.Contains(t, r.Prose(), tc.want...)
			reports, _ := testkit.ReportText(t, w.Reports)
			testkit.Lacks(t, reports, "VALUE")

			pasted, err := explain.Read(strings.NewReader(r.Output()))
			if err != nil || len(pasted.Findings) != 1 {
				t.Fatalf("explain found %+v, %v", pasted, err)
			}
			testkit.Contains(t, reports, `"fingerprint": "`+pasted.Findings[0].Fingerprint+`"`)
		})
	}
}
