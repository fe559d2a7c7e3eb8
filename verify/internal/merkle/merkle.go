// Package merkle computes an RFC 6962 tree hash from a stream of leaves.
package merkle

import (
	"crypto/sha256"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// A Tree keeps only its right edge: one hash for each set bit of its size.
// The zero Tree is empty.
type Tree struct {
	size int64
	edge []tlog.Hash
}

// Add appends a leaf hash.
func (t *Tree) Add(leaf tlog.Hash) {
	for n := t.size; n&1 == 1; n >>= 1 {
		last := len(t.edge) - 1
		leaf, t.edge = tlog.NodeHash(t.edge[last], leaf), t.edge[:last]
	}
	t.edge = append(t.edge, leaf)
	t.size++
}

// Size returns the number of leaves.
func (t *Tree) Size() int64 { return t.size }

// Root returns the tree hash.
func (t *Tree) Root() tlog.Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	last := len(t.edge) - 1
	root := t.edge[last]
	for _, left := range slices.Backward(t.edge[:last]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}
