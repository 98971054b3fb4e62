package watchdog

import (
	"slices"

	"github.com/plugsafe/plugsafe/internal/diag/gotrace"
)

// A Tree holds the number of the goroutine that started each one.
type Tree map[int]int

// NewTree reads the tree from a dump.
func NewTree(dump []gotrace.Goroutine) Tree {
	tree := Tree{}
	for _, g := range dump {
		tree[g.ID] = g.Parent
	}
	return tree
}

// Ancestor returns the one of candidates that is goroutine id or started it, at
// any depth, or 0. The line is lost where a goroutine in between has ended.
func (t Tree) Ancestor(id int, candidates []int) int {
	for id != 0 && !slices.Contains(candidates, id) {
		id = t[id]
	}
	return id
}
