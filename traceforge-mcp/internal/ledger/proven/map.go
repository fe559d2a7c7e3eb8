// Package proven is an ordered map in which one hash vouches for everything:
// each value, and each absence.
//
// It is a B+tree whose inner nodes hold the hashes of their children. A node is
// checked against its parent when it is read, so whoever trusts the [Root] need
// not trust the place where the nodes are kept.
package proven

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// ErrCorrupt is returned when a node is missing, or is not the one that the root
// vouches for.
var ErrCorrupt = errors.New("the store's index is corrupt")

// Nodes is where a map's nodes are kept. The bytes that it returns must stay as
// they are for as long as the [Map] is used.
type Nodes interface {
	Get(key []byte) []byte
	Put(key, value []byte) error
	Delete(key []byte) error
}

// Root stands for the whole of a map. The zero Root is the empty map.
type Root struct {
	// Top is the number and the hash of the top node.
	Top []byte `json:"top,omitempty"`
	// Used is how many node numbers have been given out.
	Used uint64 `json:"used,omitzero"`
}

// Map reads a map and changes it. Changes stay in memory until [Map.Flush]:
// [Map.Get] sees them, and the iterators do not.
type Map struct {
	// Cache, if set, is asked for each node before the place where they are kept.
	Cache *Cache

	nodes   Nodes
	root    Root
	read    map[string]*node  // by reference
	changes map[string][]byte // nil deletes
	err     error
}

// Open returns the map with the given root.
func Open(nodes Nodes, root Root) *Map {
	return &Map{nodes: nodes, root: root, read: map[string]*node{}, changes: map[string][]byte{}}
}

// Err returns the first [ErrCorrupt] that any call has met. Such a call acts as
// if the entries were absent, so no answer may be relied on until Err is nil.
func (m *Map) Err() error { return m.err }

// Get returns the value under key, or nil.
func (m *Map) Get(key []byte) []byte {
	if value, changed := m.changes[string(key)]; changed {
		return value
	}
	if leaf, i := m.find(key); leaf != nil {
		return leaf.entries[i].value
	}
	return nil
}

// find returns the stored leaf that has key, or nil, and the key's place in it.
func (m *Map) find(key []byte) (leaf *node, i int) {
	n := m.node(m.root.Top)
	for !n.leaf && len(n.entries) > 0 {
		n = m.node(n.entries[n.floor(key)].value)
	}
	i, found := slices.BinarySearchFunc(n.entries, key, entry.compare)
	if !found {
		return nil, 0
	}
	return n, i
}

// Put sets the value under key, which must not be nil.
func (m *Map) Put(key, value []byte) { m.changes[string(key)] = value }

// Delete removes key.
func (m *Map) Delete(key []byte) { m.Put(key, nil) }

// Ascend yields, in order, the entries that have a prefix and are not before the
// key from.
func (m *Map) Ascend(prefix, from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		m.walk(m.root.Top, from, +1, func(e entry) bool {
			return bytes.Compare(e.key, from) < 0 || bytes.HasPrefix(e.key, prefix) && yield(e.key, e.value)
		})
	}
}

// Descend yields, last first, the entries that have a prefix and are before the
// key end.
func (m *Map) Descend(prefix, end []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		m.walk(m.root.Top, end, -1, func(e entry) bool {
			return bytes.Compare(e.key, end) >= 0 || bytes.HasPrefix(e.key, prefix) && yield(e.key, e.value)
		})
	}
}

// walk visits the entries under a node in one direction, starting at the place
// of key, and reports whether visit wants more.
func (m *Map) walk(ref, key []byte, step int, visit func(entry) bool) bool {
	n := m.node(ref)
	for i := n.floor(key); i >= 0 && i < len(n.entries); i += step {
		if e := n.entries[i]; n.leaf && !visit(e) || !n.leaf && !m.walk(e.value, key, step, visit) {
			return false
		}
	}
	return m.err == nil
}

// node returns the node that ref names, or an empty leaf.
func (m *Map) node(ref []byte) *node {
	if len(ref) == 0 {
		return &node{leaf: true}
	}
	n := m.read[string(ref)]
	if n == nil {
		n = m.load(ref)
		m.read[string(ref)] = n
	}
	return n
}

func (m *Map) load(ref []byte) *node {
	if n := m.Cache.get(ref); n != nil {
		return n
	}
	var stored []byte
	if len(ref) == refSize {
		stored = m.nodes.Get(ref[:numberSize])
	}
	cached := m.Cache != nil && len(stored) <= cacheNodeSize
	if cached {
		stored = bytes.Clone(stored)
	}
	n, hash := new(node), sha256.Sum256(stored)
	if stored == nil || !bytes.Equal(hash[:], ref[numberSize:]) || !n.decode(stored) {
		m.err = cmp.Or(m.err, fmt.Errorf("%w: a part of it is missing, or is not the one that was signed", ErrCorrupt))
		return &node{leaf: true}
	}
	if cached {
		m.Cache.put(ref, n)
	}
	return n
}

// Flush writes the changes, and returns the new root.
func (m *Map) Flush() (Root, error) {
	if m.err != nil || len(m.changes) == 0 {
		return m.root, m.err
	}
	changes := make([]entry, 0, len(m.changes))
	for key, value := range m.changes {
		changes = append(changes, entry{[]byte(key), value})
	}
	slices.SortFunc(changes, func(a, b entry) int { return bytes.Compare(a.key, b.key) })

	top := m.apply(m.root.Top, changes)
	for len(top) > 1 {
		top = m.write(nil, &node{entries: top})
	}
	m.root.Top = nil
	if len(top) == 1 {
		m.root.Top = top[0].value
	}
	clear(m.changes)
	clear(m.read)
	return m.root, m.err
}

// apply makes sorted changes under a node. It returns the entries that take that
// node's place in its parent: none if it is now empty, several if it has split.
func (m *Map) apply(ref []byte, changes []entry) []entry {
	old := m.node(ref)
	changed := &node{leaf: old.leaf, entries: make([]entry, 0, len(old.entries)+len(changes))}
	if old.leaf {
		changed.merge(old.entries, changes)
		return m.write(ref, changed)
	}
	for i, child := range old.entries {
		n := len(changes) // how many of them belong under this child
		if i+1 < len(old.entries) {
			n, _ = slices.BinarySearchFunc(changes, old.entries[i+1].key, entry.compare)
		}
		if n == 0 {
			changed.entries = append(changed.entries, child)
		} else {
			changed.entries = append(changed.entries, m.apply(child.value, changes[:n])...)
		}
		changes = changes[n:]
	}
	return m.write(ref, changed)
}

// write stores n in place of the node that ref names, if any, and returns an
// entry for each part into which it was split.
func (m *Map) write(ref []byte, n *node) (parts []entry) {
	number := ref[:min(len(ref), numberSize)]
	if len(n.entries) == 0 && len(number) > 0 {
		m.err = cmp.Or(m.err, m.nodes.Delete(number))
	}
	for part := range n.split() {
		if len(number) == 0 {
			number = numberBytes(m.root.Used)
			m.root.Used++
		}
		stored := part.encode()
		hash := sha256.Sum256(stored)
		m.err = cmp.Or(m.err, m.nodes.Put(number, stored))
		// The key is the part's own first, so a deleted key lives on in no parent.
		parts, number = append(parts, entry{part.entries[0].key, slices.Concat(number, hash[:])}), nil
	}
	return parts
}
