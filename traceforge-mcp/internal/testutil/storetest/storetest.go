// Package storetest gives tests a real store, and ways to damage one.
package storetest

import (
	"bytes"
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/shorthand"
)

// New returns an empty store that must pass an audit when the test ends. A
// test that damages its store takes catalog.New(t.TempDir()) instead.
func New(t testing.TB, filters ...ledger.Filter) *catalog.Store {
	t.Helper()
	st := catalog.New(t.TempDir(), filters...)
	t.Cleanup(func() {
		if _, err := os.Stat(Path(st)); err == nil {
			_, err := st.Audit(context.Background(), ledger.AuditOptions{Reread: true})
			assert.NoError(t, err, "audit at the end of the test")
		}
	})
	return st
}

// Path returns the path of the store's database.
func Path(st *catalog.Store) string { return filepath.Join(st.Dir(), "traces.db") }

// Append stores drafts, all of which must be accepted.
func Append(t testing.TB, st *catalog.Store, drafts ...event.Draft) []ledger.Receipt {
	t.Helper()
	receipts := make([]ledger.Receipt, len(drafts))
	for i, pending := range st.Enqueue(drafts...) {
		var err error
		receipts[i], err = pending.Wait()
		require.NoError(t, err, "draft %d", i)
	}
	return receipts
}

// Records returns all of a trace's events, as stored.
func Records(t testing.TB, st *catalog.Store, traceID string) []*ledger.StoredEvent {
	t.Helper()
	trace, err := st.Head(traceID)
	require.NoError(t, err)
	var records []*ledger.StoredEvent
	for r, err := range st.TraceEvents(trace, 1) {
		require.NoError(t, err)
		records = append(records, r)
	}
	return records
}

// Edit changes the database behind the store's back.
func Edit(t testing.TB, st *catalog.Store, edit func(*bbolt.Tx) error) {
	t.Helper()
	db, err := bbolt.Open(Path(st), 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(edit))
	require.NoError(t, db.Close())
}

// Replace changes text in the values of a bucket: "events", "payloads",
// "links" or "records". The text must occur. A changed value is stored plain.
func Replace(t testing.TB, st *catalog.Store, bucket, from, to string) {
	t.Helper()
	changed := map[string][]byte{}
	Edit(t, st, func(tx *bbolt.Tx) error {
		b := tx.Bucket([]byte(bucket))
		c := b.Cursor()
		for key, value := c.First(); key != nil; key, value = c.Next() {
			if value = plain(t, b, bucket, key, value); bytes.Contains(value, []byte(from)) {
				changed[string(key)] = bytes.ReplaceAll(value, []byte(from), []byte(to))
			}
		}
		for key, value := range changed {
			if err := b.Put([]byte(key), value); err != nil {
				return err
			}
		}
		return nil
	})
	require.NotEmpty(t, changed, "%q is not in the bucket %s", from, bucket)
}

// plain undoes the compression of a value.
func plain(t testing.TB, b *bbolt.Bucket, bucket string, key, value []byte) []byte {
	switch bucket {
	case "events":
		return slices.Concat(value[:8], shorthand.Expand(value[8:]))
	case "payloads":
		trace, seq := binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:])
		unpacked, err := new(payload.Reader).Get(b, int64(trace), int64(seq)).Bytes()
		require.NoError(t, err)
		return unpacked
	}
	return value
}
