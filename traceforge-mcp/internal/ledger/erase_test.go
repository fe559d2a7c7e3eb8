package ledger_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/verify"
)

func folderText(t *testing.T, st *catalog.Store) string {
	return string(storetest.Remains(t, st.Dir()))
}

// fillMany records enough for a pass to take several slices.
func fillMany(t *testing.T, st *catalog.Store) {
	t.Helper()
	var drafts []event.Draft
	for i := range 1500 {
		drafts = append(drafts, refund(fmt.Sprint("many-", i))...)
	}
	storetest.Append(t, st, drafts...)
}

func TestEraseLeavesTheEvidenceAndNoContent(t *testing.T) {
	st := storetest.New(t)
	fill(t, st, "a", "b")
	saved, before := saveCheckpoint(t, st), storetest.Records(t, st, "a")

	require.NoError(t, st.Erase(t.Context(), "a", "request 17", nil))
	assert.NotContains(t, folderText(t, st), "customer-a")
	assert.Contains(t, folderText(t, st), "customer-b")

	after := storetest.Records(t, st, "a")
	require.Len(t, after, 5)
	for i, r := range before {
		assert.Equal(t, r.Event, after[i].Event)
		assert.True(t, after[i].Erased)
		assert.Empty(t, after[i].Faults)
	}
	assert.Equal(t, event.Erasure, after[4].Kind)
	assert.Equal(t, "request 17", after[4].Content.Text)
	assert.False(t, after[4].Late)

	audited, err := st.Audit(t.Context(), ledger.AuditOptions{Saved: saved})
	require.NoError(t, err)
	assert.EqualValues(t, 4, audited.Erased)
	bundle := export(t, st, "a", nil)
	assert.Contains(t, bundle.String(), before[3].Hash, "the slice commits to what went before")
	_, err = verify.Bundle(bundle, publicKey(t, st))
	assert.NoError(t, err)
}

func TestFiguresOutliveAnErasureAndTheStoryDoesNot(t *testing.T) {
	st := storetest.New(t)
	fill(t, st, "a")
	before := summary(t, st, "a")
	require.NotEmpty(t, before.Task)

	require.NoError(t, st.Erase(t.Context(), "a", "asked", nil))
	after := summary(t, st, "a")
	assert.Zero(t, after.Story)
	assert.Equal(t, before.Counts, after.Counts)
	assert.Equal(t, before.Tools, after.Tools)

	storetest.Append(t, st, call("a", "issue_refund", "{}"))
	assert.EqualValues(t, 2, summary(t, st, "a").Tools["issue_refund"].ToolCalls)
}

func TestImportingAgainRestoresNothing(t *testing.T) {
	st := storetest.New(t)
	keyed, span := start("a", "agent", "customer-a"), start("a", "agent", "customer-a")
	keyed.Key, span.SpanID = "row 1", "00f067aa0ba902b7"
	storetest.Append(t, st, keyed, span)
	require.NoError(t, st.Erase(t.Context(), "a", "asked", nil))

	storetest.Append(t, st, keyed, span)
	assert.NotContains(t, folderText(t, st), "customer-a")
}

func TestTraceCanBeErasedAgain(t *testing.T) {
	st := storetest.New(t)
	fill(t, st, "a")
	require.NoError(t, st.Erase(t.Context(), "a", "first reason", nil))
	storetest.Append(t, st, call("a", "x", `"afterwards"`))
	require.NoError(t, st.Erase(t.Context(), "a", "second reason", nil))

	assert.NotContains(t, folderText(t, st), "afterwards")
	_, err := verify.Bundle(export(t, st, "a", nil), publicKey(t, st))
	assert.NoError(t, err)
}

func TestWritersLoseNothingToLongJobs(t *testing.T) {
	st := storetest.New(t)
	fillMany(t, st)
	backup := filepath.Join(t.TempDir(), "traces.db")

	stop := keepWriting(t, catalog.New(st.Dir()), "busy")
	_, auditErr := st.Audit(t.Context(), ledger.AuditOptions{})
	copied, backupErr := st.Backup(t.Context(), backup, nil)
	eraseErr, rebuildErr := st.Erase(t.Context(), "many-7", "asked", nil), st.Rebuild(t.Context(), nil)
	acknowledged := stop()

	for _, err := range []error{auditErr, backupErr, eraseErr, rebuildErr} {
		require.NoError(t, err)
	}
	assert.Equal(t, acknowledged, head(t, st, "busy").LastSeq)
	restored, err := catalog.New(filepath.Dir(backup)).Audit(t.Context(), ledger.AuditOptions{Key: publicKey(t, st)})
	require.NoError(t, err)
	assert.Equal(t, copied, restored.Events)
	assert.Greater(t, copied, int64(6000))
}

