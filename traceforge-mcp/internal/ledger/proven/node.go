package proven

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"slices"
	"sync"
)

const (
	// A reference to a node is its number, then the hash of its stored form.
	numberSize = 8
	refSize    = numberSize + sha256.Size

	// nodeSize is the size past which a node splits. Two fit a page of the file.
	nodeSize = 1900
)

// The first byte of a stored node. Its keys and values follow by turns, each
// after its length as a varint.
const (
	innerMark byte = iota
	leafMark
)

// node holds entries in the order of their keys. In an inner node, each value is
// the reference to a child, and its key is the first key under that child.
type node struct {
	leaf    bool
	entries []entry
	// decoded holds, by an entry's place, the Go value that [Shared] has made of it.
	decoded sync.Map
}

type entry struct{ key, value []byte }

func (e entry) compare(key []byte) int { return bytes.Compare(e.key, key) }

func (e entry) size() int { return len(e.key) + len(e.value) + 3 }

func numberBytes(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// floor returns the place of the last entry that is not after key, or 0.
func (n *node) floor(key []byte) int {
	i, found := slices.BinarySearchFunc(n.entries, key, entry.compare)
	if found {
		return i
	}
	return max(i-1, 0)
}

// merge fills a leaf with the old entries as the changes leave them.
func (n *node) merge(old, changes []entry) {
	for _, change := range changes {
		i, found := slices.BinarySearchFunc(old, change.key, entry.compare)
		n.entries = append(n.entries, old[:i]...)
		if change.value != nil {
			n.entries = append(n.entries, change)
		}
		old = old[i:]
		if found {
			old = old[1:]
		}
	}
	n.entries = append(n.entries, old...)
}

func (n *node) size() (size int) {
	for _, e := range n.entries {
		size += e.size()
	}
	return size
}

// split yields n in parts of about equal size, which is at most about nodeSize.
func (n *node) split() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		total := n.size()
		share := total / (total/nodeSize + 1)
		least := 2 // or a level of long keys would never end in one node
		if n.leaf {
			least = 1
		}
		for rest := n.entries; len(rest) > 0; {
			count := 0
			for size := 0; count < len(rest) && (count < least || size < share); count++ {
				size += rest[count].size()
			}
			if !yield(&node{leaf: n.leaf, entries: rest[:count]}) {
				return
			}
			rest = rest[count:]
		}
	}
}

func (n *node) encode() []byte {
	b := append(make([]byte, 0, 1+n.size()), innerMark)
	if n.leaf {
		b[0] = leafMark
	}
	for _, e := range n.entries {
		b = append(binary.AppendUvarint(b, uint64(len(e.key))), e.key...)
		b = append(binary.AppendUvarint(b, uint64(len(e.value))), e.value...)
	}
	return b
}

// decode reads a stored node, and reports whether it is well formed.
func (n *node) decode(b []byte) (ok bool) {
	if ok = len(b) > 0; !ok {
		return false
	}
	var room [128]entry // so that just as many as there are go on the heap
	entries := room[:0]
	n.leaf, b = b[0] == leafMark, b[1:]
	field := func() (value []byte) {
		length, width := binary.Uvarint(b)
		if ok = ok && width > 0 && length <= uint64(len(b)-width); ok {
			end := width + int(length)
			value, b = b[width:end:end], b[end:]
		}
		return value
	}
	for ok && len(b) > 0 {
		entries = append(entries, entry{field(), field()})
	}
	n.entries = append(make([]entry, 0, len(entries)), entries...)
	return ok
}
