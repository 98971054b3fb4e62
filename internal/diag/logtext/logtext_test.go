package logtext

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func repaired(text string) (out []Line) {
	var lines []Line
	for i, line := range strings.Split(text, "\n") {
		lines = append(lines, Line{No: i + 1, Text: line})
	}
	Repair(lines, func(batch []Line) { out = append(out, batch...) })
	return out
}

func textOf(lines []Line) string {
	var texts []string
	for _, l := range lines {
		texts = append(texts, l.Text)
	}
	return strings.Join(texts, "\n")
}

// repairs has a sample of each damage that is undone.
var repairs = []struct{ name, damaged, want string }{
	{"colour", "\x1b[31m│\x1b[0m \x1b[1mError: \x1b[0mno", "Error: no"},
	{"colour with its escape lost", "[0m[1ma.b: Still creating... [1m0s elapsed][0m", "a.b: Still creating... [1m0s elapsed]"},
	{"colour with its escape spelled", `^[[1;31mError^[[0m`, "Error"},
	{"hclog's JSON", `{"@level":"error","@message":"no","@module":"a.b","id":7}`, `[ERROR] a.b: no id="7"`},
	{"logfmt", `logger=a level=info msg="one\ntwo" id=7`, "logger=a level=info one id=\"7\"\nlogger=a level=info two"},
	{"JSON in JSON", `{"log":"{\"msg\":\"no\"}\n"}`, "no"},
	{"JSON that is cut short", `{"message":"one\ntw`, "one\ntw"},
	{"a string literal", `err="goroutine 1 [running]:\nmain.f()\n\t/a.go:1"`, "err=\"goroutine 1 [running]:\nmain.f()\n/a.go:1\""},
	{"syslog", "main.f()#012#011/a.go:1", "main.f()\n/a.go:1"},
	{"GitHub Actions", "::error::main.f()%0A%09/a.go:1", "::error::main.f()\n/a.go:1"},
	{"tflint's XML", `  <error line="3" message="a &#34;b&#34;&#xA;c" link=""></error>`, "a \"b\"\nc"},
	{"an editor's ellipsis", "main.f(…)", "main.f(...)"},
	{"a break in a phrase", "a: goroutine 17\n[running]:", "a: goroutine 17 [running]:"},
	{"a narrow terminal", "example.com/acme/internal/provider.flat\ntenPolicy(0x1)", "example.com/acme/internal/provider.flattenPolicy(0x1)"},
}

func TestRepair(t *testing.T) {
	for _, r := range repairs {
		if got := textOf(repaired(r.damaged)); got != r.want {
			t.Errorf("%s: got %q, want %q", r.name, got, r.want)
		}
	}
}

func TestALogWithNoDamageComesThroughUnchanged(t *testing.T) {
	prefixes := []string{"2026-03-01T10:00:00.000Z [DEBUG] provider.terraform-provider-acme: ", "10:00:00 [INFO]  core: "}
	words := []string{
		"[500m 1Gi]", "[0m 1Gi]", "[64Ki]", "[1m0s elapsed]", "<a>", "<br>", "&amp;", `a\_b`, "[x](https://example.com)", `1,"two",3`, `{"code":7}`,
		`C:\new\table`, "two  spaces", "a\tb", "“curly”", "wait…", "日本語", "10:00:01", "reading", "id=7", "a/b",
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var lines []string
		for range 1 + r.IntN(12) {
			line := prefixes[r.IntN(len(prefixes))] + "said"
			for range r.IntN(8) {
				line += " " + words[r.IntN(len(words))]
			}
			lines = append(lines, line)
		}
		if text := strings.Join(lines, "\n"); textOf(repaired(text)) != text {
			t.Fatalf("got:\n%s\nwant:\n%s", textOf(repaired(text)), text)
		}
	}
}

// endless is a line that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'x'
	}
	return len(p), nil
}

func TestLimitsEndTheText(t *testing.T) {
	for want, s := range map[string]*Scanner{
		"line 3 is over the limit of 64 MiB": NewScanner(io.MultiReader(strings.NewReader("a\nb\n"), endless{}), 1<<30),
		"it is over the limit of 1 MiB":      NewScanner(strings.NewReader(strings.Repeat("a\nb\n", 1<<20)), 1<<20),
	} {
		first, _ := s.Next(nil)
		for ok := true; ok; {
			_, ok = s.Next(nil)
		}
		if s.Err == nil || !strings.Contains(s.Err.Error(), want) || !strings.HasPrefix(string(first.Text), "a\nb\n") {
			t.Errorf("got %.20q, %v; want %s", first.Text, s.Err, want)
		}
	}
}

// FuzzRepair checks that repaired lines are single lines, in order, and that the
// text grows no faster than a prefix for each line.
func FuzzRepair(f *testing.F) {
	for _, r := range repairs {
		f.Add(r.damaged)
	}
	f.Fuzz(func(t *testing.T, text string) {
		lines := repaired(text)
		if !slices.IsSortedFunc(lines, func(a, b Line) int { return a.No - b.No }) {
			t.Errorf("out of order: %v", lines)
		}
		for _, l := range lines {
			if l.No < 1 || l.Fields > len(l.Text) || strings.Contains(l.Message(), "\n") {
				t.Errorf("got %+v", l)
			}
		}
		if size := len(textOf(lines)); size > (1+len(text))*4*maxPrefix {
			t.Errorf("%d bytes became %d", len(text), size)
		}
	})
}
