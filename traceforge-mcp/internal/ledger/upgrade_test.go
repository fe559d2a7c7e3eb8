package ledger_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// oldStore returns a store with format 1's index, of at least so many events. Its
// first trace is "a", and its last is "b".
func oldStore(t *testing.T, events int) *catalog.Store {
	t.Helper()
	st := catalog.New(t.TempDir())
	drafts := []event.Draft{start("a", "first", "customer-a")}
	for i := range events {
		drafts = append(drafts, hooked(fmt.Sprint("filler-", i/100)))
	}
	storetest.Append(t, st, append(drafts, start("b", "second", "customer-b"), hooked("b"))...)
	require.NoError(t, st.Downgrade())
	return catalog.New(st.Dir())
}

func hasOldIndex(t *testing.T, st *catalog.Store) (has bool) {
	t.Helper()
	storetest.Edit(t, st, func(tx *bbolt.Tx) error { has = tx.Bucket([]byte("index")) != nil; return nil })
	return has
}

func forgetTrace(t *testing.T, st *catalog.Store, id string) {
	t.Helper()
	storetest.Edit(t, st, func(tx *bbolt.Tx) error { return tx.Bucket([]byte("index")).Delete([]byte("i" + id)) })
}

func TestSmallOldStoreIsUpgradedFromItsEventsAlone(t *testing.T) {
	st := oldStore(t, 10)
	forgetTrace(t, st, "b")

	written := storetest.Append(t, st, hooked("b"))[0].Event
	assert.EqualValues(t, 3, written.Seq)
	assert.Equal(t, "second", written.Agent)
	assert.False(t, hasOldIndex(t, st))
	_, err := st.Audit(t.Context(), ledger.AuditOptions{})
	assert.NoError(t, err)
}

func TestLargeOldStore(t *testing.T) {
	original := oldStore(t, ledger.LinkSlice)

	t.Run("a write does not wait for the upgrade", func(t *testing.T) {
		st := copyOf(t, original)
		saved := saveCheckpoint(t, st)
		assert.EqualValues(t, 3, storetest.Append(t, st, hooked("b"))[0].Event.Seq)
		assert.True(t, hasOldIndex(t, st))

		assert.EqualValues(t, 3, summary(t, st, "b").Traces[0].LastSeq)
		assert.False(t, hasOldIndex(t, st))
		_, err := st.Audit(t.Context(), ledger.AuditOptions{Saved: saved})
		assert.NoError(t, err)
	})

	t.Run("a chain that its index hid is never signed as whole", func(t *testing.T) {
		st := copyOf(t, original)
		forgetTrace(t, st, "b")
		storetest.Append(t, st, hooked("b"))

		_, err := st.Export(io.Discard, "b", ledger.ExportOptions{})
		assert.ErrorContains(t, err, "second chain")
		_, err = st.Audit(t.Context(), ledger.AuditOptions{})
		assert.ErrorAs(t, err, new(*ledger.TamperError))
	})
}

func TestAuditorsCopyIsReadAndNotChanged(t *testing.T) {
	unread := catalog.New(t.TempDir())
	fill(t, unread, "a", "b")
	for _, st := range []*catalog.Store{unread, oldStore(t, 10)} {
		require.NoError(t, os.Remove(filepath.Join(st.Dir(), "signing-key.pem")))
		before := readFile(t, storetest.Path(st))

		assert.Contains(t, summary(t, st, "b").Task, "customer-b")
		found, err := st.Ledger.Search(t.Context(), ledger.Query{Text: "customer-a", Limit: 10})
		require.NoError(t, err)
		assert.Equal(t, []string{"a"}, ids(found.Traces))
		_, err = st.Audit(t.Context(), ledger.AuditOptions{})
		assert.NoError(t, err)
		assert.True(t, bytes.Equal(before, readFile(t, storetest.Path(st))))
	}
}

func TestAnotherVersionOfTheReading(t *testing.T) {
	st := storetest.New(t)
	fill(t, st, "a", "b")
	want, err := st.Ledger.Stats()
	require.NoError(t, err)

	require.NoError(t, st.SetReading(run.Version-1))
	got, err := st.Ledger.Stats()
	require.NoError(t, err)
	assert.Equal(t, want, got, "every trace is read again, and counted once")

	require.NoError(t, st.SetReading(run.Version+1))
	_, err = st.Ledger.Stats()
	assert.Contains(t, hint.Of(err), "upgrade")
	storetest.Append(t, st, hooked("c"))
}

func TestTotalsFollowEveryAcknowledgedWrite(t *testing.T) {
	st := storetest.New(t)
	for i := range int64(6) {
		id := fmt.Sprint("trace-", i%2)
		storetest.Append(t, catalog.New(st.Dir()), start(id, "agent", ""), call(id, "pay", fmt.Sprint(i)))
		stats, err := st.Ledger.Stats()
		require.NoError(t, err)
		assert.Equal(t, min(i+1, 2), stats.Traces)
		assert.Equal(t, i+1, stats.ToolCalls)
	}
}

func TestRefreshAheadLeavesLongTracesToTheNextRead(t *testing.T) {
	st := catalog.New(t.TempDir())
	fill(t, st, "before")
	storetest.Append(t, st, slices.Repeat([]event.Draft{hooked("long")}, ledger.RoundEvents+1)...)
	fill(t, st, "after")
	require.NoError(t, st.RefreshAhead(t.Context()))
	assert.Equal(t, []string{"long"}, st.Unread())
	assert.EqualValues(t, ledger.RoundEvents+1, summary(t, st, "long").Traces[0].LastSeq)
	assert.Empty(t, st.Unread())
}

func TestAVeryLongTraceIsExportedWithoutBeingRead(t *testing.T) {
	st := catalog.New(t.TempDir())
	storetest.Append(t, st, slices.Repeat([]event.Draft{hooked("long")}, ledger.RoundEvents+1)...)
	fill(t, st, "other")
	exported, err := st.Export(io.Discard, "long", ledger.ExportOptions{})
	require.NoError(t, err)
	assert.EqualValues(t, ledger.RoundEvents+1, exported.Events)
	assert.Equal(t, []string{"long"}, st.Unread())

	storetest.Append(t, st, turn("long", otlpID("turn", 1), time.Now()))
	exported, err = st.Export(io.Discard, "long", ledger.ExportOptions{})
	require.NoError(t, err)
	assert.Equal(t, 2, exported.Traces, "a session is still exported whole")
}

func TestOneTraceIsErasedWhileManyAreUnread(t *testing.T) {
	st := catalog.New(t.TempDir())
	storetest.Append(t, st, slices.Repeat([]event.Draft{hooked("long")}, ledger.RoundEvents+1)...)
	fill(t, st, "a")
	require.NoError(t, st.Erase(t.Context(), "a", "asked", nil))
	assert.Equal(t, []string{"long", "a"}, st.Unread())
	assert.NotContains(t, folderText(t, st), "customer-a")
	assert.EqualValues(t, 2, summary(t, st, "a").ToolCalls)

	storetest.Append(t, st, hooked("session"))
	summary(t, st, "session")
	assert.Empty(t, st.Unread(), "any other trace may belong to that session")
}
