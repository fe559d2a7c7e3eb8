package ledger_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/verify"
)

// talk records conversations by turns, as agents that run at once do. It returns
// how many bytes were said.
func talk(t *testing.T, st *catalog.Store, turns int, ids ...string) (said int64) {
	t.Helper()
	drafts := make([]event.Draft, turns*len(ids))
	for i, id := range ids {
		for turn, d := range storetest.Conversation(id, turns) {
			drafts[turn*len(ids)+i], said = d, said+int64(d.Content.Size())
		}
	}
	storetest.Append(t, st, drafts...)
	return said
}

func used(t *testing.T, st *catalog.Store) int64 {
	t.Helper()
	size, free, err := st.Space()
	require.NoError(t, err)
	return size - free - 64*int64(os.Getpagesize()) // the reserve for an erasure
}

func search(t *testing.T, st *catalog.Store, text string) []catalog.Summary {
	t.Helper()
	found, err := st.Search(t.Context(), catalog.Filter{Text: text}, "", 100)
	require.NoError(t, err)
	return found.Runs
}

func TestRepeatedHistoryIsStoredSmallAndExportedWhole(t *testing.T) {
	st := storetest.New(t)
	said := talk(t, st, 50, "a", "b", "c")
	assert.Less(t, used(t, st), said/10)

	for i, r := range storetest.Records(t, catalog.New(st.Dir()), "b") {
		require.Empty(t, r.Faults)
		require.Len(t, r.Content.Text, (i+1)*len(storetest.Conversation("b", 1)[0].Content.Text))
	}
	bundle := export(t, st, "b", nil)
	assert.Greater(t, int64(bundle.Len()), said/3)
	_, err := verify.Bundle(bundle, publicKey(t, st))
	assert.NoError(t, err)
}

func TestDamagedCompressedPayloadIsAFaultAndHidesNoResult(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"cut short":      func(value []byte) []byte { return value[:len(value)/2] },
		"claims 2^40":    func(value []byte) []byte { return append([]byte{1, 0, 128, 128, 128, 128, 128, 32}, value[4:]...) },
		"names no base":  func(value []byte) []byte { return append([]byte{1, 9}, value[2:]...) },
		"is only a mark": func(value []byte) []byte { return value[:1] },
	} {
		t.Run(name, func(t *testing.T) {
			s := &scene{Store: catalog.New(t.TempDir()), t: t}
			talk(t, s.Store, 3, "b", "c")
			require.NoError(t, s.Refresh(t.Context()))
			s.change("payloads", key(0, 1), damage)

			s.requireAuditNamesB(1)
			assert.Contains(t, s.audit(nil)[0].Problem, "compressed content is damaged")
			s.assertReadsCatch("b")
			assert.True(t, s.readsSound("c"))
			found := search(t, s.Store, storetest.Secret("b"))
			require.Equal(t, []string{"b"}, ids(found))
			assert.NotEmpty(t, found[0].Faults)
		})
	}
}

// storedFilter returns the filter of words that the store holds for a conversation.
func storedFilter(t *testing.T, st *catalog.Store, id string) []byte {
	t.Helper()
	var texts words.Collector
	for _, r := range storetest.Records(t, st, id) {
		texts.Add(r.Content.Text)
	}
	for _, name := range summary(t, st, id).Names() {
		texts.Add(name)
	}
	require.True(t, bytes.Contains(readFile(t, storetest.Path(st)), texts.Filter()))
	return texts.Filter()
}

func TestDamagedFilterIsFoundAndMended(t *testing.T) {
	s := &scene{Store: catalog.New(t.TempDir()), t: t}
	talk(t, s.Store, 3, "a", "b")
	filter := storedFilter(t, s.Store, "a")
	storetest.Replace(t, s.Store, "records", string(filter), string(make([]byte, len(filter))))

	_, err := s.Search(t.Context(), catalog.Filter{Text: storetest.Secret("a")}, "", 10)
	assert.ErrorContains(t, err, "index is corrupt")
	assert.NotEmpty(t, s.audit(nil))

	require.NoError(t, s.Rebuild(t.Context(), nil))
	assert.Equal(t, []string{"a"}, ids(search(t, s.Store, storetest.Secret("a"))))
	assert.Empty(t, s.audit(nil))
}

func TestFilterSignedByTheKeysHolderIsAudited(t *testing.T) {
	s := &scene{Store: catalog.New(t.TempDir()), t: t}
	talk(t, s.Store, 3, "a")
	summary(t, s.Store, "a")
	require.NoError(t, s.Derived(catalogVersion(t, s.Store)).Update(func(tx *ledger.Tx) error {
		for key := range tx.Table.Ascend([]byte("w"), []byte("w")) {
			tx.Table.Put(key, []byte{0})
		}
		return nil
	}))
	require.Empty(t, search(t, s.Store, storetest.Secret("a")))
	faults := s.audit(saveCheckpoint(t, s.Store))
	require.Len(t, faults, 1)
	assert.Contains(t, faults[0].Problem, "filter of words")
}

func TestSearchFollowsWritesAndPassesOverManyRecords(t *testing.T) {
	st := storetest.New(t)
	fillMany(t, st)
	assert.Equal(t, []string{"many-0"}, ids(search(t, st, "MER-MANY-0")))
	assert.Empty(t, search(t, st, "afterthought"))
	storetest.Append(t, st, call("many-3", "x", `"an afterthought"`))
	assert.Equal(t, []string{"many-3"}, ids(search(t, st, "erthou")))
}

