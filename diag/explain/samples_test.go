package explain_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plugsafe/plugsafe/diag/explain"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
)

// An answer is what a sample should give. What it leaves out is not compared.
type answer struct {
	Cause, Message, Culprit, Group string
	Frames                         int
}

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "logs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func answers(t testing.TB) (all map[string]struct{ Findings []answer }) {
	if err := json.Unmarshal([]byte(sample(t, "expected.json")), &all); err != nil {
		t.Fatal(err)
	}
	return all
}

func difference(want []answer, got []explain.Finding) string {
	if len(want) != len(got) {
		var causes []string
		for _, f := range got {
			causes = append(causes, fmt.Sprint(f.Cause, " ", f.Message, " ", f.Culprit))
		}
		return fmt.Sprintf("got %q, want %v", causes, want)
	}
	for i, w := range want {
		f := got[i]
		g := answer{Cause: string(f.Cause), Group: w.Group}
		if w.Message != "" {
			g.Message, _, _ = strings.Cut(f.Message, "\n")
		}
		if w.Culprit != "" {
			g.Culprit = f.Culprit
		}
		for _, frame := range f.Frames {
			if w.Frames > 0 && !symbol.Runtime(frame.Function) {
				g.Frames++
			}
		}
		if g != w {
			return fmt.Sprintf("got %v, want %v", g, w)
		}
	}
	return ""
}

func TestSamples(t *testing.T) {
	groups, prints := map[string]string{}, map[string]string{}
	for name, want := range answers(t) {
		got := findings(t, sample(t, name))
		if d := difference(want.Findings, got); d != "" {
			t.Errorf("%s: %s", name, d)
			continue
		}
		for i, w := range want.Findings {
			print := got[i].Fingerprint
			if w.Group == "" {
				continue
			}
			if (groups[print] != "" && groups[print] != w.Group) || (prints[w.Group] != "" && prints[w.Group] != print) {
				t.Errorf("%s: fingerprint %s does not stand for %s alone", name, print, w.Group)
			}
			groups[print], prints[w.Group] = w.Group, print
		}
	}
}

// ordinaryLog is more than the first batch, after which lines are sifted.
var ordinaryLog = strings.Repeat(`2026-03-01T10:00:00.000Z [TRACE] dag/walk: vertex "root" is waiting for "acme_queue.jobs (expand)"`+"\n", 3000)

func TestSamplesReadTheSameDeepInALog(t *testing.T) {
	for name, want := range answers(t) {
		if d := difference(want.Findings, findings(t, ordinaryLog+"\n"+sample(t, name)+"\n"+ordinaryLog)); d != "" {
			t.Errorf("%s: %s", name, d)
		}
	}
}

func TestSamplesSurviveOneMoreDamage(t *testing.T) {
	all := answers(t)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		text := sample(t, name)
		for _, d := range slices.Concat(carriers, pastes, layouts, files) {
			if strings.Contains(text, `{"@level"`) && d.name == "word wrap" {
				continue // JSON that is wrapped inside its strings
			}
			if diff := difference(all[name].Findings, findings(t, d.apply(rand.New(rand.NewPCG(1, 2)), text))); diff != "" {
				t.Errorf("%s under %s: %s", name, d.name, diff)
			}
		}
	}
}
