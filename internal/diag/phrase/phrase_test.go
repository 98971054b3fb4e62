package phrase

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestAppendFindsWhatAPlainSearchDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	random := func(n int) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = "ab"[r.IntN(2)] // few letters make for overlaps
		}
		return string(b)
	}
	for range 300 {
		phrases, text := []string{random(MinLen), random(MinLen + 1), random(MinLen + 4)}, random(r.IntN(200))
		var want []Hit
		for at := range len(text) {
			for id, p := range phrases {
				if strings.HasPrefix(text[at:], p) {
					want = append(want, Hit{id, at})
				}
			}
		}
		got := New(phrases, random(8)).Append(nil, []byte(text))
		slices.SortFunc(got, func(a, b Hit) int { return cmp.Or(a.At-b.At, a.ID-b.ID) })
		if !slices.Equal(got, want) {
			t.Fatalf("%q in %q: got %v, want %v", phrases, text, got, want)
		}
	}
}