func TestEraseLeavesNothingToUnpackOrToGuessFrom(t *testing.T) {
	st := storetest.New(t)
	talk(t, st, 20, "before", "gone", "after")
	stored := [][]byte{storedFilter(t, st, "gone")}
	storetest.Edit(t, st, func(tx *bbolt.Tx) error {
		for seq := range uint64(20) {
			stored = append(stored, bytes.Clone(tx.Bucket([]byte("payloads")).Get(key(1, seq+1))))
		}
		return nil
	})
	require.True(t, bytes.Contains(storetest.Remains(t, st.Dir()), []byte(storetest.Secret("gone"))))

	require.NoError(t, st.Erase(t.Context(), "gone", "asked", nil))
	storetest.Append(t, st, storetest.Conversation("after", 21)[20])
	assert.Empty(t, search(t, st, storetest.Secret("gone")))
	remains := storetest.Remains(t, st.Dir())
	assert.False(t, bytes.Contains(remains, []byte(storetest.Secret("gone"))))
	for i, value := range stored {
		for at := 100; at+32 < len(value)-64; at += 128 { // frames start and end alike
			require.False(t, bytes.Contains(remains, value[at:at+32]), "value %d, byte %d", i, at)
		}
	}
	assert.Equal(t, []string{"after"}, ids(search(t, st, storetest.Secret("after"))))
}

func TestWriteAfterAnErasureBuildsOnNothingErased(t *testing.T) {
	st, drafts := storetest.New(t), storetest.Conversation("a", 3)
	storetest.Append(t, st, drafts[:2]...)
	require.NoError(t, catalog.New(st.Dir()).Erase(t.Context(), "a", "asked", nil))
	storetest.Append(t, st, drafts[2])
	last := storetest.Records(t, st, "a")[3]
	assert.Empty(t, last.Faults)
	assert.Equal(t, drafts[2].Content.Text, last.Content.Text)
}

func TestCompactGivesPrunedSpaceBack(t *testing.T) {
	st := storetest.New(t)
	for i := range 20 {
		talk(t, st, 20, fmt.Sprint("old-", i))
	}
	expired, err := st.Expired(t.Context(), summary(t, st, "old-19").Recorded())
	require.NoError(t, err)
	_, err = st.Prune(t.Context(), expired, "retention", nil)
	require.NoError(t, err)
	before, _, err := st.Space()
	require.NoError(t, err)

	require.NoError(t, st.Compact(t.Context(), nil))
	after, _, err := st.Space()
	require.NoError(t, err)
	assert.Less(t, after, before*6/10)
	assert.Equal(t, []string{"old-19"}, ids(search(t, st, "secret-of")))
}

// halfCompacted returns a store of format 1 whose compaction was stopped, and how
// many bytes were said in it.
func halfCompacted(t *testing.T) (st *catalog.Store, said int64) {
	t.Helper()
	st = storetest.New(t)
	said = talk(t, st, 80, "a", "b", "c", "d")
	require.NoError(t, st.Downgrade())
	st = catalog.New(st.Dir())
	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, st.Compact(ctx, func(_, _ int64) { cancel() }), context.Canceled)
	require.FileExists(t, storetest.Path(st)+".compacting")
	return catalog.New(st.Dir()), said
}

// compactFrom compacts, and returns how many events were done after the first slice.
func compactFrom(t *testing.T, st *catalog.Store) (first int64) {
	t.Helper()
	require.NoError(t, st.Compact(t.Context(), func(done, _ int64) { first = cmp.Or(first, done) }))
	assert.NoFileExists(t, storetest.Path(st)+".compacting")
	return first
}

func TestCompactPacksAnOldStoreAndGoesOnWhereItStopped(t *testing.T) {
	st, said := halfCompacted(t)
	require.Greater(t, used(t, st), said)
	saved, afresh := saveCheckpoint(t, st), copyOf(t, st)
	require.NoError(t, os.Remove(storetest.Path(afresh)+".compacting"))

	stop := keepWriting(t, catalog.New(st.Dir()), "busy")
	resumed := compactFrom(t, st)
	assert.Equal(t, stop(), head(t, st, "busy").LastSeq)
	assert.Greater(t, resumed, compactFrom(t, afresh))
	assert.Less(t, used(t, afresh), said/10)

	_, err := st.Audit(t.Context(), ledger.AuditOptions{Saved: saved})
	require.NoError(t, err)
	_, err = st.Export(io.Discard, "c", ledger.ExportOptions{Saved: saved})
	assert.NoError(t, err)
}

func TestCompactDoesNotGoOnWithABadCopy(t *testing.T) {
	original, _ := halfCompacted(t)
	other, _ := halfCompacted(t)
	for name, spoil := range map[string]func(path string) error{
		"cut off": func(path string) error { return os.Truncate(path, 20_000) },
		"another store's": func(path string) error {
			return os.WriteFile(path, readFile(t, storetest.Path(other)+".compacting"), 0o600)
		},
		"edited": func(path string) error {
			return os.WriteFile(path, bytes.ReplaceAll(readFile(t, path), []byte("talker"), []byte("forger")), 0o600)
		},
	} {
		st := copyOf(t, original)
		require.NoError(t, spoil(storetest.Path(st)+".compacting"))
		compactFrom(t, st)
		_, err := st.Audit(t.Context(), ledger.AuditOptions{})
		assert.NoError(t, err, name)
	}

	require.NoError(t, original.Erase(t.Context(), "a", "asked", nil))
	compactFrom(t, original)
	assert.False(t, bytes.Contains(storetest.Remains(t, original.Dir()), []byte(storetest.Secret("a"))))
}
