package ledger_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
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

// listen returns the notices that st gives from now on.
func listen(st *catalog.Store) *[]string {
	notices := new([]string)
	st.ReportTo(ledger.Reporter{Notice: func(message string) { *notices = append(*notices, message) }})
	return notices
}

func TestWhateverUpgradesAnOldStoreSaysSoOnce(t *testing.T) {
	original := oldStore(t, 2*ledger.LinkSlice)
	for name, use := range map[string]func(*catalog.Store) error{
		"write":   func(st *catalog.Store) error { _, err := st.Append(hooked("c")); return err },
		"read":    func(st *catalog.Store) error { _, err := st.Summary("a"); return err },
		"erase":   func(st *catalog.Store) error { return st.Erase(t.Context(), "a", "asked", nil) },
		"compact": func(st *catalog.Store) error { return st.Compact(t.Context(), nil) },
		"rebuild": func(st *catalog.Store) error { return st.Rebuild(t.Context(), nil) },
	} {
		t.Run(name, func(t *testing.T) {
			st := copyOf(t, original)
			saved, notices := saveCheckpoint(t, st), listen(st)
			require.NoError(t, use(st))
			assert.False(t, hasOldIndex(t, st))

			written := storetest.Append(t, st, hooked("b"))[0].Event
			assert.EqualValues(t, 3, written.Seq)
			assert.Equal(t, "second", written.Agent)
			require.Len(t, *notices, 1)
			assert.Contains(t, (*notices)[0], "upgrading the store")
			_, err := st.Audit(t.Context(), ledger.AuditOptions{Saved: saved})
			assert.NoError(t, err)
		})
	}
}

func TestAStoppedUpgradeGoesOn(t *testing.T) {
	st := oldStore(t, 4*ledger.LinkSlice)
	var stopped *catalog.Store
	st.ReportTo(ledger.Reporter{Progress: func(string) (ledger.Progress, func()) {
		stopped = copyOf(t, st)
		return func(_, _ int64) {}, func() {}
	}})
	require.NoError(t, st.Upgrade())
	require.True(t, hasOldIndex(t, stopped))

	var done []int64
	stopped.ReportTo(ledger.Reporter{Progress: func(string) (ledger.Progress, func()) {
		return func(n, _ int64) { done = append(done, n/ledger.LinkSlice) }, func() {}
	}})
	require.NoError(t, stopped.Upgrade())
	assert.Equal(t, []int64{2, 3, 4}, done)
	assert.Equal(t, head(t, st, "b"), head(t, stopped, "b"))
}

func TestWhatIsSetAsideDuringAnUpgradeIsStoredOnce(t *testing.T) {
	assert.False(t, oldStore(t, 10).Upgrading(), "a small store takes only a moment")
	old := oldStore(t, ledger.LinkSlice)
	st := catalog.New(old.Dir(), func(d *event.Draft) error {
		d.Content.Text = strings.ReplaceAll(d.Content.Text, "hunter2", "[removed]")
		return nil
	})
	require.True(t, st.Upgrading())
	require.NoError(t, st.SetAside([]event.Draft{start("c", "third", "log in with hunter2")}))
	assert.True(t, hasOldIndex(t, st), "which waited for nothing")
	assert.NotContains(t, folderText(t, st), "hunter2")

	waiting, err := filepath.Glob(storetest.Path(st) + ".waiting-*")
	require.NoError(t, err)
	require.Len(t, waiting, 1)
	content := readFile(t, waiting[0])
	for range 2 { // as if the first process were killed before it removed the file
		require.NoError(t, os.WriteFile(waiting[0], content, 0o600))
		events := storetest.Records(t, catalog.New(st.Dir()), "c")
		require.Len(t, events, 1)
		assert.Equal(t, "log in with [removed]", events[0].Content.Text)
		assert.NoFileExists(t, waiting[0])
	}
}

func TestATamperedOldStoreIsNeverSigned(t *testing.T) {
	st := oldStore(t, 10)
	storetest.Replace(t, st, "events", "second", "forged")
	_, err := st.Append(hooked("a"))
	assert.ErrorAs(t, err, new(*ledger.TamperError))
	assert.NotEmpty(t, summary(t, st, "b").Faults)
	assert.True(t, hasOldIndex(t, st))
}

func catalogVersion(t *testing.T, st *catalog.Store) int {
	t.Helper()
	audited, err := st.Audit(t.Context(), ledger.AuditOptions{})
	require.NoError(t, err)
	return audited.Derived
}

func TestAnotherVersionOfTheCatalogStopsNothing(t *testing.T) {
	for step, notice := range map[int]string{-1: "upgrading the store's lists", +1: "a newer traceforge-mcp"} {
		st := storetest.New(t)
		fill(t, st, "a", "b")
		want, err := st.Stats(t.Context(), catalog.Filter{}, time.UTC)
		require.NoError(t, err)
		other := st.Derived(catalogVersion(t, st) + step)
		quote := func() {
			require.NoError(t, other.Update(func(tx *ledger.Tx) error {
				tx.Table.Put([]byte("?"), []byte("customer-a, in another layout"))
				tx.Sweep(tx.Size())
				return nil
			}))
		}

		quote()
		notices := listen(st)
		got, err := st.Stats(t.Context(), catalog.Filter{}, time.UTC)
		require.NoError(t, err)
		assert.Equal(t, want, got, "every trace is read again, and counted once")
		require.Len(t, *notices, 1)
		assert.Contains(t, (*notices)[0], notice)

		a := summary(t, st, "a")
		quote()
		fill(t, st, "c")
		_, err = st.Prune(t.Context(), []catalog.Summary{a}, "asked", nil)
		require.NoError(t, err)
		assert.NotContains(t, folderText(t, st), "customer-a")
	}
}

func TestAuditorsCopyIsReadAndNotChanged(t *testing.T) {
	unread := catalog.New(t.TempDir())
	fill(t, unread, "a", "b")
	for _, st := range []*catalog.Store{unread, oldStore(t, 10)} {
		require.NoError(t, os.Remove(filepath.Join(st.Dir(), "signing-key.pem")))
		before := readFile(t, storetest.Path(st))

		notices := listen(st)
		assert.Contains(t, summary(t, st, "b").Task, "customer-b")
		require.Len(t, *notices, 1)
		assert.Contains(t, (*notices)[0], "kept in memory: read the signing key")
		found, err := st.Search(t.Context(), catalog.Filter{Text: "customer-a"}, "", 10)
		require.NoError(t, err)
		assert.Equal(t, []string{"a"}, ids(found.Runs))
		_, err = st.Audit(t.Context(), ledger.AuditOptions{})
		assert.NoError(t, err)
		assert.True(t, bytes.Equal(before, readFile(t, storetest.Path(st))))
	}
}

func TestTotalsFollowEveryAcknowledgedWrite(t *testing.T) {
	st := storetest.New(t)
	for i := range int64(6) {
		id := fmt.Sprint("trace-", i%2)
		storetest.Append(t, catalog.New(st.Dir()), start(id, "agent", ""), call(id, "pay", fmt.Sprint(i)))
		stats, err := st.Stats(t.Context(), catalog.Filter{}, time.UTC)
		require.NoError(t, err)
		assert.Equal(t, min(i+1, 2), stats.Traces)
		assert.Equal(t, i+1, stats.ToolCalls)
	}
}
