package known_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/known"
	"github.com/plugsafe/plugsafe/internal/diag/printable"
	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/guard"
)

const fingerprint = "0123456789abcdef"

func file(issues ...string) []byte {
	return []byte(`{"format": 1, "issues": [` + strings.Join(issues, ",") + `]}`)
}

func parse(t *testing.T, data []byte) known.Issues {
	t.Helper()
	issues, err := known.Parse(data)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, data)
	}
	return issues
}

func TestFindTellsARegression(t *testing.T) {
	issues := parse(t, file(`{"fingerprint": " 0123456789ABCDEF", "fixed_in": "1.6.1"}`))
	for version, regression := range map[string]bool{
		"1.6.0": false, "1.6.1-rc.1": false, "dev": false, "": false, "1.6.1": true, "v1.10.0": true, "2": true, "1.6.1+build": true,
	} {
		if k := issues.Find("", fingerprint, version); k == nil || k.Regression != regression {
			t.Errorf("%q: got %+v", version, k)
		}
	}
	if k := issues.Find("", "ffffffffffffffff", "1.0.0"); k != nil {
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

func TestTheSignatureComesFirst(t *testing.T) {
	const one, two, three = "1111111111111111", "2222222222222222", "3333333333333333"
	issues := parse(t, file(
		`{"fingerprint": "`+fingerprint+`", "link": "any caller"}`,
		`{"fingerprint": "`+one+`", "link": "one"}`,
		`{"signature": "`+two+`", "link": "two"}`,
		`{"fingerprint": "`+fingerprint+`", "signature": "`+three+`", "link": "three"}`,
	))
	for signature, want := range map[string]string{one: "one", two: "two", three: "three", "4444444444444444": "any caller", "": "any caller"} {
		if k := issues.Find(signature, fingerprint, ""); k == nil || k.Link != want {
			t.Errorf("%q: got %+v, want %s", signature, k, want)
		}
	}
}

const clean = `{
  "format": 1,
  "issues": [
    {
      "fingerprint": "0123456789abcdef",
      "link": "https://example.com/41",
      "fixed_in": "0.7",
      "workaround": "Set café."
    }
  ]
}
`

// edited returns the clean file after replacements: old, new, old, new…
func edited(pairs ...string) []byte { return []byte(strings.NewReplacer(pairs...).Replace(clean)) }

func encoded(t *testing.T, e encoding.Encoding, data []byte) []byte {
	data, err := e.NewEncoder().Bytes(data)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAResavedFileReadsTheSame(t *testing.T) {
	want := diag.Known{Link: "https://example.com/41", FixedIn: "0.7", Workaround: "Set café."}
	for name, data := range map[string][]byte{
		"CRLF":       edited("\n", "\r\n"),
		"CR":         edited("\n", "\r"),
		"BOM":        encoded(t, unicode.UTF8BOM, edited()),
		"UTF-16LE":   encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), edited()),
		"UTF-16BE":   encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), edited()),
		"capitals":   edited("format", "Format", "fixed_in", "FIXED_IN", "abcdef", "ABCDEF"),
		"format 1.0": edited(" 1,", " 1.0,"),
		`format "1"`: edited(" 1,", ` "1",`),
		"own keys":   edited(`"link"`, `"id": 41, "title": null, "kind": [{}], "fixed_by": "a", "link"`),
		"null twice": edited(`"0.7"`, `"0.7", "fixed_in": null, "signature": null`),
	} {
		issues := parse(t, data)
		if k := issues.Find("", fingerprint, ""); k == nil || *k != want || issues.Warnings != nil {
			t.Errorf("%s: got %+v, %q", name, k, issues.Warnings)
		}
	}
}

