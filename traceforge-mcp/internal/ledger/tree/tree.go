// Package tree is the Merkle tree of a store's log, as RFC 6962 defines it. Each leaf
// is stored with the hashes of the subtrees that it completes, so that adding one
// writes in one place.
package tree

import (
	"crypto/sha256"
	"errors"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/verify"
)

// Edge is the right edge of a Merkle tree: the roots of its complete
// subtrees, largest first. That is all it takes to extend the tree.
type Edge struct {
	Size   int64
	hashes []tlog.Hash
}

// Push adds a leaf. It returns what the log stores with it: the leaf's hash,
// then that of each subtree that it completes.
func (e *Edge) Push(leaf tlog.Hash) (stored []byte) {
	hash := leaf
	stored = append(stored, hash[:]...)
	for n := e.Size; n&1 == 1; n >>= 1 {
		last := len(e.hashes) - 1
		hash, e.hashes = tlog.NodeHash(e.hashes[last], hash), e.hashes[:last]
		stored = append(stored, hash[:]...)
	}
	e.Size, e.hashes = e.Size+1, append(e.hashes, hash)
	return stored
}

// Root returns the hash of the whole tree.
func (e *Edge) Root() tlog.Hash {
	if e.Size == 0 {
		return sha256.Sum256(nil)
	}
	hash := e.hashes[len(e.hashes)-1]
	for i := len(e.hashes) - 2; i >= 0; i-- {
		hash = tlog.NodeHash(e.hashes[i], hash)
	}
	return hash
}

// Stored gives what [Edge.Push] returned for a leaf, as the log now holds it.
// Nothing that it gives is trusted.
type Stored func(leaf int64) []byte

var errNoNode = errors.New("a node of the log's tree is missing")

// Node returns the stored hash of the nth subtree of 2^level leaves.
func (s Stored) Node(level int, n int64) (tlog.Hash, error) {
	entry := s((n+1)<<level - 1)
	offset := level * tlog.HashSize
	if len(entry) < offset+tlog.HashSize {
		return tlog.Hash{}, errNoNode
	}
	return tlog.Hash(entry[offset:]), nil
}

// ReadHashes makes s a [tlog.HashReader].
func (s Stored) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	hashes = make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		if hashes[i], err = s.Node(tlog.SplitStoredHashIndex(index)); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

// EdgeAt returns the right edge of the first size leaves of the stored log. It is
// not checked: if a node is wrong or missing, the edge's root is wrong.
func (s Stored) EdgeAt(size int64) *Edge {
	e := &Edge{Size: size}
	for level := bits.Len64(uint64(size)) - 1; level >= 0; level-- {
		if n := size >> level; n&1 == 1 {
			hash, _ := s.Node(level, n-1)
			e.hashes = append(e.hashes, hash)
		}
	}
	return e
}

// Prove returns the proof that the event with the given hash is a leaf of the
// log that c signs. It reports false if there is none.
func (s Stored) Prove(c verify.Checkpoint, leaf int64, eventHash string) (tlog.RecordProof, bool) {
	hash, err := verify.LeafHash(eventHash)
	if err != nil {
		return nil, false
	}
	proof, err := tlog.ProveRecord(c.Size, leaf, s)
	return proof, err == nil && tlog.CheckRecord(proof, c.Size, c.Root, leaf, hash) == nil
}

// Extends reports whether the log that current signs starts with that of saved.
func (s Stored) Extends(current, saved verify.Checkpoint) bool {
	return saved.Origin == current.Origin && (saved.Size == 0 || s.Consistency(current, saved) != nil)
}

// Consistency returns the proof that later's log starts with earlier's, which
// must not be empty. It returns nil if there is none.
func (s Stored) Consistency(later, earlier verify.Checkpoint) tlog.TreeProof {
	proof, err := tlog.ProveTree(later.Size, earlier.Size, s)
	if err != nil || tlog.CheckTree(proof, later.Size, later.Root, earlier.Size, earlier.Root) != nil {
		return nil
	}
	return append(tlog.TreeProof{}, proof...)
}
