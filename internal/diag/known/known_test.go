package known_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/known"
	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/guard"
)

const fingerprint = "0123456789abcdef"

func file(issues ...string) []byte {
	return []byte(`{"format": 1, "issues": [` + strings.Join(issues, ",") + `]}`)
}

func TestLookupTellsARegression(t *testing.T) {
	issues, err := known.Parse(append([]byte("\ufeff"), file(`{"fingerprint": " 0123456789ABCDEF", "fixed_in": "1.6.1", "title": "ignored"}`)...))
	if err != nil {
		t.Fatal(err)
	}
	for version, regression := range map[string]bool{
		"1.6.0": false, "1.6.1-rc.1": false, "dev": false, "": false, "1.6.1": true, "v1.10.0": true, "2": true, "1.6.1+build": true,
	} {
		if k := issues.Lookup(fingerprint, version); k == nil || k.Regression != regression {
			t.Errorf("%q: got %+v", version, k)
		}
	}
	if k := issues.Lookup("ffffffffffffffff", "1.0.0"); k != nil {
		t.Errorf("an unlisted bug gave %+v", k)
	}
}

func TestCompareOrdersVersions(t *testing.T) {
	ordered := []string{"0.9", "1.0.0-2", "1.0.0-10", "1.0.0-beta", "1.0.0-beta.1", "1.0.0", "v1.2.0", "1.10.0", "20260131120000.0.0"}
	for i, a := range ordered {
		for j, b := range ordered {
			if order, ok := known.Compare(a, b); !ok || (order < 0) != (i < j) || (order == 0) != (i == j) {
				t.Errorf("Compare(%s, %s) = %d, %v", a, b, order, ok)
			}
		}
	}
}

func TestABadFileSaysWhatIsWrong(t *testing.T) {
	good := `{"fingerprint": "` + fingerprint + `"}`
	for want, data := range map[string][]byte{
		"line 3: not valid JSON":           []byte("{\n\"format\": 1,\n}"),
		`no "format"`:                      []byte(`{"issues": []}`),
		"needs a newer plugsafe":           []byte(`{"format": 2}`),
		"not a known-issues file":          []byte(`[]`),
		`issue 2: fingerprint "abc"`:       file(good, `{"fingerprint": "abc"}`),
		`fixed_in "next" is not a version`: file(`{"fingerprint": "` + fingerprint + `", "fixed_in": "next"}`),
		"listed twice":                     file(good, good),
	} {
		if _, err := known.Parse(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAPluginThatEmbedsTheFileGivesTheWorkaround(t *testing.T) {
	t.Setenv("PLUGSAFE_DIR", "off")
	crashIn := func(version string, issues []byte) (crash *diag.Crash) {
		g := guard.New(guard.Options{Version: version, IssueURL: "https://example.com/issues", KnownIssues: issues, Logger: hclog.NewNullLogger()})
		if err := g.Do(context.Background(), func(context.Context) error { panic("boom") }); !errors.As(err, &crash) {
			t.Fatal(err)
		}
		return crash
	}
	issues := file(fmt.Sprintf(`{"fingerprint": %q, "link": "https://example.com/issues/41", "fixed_in": "1.6.1", "workaround": "Set retries."}`,
		crashIn("1.6.0", nil).Fingerprint))

	before := crashIn("1.6.0", issues)
	for _, text := range []string{before.Detail(), before.Error()} {
		testkit.Contains(t, text, "known, fixed in 1.6.1; you run 1.6.0", "Workaround: Set retries.", "https://example.com/issues/41")
		testkit.Lacks(t, text, "File a bug")
	}
	testkit.Contains(t, crashIn("1.7.0", issues).Detail(), "may be a regression", "File a bug")
	if c := crashIn("1.6.0", []byte("{")); c.Known != nil || c.Message != "boom" {
		t.Errorf("a damaged file changed the crash: %+v", c)
	}
}