func TestABadFileNamesTheLineAndTheCause(t *testing.T) {
	for want, data := range map[string][]byte{
		"it is empty": []byte(" \n"),
		"line 1: not valid JSON: the file is not UTF-8":      encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), edited()),
		"line 8: not valid JSON: remove the comma before }":  edited(`café."`, `café.",`, "\n", "\r"),
		"line 6: not valid JSON: a comma or a colon":         edited(`41",`, `41"`),
		"line 2: not valid JSON: JSON has no comments":       edited("1,", "1, // ours"),
		`line 7: not valid JSON: write " in place of “`:      edited(`"0.7"`, "“0.7”"),
		`line 7: not valid JSON: 'v' does not belong`:        edited(`"0.7"`, "v0.7"),
		`line 8: not valid JSON: write a backslash as \\`:    edited("café", `C:\dir`),
		`line 8: not valid JSON: a closing " is missing`:     edited("Set ", "Set\n"),
		"line 10: not valid JSON: the file ends before":      edited("]\n}", "]"),
		"line 12: not valid JSON: there is more after":       []byte(clean + "}"),
		"line 2: not a known-issues file: it is a list":      []byte("\n[]"),
		`line 1: not a known-issues file: it has no "format`: edited(`"format": 1,`, ""),
		`line 2: "format" is "one", where 1`:                 edited(" 1,", ` "one",`),
		"line 2: format 2 needs a newer plugsafe":            edited(" 1,", " 2,"),
		`line 4: "issues" is an object`:                      edited("[", "", "]", ""),
		"line 3: an issue is text":                           edited("[", `["a",`),
		`line 4: this issue has no "fingerprint"`:            edited("fingerprint", "fingerprnt"),
		`line 5: fingerprint "abc" is not 16 hex digits`:     edited(fingerprint, "abc"),
		`line 5: signature "abc" is not 16 hex digits`:       edited("fingerprint", "signature", fingerprint, "abc"),
		"line 7: fixed_in is the number 0.7; put it in":      edited(`"0.7"`, "0.7"),
		`line 7: fixed_in "next" is not a version`:           edited("0.7", "next"),
		"line 8: workaround is a list":                       edited(`"Set café."`, `["a"]`),
		"line 5: fingerprint " + fingerprint + " is listed":  edited("[", `[{"fingerprint": "`+fingerprint+`"},`),
	} {
		if _, err := known.Parse(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// The first release opened each of these.
func TestADoubtfulFileOpensWithAWarning(t *testing.T) {
	for want, data := range map[string][]byte{
		`line 7: "fixed-in" is ignored; did you mean "fixed_in"?`: edited("fixed_in", "fixed-in"),
		`line 7: "fixedIn" is ignored`:                            edited(`"fixed_in": "0.7"`, `"fixedIn": 0.7`),
		`line 7: "fixed" is ignored`:                              edited("fixed_in", "fixed"),
		`line 8: "workaruond" is ignored`:                         edited("workaround", "workaruond"),
		`line 6: this "link" is ignored, since line 8 has`:        edited(`"workaround"`, `"link"`),
		`line 6: signature "nil map" is ignored`:                  edited(`"link"`, `"signature": "nil map", "link"`),
		`line 7: fixed_in "0.7-rc 1" is not a semantic version`:   edited("0.7", "0.7-rc 1"),
		"line 8: workaround has a character that could not":       edited("é", "\xe9"),
	} {
		issues := parse(t, data)
		if len(issues.Warnings) != 1 || !strings.Contains(issues.Warnings[0], want) || issues.Find("", fingerprint, "") == nil {
			t.Errorf("got %q, want %s", issues.Warnings, want)
		}
	}
	testkit.Contains(t, fmt.Sprint(parse(t, edited("issues", "issue")).Warnings), `line 3: "issue" is ignored`)
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{clean, clean[:60], "null", "\xff\xfe{", `{"format":1,"issues":[null,1e999]}`, `"a`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		issues, err := known.Parse(data)
		for _, message := range append(issues.Warnings, fmt.Sprint(err)) {
			if message != printable.Line(message, 300) {
				t.Errorf("not one short, plain line: %q", message)
			}
		}
	})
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
