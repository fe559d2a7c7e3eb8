package proven

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Table is a [Map] whose values may be Go values, which it keeps as JSON. One that
// is changed many times is encoded once, by [Table.Flush].
type Table struct {
	*Map
	edited map[string]any // a pointer to the key's new value, or nil to delete it
}

// OpenTable returns the table with the given root.
func OpenTable(nodes Nodes, root Root) *Table {
	return &Table{Map: Open(nodes, root), edited: map[string]any{}}
}

// Flush writes the changes, and returns the new root.
func (t *Table) Flush() (Root, error) {
	for key, value := range t.edited {
		if value == nil {
			t.changes[key] = nil
		} else {
			t.changes[key] = Encode(value)
		}
	}
	clear(t.edited)
	return t.Map.Flush()
}

// Lookup returns the value under key, or the zero value.
func Lookup[T any](t *Table, key []byte) (value T) {
	edited, ok := t.edited[string(key)]
	switch {
	case !ok:
		return Decode[T](t, key, t.Get(key))
	case edited != nil:
		return *edited.(*T)
	}
	return value
}

// Shared is [Lookup] for a value that is costly to decode. With a [Cache], other callers
// get the same maps and slices, so none may change them.
func Shared[T any](t *Table, key []byte) T {
	if t.Cache == nil || len(t.edited)+len(t.changes) > 0 {
		return Lookup[T](t, key)
	}
	leaf, i := t.find(key)
	if leaf == nil {
		return *new(T)
	}
	if known, ok := leaf.decoded.Load(i); ok {
		return known.(T)
	}
	value := Decode[T](t, key, leaf.entries[i].value)
	if t.err == nil {
		leaf.decoded.Store(i, value)
	}
	return value
}

// Edit returns the value under key, to be changed in place.
func Edit[T any](t *Table, key []byte) *T {
	value, ok := t.edited[string(key)].(*T)
	if !ok {
		value = Set(t, key, Lookup[T](t, key))
	}
	return value
}

// Set puts a value under key, and returns it to be changed in place.
func Set[T any](t *Table, key []byte, value T) *T {
	t.edited[string(key)] = &value
	return &value
}

// Remove deletes the Go value under key.
func (t *Table) Remove(key []byte) { t.edited[string(key)] = nil }

// Edited reports whether a Go value has been put under key since the last flush.
func (t *Table) Edited(key []byte) bool { return t.edited[string(key)] != nil }

// Encode returns a value as a table stores it. That cannot fail for a value of plain
// fields, and a name that is not UTF-8 is mended.
func Encode(value any) []byte {
	encoded, _ := json.Marshal(value,
		json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return encoded
}

// Decode returns the value that was stored under key, or the zero value if that is nil.
func Decode[T any](t *Table, key, stored []byte) (value T) {
	if stored != nil && json.Unmarshal(stored, &value, jsontext.AllowDuplicateNames(true)) != nil {
		t.Corrupt(key)
	}
	return value
}

// Corrupt makes [Map.Err] report that the entry under key makes no sense.
func (t *Table) Corrupt(key []byte) {
	t.err = cmp.Or(t.err, fmt.Errorf("%w at entry %q", ErrCorrupt, key))
}
