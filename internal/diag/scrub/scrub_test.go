package scrub

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/plugsafe/plugsafe/internal/diag/printable"
)

func TestShapesAndEscapes(t *testing.T) {
	t.Setenv("HOME", "/srv/ann")
	t.Setenv("USERPROFILE", "/srv/ann")
	tail := strings.Repeat("Ab3", 14) // assembled, so that no scanner takes this file for a leak
	for text, want := range map[string]string{
		"key AKIA" + "ABCDEFGH12345678 refused":                                    "key [redacted] refused",
		"AIza" + tail[:35] + " ghp_" + tail:                                        "[redacted] [redacted]",
		"xoxb-" + tail + ", hvs." + tail:                                           "[redacted], [redacted]",
		"Authorization: Bearer abc123.def":                                         "Authorization: Bearer [redacted]",
		"map[Authorization:[Basic dXNlcjpwYXNz]]":                                  "map[Authorization:[Basic [redacted]]]",
		"got eyJhbGciOiJI.eyJzdWIiOjF9.c2ln":                                       "got [redacted]",
		"a -----BEGIN RSA PRIVATE KEY-----\nMII\ncut off":                          "a [redacted]",
		"postgres://ann:p@ss/w0rd@db:5432/x":                                       "postgres://ann:[redacted]@db:5432/x",
		"https://h/blob?sv=1&sig=abc%3D&x=1":                                       "https://h/blob?sv=1&sig=[redacted]&x=1",
		`{"client_secret":"a b\"c","n":1}`:                                         `{"client_secret":"[redacted]","n":1}`,
		`"{\"password\":\"abc\"}"`:                                                 `"{\"password\":\"[redacted]\"}"`,
		`{"db_password":cty.StringVal("abc")}`:                                     `{"db_password":cty.StringVal("[redacted]")}`,
		`"token":tftypes.String<"abc">`:                                            `"token":tftypes.String<"[redacted]">`,
		"{User:ann Password:hunter} AccountKey=abc==;Next":                         "{User:ann Password:[redacted] AccountKey=[redacted];Next",
		"open /srv/ann/x, not /srv/anna/x":                                         "open ~/x, not /srv/anna/x",
		`/home/bob/a /Users/cy/b C:\Users\Di Lee\c`:                                `~/a ~/b ~\c`,
		"\x1b[1;31mred\x1b[0m \x1b]0;title\x07\x1b]8;;u\x1b\\link\u202e\x00\u009b": "red link",
		"a\r\nb\rc \xff":                                                           "a\nb c \uFFFD",
	} {
		if got := (Scrubber{}).Scrub(text, 1000); got != want {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"unexpected token: expected a name", "the bearer of bad news", "invalid password: too short",
		"https://example.com:8443/a and ann@example.com", "github.com/a/b@v4.2.3/internal/home/x.go:12",
		"index out of range [12] with length 21", "token == nil", "https://example.com:8443/mod@v4.2.3/x.go",
	} {
		if got := New([]string{"1", ""}).Scrub(text, 1000); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestOverlappingAndShortSecrets(t *testing.T) {
	got := New([]string{"abcdef", "defghi", "42", "line one\nline two"}).Scrub("abcdefghi 42 420 line two ab\x1b[0mcdef", 1000)
	if want := "[redacted] [redacted] 420 [redacted] [redacted]"; got != want {
		t.Errorf("got %q", got)
	}
}

// No spelling of a secret leaves more than a scrap, wherever the cut falls.
func TestSecretsInEverySpelling(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	alphabet := []rune("ABCDEFGHJKLMNP23456789 \"\\/+&<>%@\t\né█")
	spellings := []func(string) string{
		func(s string) string { return s },
		func(s string) string { return fmt.Sprintf("%q", s) },
		func(s string) string { return fmt.Sprintf("%q", fmt.Sprintf("%q", s)) },
		func(s string) string { return fmt.Sprintf("%+q", s) },
		func(s string) string { return fmt.Sprintf("%x", s) },
		func(s string) string { return fmt.Sprint([]byte(s)) }, //nolint:staticcheck // the numbers
		func(s string) string { data, _ := json.Marshal(s); return string(data) },
		url.QueryEscape, url.PathEscape,
		func(s string) string { return base64.StdEncoding.EncodeToString([]byte("user:"[:random.Intn(6)] + s)) },
		func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s + "more")) },
	}
	for range 400 {
		secret := "Q"
		for range 8 + random.Intn(40) {
			secret += string(alphabet[random.Intn(len(alphabet))])
		}
		secret += "Z"
		scrubber := New([]string{secret})
		for i, spell := range spellings {
			spelled := spell(secret)
			got := scrubber.Scrub("before "+spelled+" after", 7+random.Intn(2*len(spelled)))
			rest := strings.NewReplacer("before ", "", Redacted, "", printable.Ellipsis, "").Replace(got)
			if rest = strings.TrimRight(rest, " after"); strings.Trim(rest, `"\[]`) != "" || !utf8.ValidString(got) {
				t.Fatalf("spelling %d of %q left %q", i, secret, got)
			}
		}
	}
}

func TestEchoes(t *testing.T) {
	got := Echoes([]string{"login pw=open%20sesame! for ann", "a two part key here", "nothing shared"}, []byte("\x0bopen sesame\xa8wo part \x03ann"))
	if want := "login [redacted] for ann|a [redacted] key here|nothing shared"; strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}
