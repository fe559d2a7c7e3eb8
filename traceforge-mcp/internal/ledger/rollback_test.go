package ledger_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/verify"
)

// place names one value of the database.
type place struct{ bucket, key string }

func allValues(t *testing.T, st *catalog.Store) map[place]string {
	values := map[place]string{}
	storetest.Edit(t, st, func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, b *bbolt.Bucket) error {
			return b.ForEach(func(k, v []byte) error { values[place{string(name), string(k)}] = string(v); return nil })
		})
	})
	return values
}

// hooked is an event as a hook sends it: it names no agent, and starts its trace
// if that seems to be new.
func hooked(id string) event.Draft {
	return event.Draft{Event: event.Event{TraceID: id, Kind: event.Note, Channel: event.Hook}, Content: event.Content{Text: "customer-" + id}}
}

// TestThreatAnyKeyDeletedOrRolledBack takes each key that a small store has ever
// had, and deletes it or puts back each of its earlier values.
func TestThreatAnyKeyDeletedOrRolledBack(t *testing.T) {
	original := catalog.New(t.TempDir())
	earlier := map[place][]string{}
	step := func(drafts ...event.Draft) {
		storetest.Append(t, original, drafts...)
		require.NoError(t, original.Refresh(t.Context()))
		for at, value := range allValues(t, original) {
			if !slices.Contains(earlier[at], value) {
				earlier[at] = append(earlier[at], value)
			}
		}
	}
	step(start("a", "first", "customer-a"), start("gone", "first", "customer-gone"))
	step(start("b", "second", "customer-b"), hooked("a"))
	require.NoError(t, original.Erase(t.Context(), "gone", "asked", nil))
	step(hooked("b"), hooked("a"))

	h := history{saved: saveCheckpoint(t, original), heads: map[string]ledger.Head{}}
	for _, id := range []string{"a", "b", "gone"} {
		h.heads[id] = head(t, original, id)
	}
	now := allValues(t, original)
	require.Greater(t, len(earlier), 20)
	for at, values := range earlier {
		for i, value := range append([]string{""}, values...) {
			if value == now[at] {
				continue
			}
			t.Run(fmt.Sprintf("%s %x value %d", at.bucket, at.key, i), func(t *testing.T) {
				t.Parallel()
				st := copyOf(t, original)
				storetest.Edit(t, st, func(tx *bbolt.Tx) error {
					if value == "" {
						return tx.Bucket([]byte(at.bucket)).Delete([]byte(at.key))
					}
					return tx.Bucket([]byte(at.bucket)).Put([]byte(at.key), []byte(value))
				})
				history{h.saved, maps.Clone(h.heads)}.check(t, st)
			})
		}
	}
}

// history is what was really recorded.
type history struct {
	saved *verify.Checkpoint
	heads map[string]ledger.Head
}

// check uses a store that may have been edited. Each step may refuse, and none
// may go ahead with less than the whole history.
func (h history) check(t *testing.T, st *catalog.Store) {
	h.audit(t, st)
	h.export(t, st)
	for id, was := range h.heads {
		if receipt, err := st.Append(hooked(id)); err == nil {
			assert.Equal(t, was.Hash, receipt.Event.PrevHash, "the write to %s follows its last event", id)
			assert.Equal(t, was.Agent, receipt.Event.Agent)
			h.heads[id] = receipt.Trace
		}
	}
	h.export(t, st)
	rebuilt := st.Rebuild(t.Context(), nil) == nil
	assert.Equal(t, rebuilt, h.audit(t, st), "a store passes exactly if it could be rebuilt")
	h.export(t, st)
}

// export reports whether every trace could be exported.
func (h history) export(t *testing.T, st *catalog.Store) (all bool) {
	all = true
	for id, want := range h.heads {
		var bundle bytes.Buffer
		exported, err := st.Export(&bundle, id, ledger.ExportOptions{})
		all = all && err == nil
		if err != nil {
			assert.NotErrorIs(t, err, ledger.ErrNotFound, id)
			continue
		}
		assert.Equal(t, want.LastSeq-max(want.ErasureSeq, 1)+1, exported.Events, "the bundle of %s is whole", id)
		assert.Contains(t, bundle.String(), want.Hash)
		_, err = verify.Bundle(&bundle, publicKey(t, st))
		assert.NoError(t, err, id)
	}
	return all
}

// audit reports whether the store passes. One that does must show everything.
func (h history) audit(t *testing.T, st *catalog.Store) bool {
	if _, err := st.Audit(t.Context(), ledger.AuditOptions{Saved: h.saved}); err != nil {
		return false
	}
	assert.True(t, h.export(t, st), "a sound store exports every trace")
	for id, want := range h.heads {
		assert.Equal(t, []ledger.Head{want}, summary(t, st, id).Traces)
	}
	assert.NotContains(t, storetest.Records(t, st, "gone")[0].Content.Text, "customer")
	return true
}
