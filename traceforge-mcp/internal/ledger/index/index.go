// Package index holds what a store derives from its events, in two parts.
//
// [Links] is what a write must know: which traces there are, where each one
// ends, and what it has already. It follows from the sealed events alone, and is
// extended in the transaction that stores them.
//
// [Records] is what readers ask for: the summary of each run, lists to search
// by and totals. It follows from reading whole traces, which happens after the
// write, so that a write costs the same however long its trace is.
package index

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
)

// ErrCorrupt is returned when the index is not as it was written.
var ErrCorrupt = proven.ErrCorrupt

// KV is the ordered map that holds one part of an index.
type KV interface {
	Get(key []byte) []byte
	Put(key, value []byte) error
	Delete(key []byte) error
	// Ascend yields the entries that have a prefix and are not before from.
	Ascend(prefix, from []byte) iter.Seq2[[]byte, []byte]
	// Descend yields, last first, those that have a prefix and are before end.
	Descend(prefix, end []byte) iter.Seq2[[]byte, []byte]
}

// table keeps Go values in a KV, as JSON. Changes stay in memory until Flush:
// lookups see them, and iterators do not.
type table struct {
	kv     KV
	edited map[string]any // a pointer to the key's new value, or nil to delete it
	err    error
}

func newTable(kv KV) table { return table{kv: kv, edited: map[string]any{}} }

// Err returns the first [ErrCorrupt] that any call has met. Such a call acts as
// if the entry were absent.
func (t *table) Err() error { return t.err }

// Flush writes the changes.
func (t *table) Flush() error {
	// In key order, since a B+tree takes a large batch fastest that way.
	for _, key := range slices.Sorted(maps.Keys(t.edited)) {
		if t.edited[key] == nil {
			t.err = cmp.Or(t.err, t.kv.Delete([]byte(key)))
			continue
		}
		t.err = cmp.Or(t.err, t.kv.Put([]byte(key), encode(t.edited[key])))
	}
	clear(t.edited)
	return t.err
}

// lookup returns the value under key, or the zero value.
func lookup[T any](t *table, key []byte) (value T) {
	if edited, ok := t.edited[string(key)]; !ok {
		return decode[T](t, key, t.kv.Get(key))
	} else if edited != nil {
		return *edited.(*T)
	}
	return value
}

// edit returns the value under key, to be changed in place.
func edit[T any](t *table, key []byte) *T {
	value, ok := t.edited[string(key)].(*T)
	if !ok {
		value = put(t, key, lookup[T](t, key))
	}
	return value
}

func put[T any](t *table, key []byte, value T) *T {
	t.edited[string(key)] = &value
	return &value
}

func (t *table) remove(key []byte) { t.edited[string(key)] = nil }

// encode cannot fail: every value is made of plain fields, and a name that is not
// UTF-8 is mended.
func encode(value any) []byte {
	if filter, ok := value.(*words.Filter); ok {
		return *filter
	}
	encoded, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return encoded
}

// Equal reports whether two summaries are stored alike.
func Equal(a, b Summary) bool { return bytes.Equal(encode(a), encode(b)) }

func decode[T any](t *table, key, stored []byte) (value T) {
	if stored != nil && json.Unmarshal(stored, &value, jsontext.AllowDuplicateNames(true)) != nil {
		t.corrupt(key)
	}
	return value
}

func (t *table) corrupt(key []byte) {
	t.err = cmp.Or(t.err, fmt.Errorf("%w at entry %q", ErrCorrupt, key))
}

func appendNumber(key []byte, n int64) []byte { return binary.BigEndian.AppendUint64(key, uint64(n)) }

// lastNumber returns the number with which a key ends.
func lastNumber(key []byte) int64 { return int64(binary.BigEndian.Uint64(key[len(key)-8:])) }