func TestBackupReplacesNoFile(t *testing.T) {
	st := storetest.New(t)
	fill(t, st, "a")
	_, err := st.Backup(t.Context(), storetest.Path(st), nil)
	assert.ErrorIs(t, err, fs.ErrExist)
}

func TestTamperedStoreIsNotRewritten(t *testing.T) {
	st := catalog.New(t.TempDir())
	fill(t, st, "a", "b")
	storetest.Replace(t, st, "payloads", "customer-b", "customer-x")
	before := allValues(t, st)

	assert.ErrorAs(t, st.Erase(t.Context(), "b", "to hide the edit", nil), new(*ledger.TamperError))
	assert.ErrorAs(t, st.Rebuild(t.Context(), nil), new(*ledger.TamperError))
	after := allValues(t, st)
	for at, value := range before {
		if at.bucket != "links" && at.key != "state" { // reading a trace moves the index on
			assert.Equal(t, value, after[at], at)
		}
	}
	assert.NoFileExists(t, storetest.Path(st)+".new")
}

func TestPruneGoesByWhenATraceWasLastRecorded(t *testing.T) {
	st := storetest.New(t)
	now := time.Now()
	st.SetClock(func() time.Time { return now.AddDate(-1, 0, 0) })
	fill(t, st, "old", "reviewed", "revived")
	st.SetClock(time.Now)
	imported := start("imported", "agent", "customer-imported")
	imported.Time = now.AddDate(-2, 0, 0)
	compared := event.Draft{Event: event.Event{TraceID: "old", Kind: event.Comparison, Channel: event.CLI}}
	storetest.Append(t, st, imported, compared, call("reviewed", "x", "{}"))

	expired, err := st.Expired(t.Context(), now.AddDate(0, -7, 0))
	require.NoError(t, err)
	require.Equal(t, []string{"revived", "old"}, ids(expired))

	storetest.Append(t, st, call("revived", "x", `"written in the meantime"`))
	erased, err := st.Prune(t.Context(), expired, "retention", nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"old"}, ids(erased))
	assert.NotContains(t, folderText(t, st), "customer-old")
	assert.Contains(t, folderText(t, st), "customer-revived")

	expired, err = st.Expired(t.Context(), now.AddDate(1, 0, 0))
	require.NoError(t, err)
	assert.NotContains(t, ids(expired), "old", "it has no content left")
}

func TestEraseRemovesWhatAnOlderBuildsKilledExportLeft(t *testing.T) {
	st := storetest.New(t)
	fill(t, st, "a")
	require.NoError(t, os.Mkdir(st.ExportsDir(), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(st.ExportsDir(), ".a.json.4711"), []byte("customer-a"), 0o600))
	require.NoError(t, st.Erase(t.Context(), "a", "asked", nil))
	assert.NotContains(t, folderText(t, st), "customer-a")
}

func TestStoreKnowsItsOwnFiles(t *testing.T) {
	st, elsewhere := storetest.New(t), t.TempDir()
	fill(t, st, "a")
	require.NoError(t, os.Symlink(st.Dir(), filepath.Join(elsewhere, "folder")))
	require.NoError(t, os.Link(filepath.Join(st.Dir(), "signing-key.pem"), filepath.Join(elsewhere, "linked")))
	for path, own := range map[string]bool{
		filepath.Join(st.Dir(), "secrets.json"):            true,
		filepath.Join(st.Dir(), "traces.db.new"):           true,
		filepath.Join(elsewhere, "folder", "SECRETS.json"): true,
		filepath.Join(st.Dir(), "token"):                   true,
		filepath.Join(st.Dir(), "tokens", "new.json"):      true,
		filepath.Join(elsewhere, "linked"):                 true,
		filepath.Join(elsewhere, "secrets.json"):           false,
		filepath.Join(st.Dir(), "bundle.json"):             false,
		st.ExportPath("a"):                                 false,
	} {
		assert.Equal(t, own, st.Owns(path), path)
	}
}
