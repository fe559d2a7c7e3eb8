package handover_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/handover"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/witnesstest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/witness"
	"agent-evidence.example/mcp.git/verify"
)

// february ends before the test witness's clock starts.
var february = verify.Selection{
	Agent: "refunds",
	Since: time.Date(2026, time.February, 1, 0, 0, 0, 0, time.UTC), Until: time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC),
}

// say records a prompt, some days into February.
func say(t *testing.T, st *catalog.Store, id, agent string, day int) {
	t.Helper()
	storetest.Append(t, st, event.Draft{
		Event: event.Event{
			TraceID: id, Agent: agent, Kind: event.Prompt, Channel: event.MCP, Time: february.Since.AddDate(0, 0, day),
		},
		Content: event.Content{Text: storetest.Secret(id)},
	})
}

func export(t *testing.T, st *catalog.Store, options handover.Options) (dir string, _ *handover.Result) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "folder")
	result, err := handover.Write(t.Context(), st, dir, options)
	require.NoError(t, err)
	return dir, result
}

func check(t *testing.T, st *catalog.Store, dir string, required verify.Required) (*verify.Summary, error) {
	t.Helper()
	key, err := st.PublicKey()
	require.NoError(t, err)
	return verify.Folder(os.DirFS(dir), key, required)
}

func cosign(t *testing.T, st *catalog.Store, w *witnesstest.Party) {
	t.Helper()
	party, err := witness.NewParty(verify.Cosignature, w.URL, nil)
	require.NoError(t, err)
	round, err := witness.Ask(t.Context(), st, []witness.Party{party})
	require.NoError(t, err)
	require.NoError(t, round.Answers[0].Err)
}

func everything(t *testing.T, dir string) string {
	var all strings.Builder
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		all.Write(data)
		return err
	}))
	return all.String()
}

func ids(r *handover.Result) (all []string) {
	for _, run := range r.Runs {
		all = append(all, run.ID)
	}
	return all
}

func TestAFolderHoldsThePeriodAndNoOtherContent(t *testing.T) {
	st, w := storetest.New(t), witnesstest.Witness(t, "w.example")
	say(t, st, "january", "winter-agent", -3)
	say(t, st, "straddles", "refunds", -1)
	say(t, st, "billing", "billing", 2)
	say(t, st, "straddles", "refunds", 1)
	say(t, st, "../erased", "refunds", 5)
	say(t, st, "march", "refunds", 28)
	require.NoError(t, st.Erase(t.Context(), "../erased", "", nil))
	cosign(t, st, w)

	dir, result := export(t, st, handover.Options{Selection: february})
	assert.Equal(t, []string{"straddles", "../erased"}, ids(result))
	assert.Len(t, result.Vouchers, 1)
	summary, err := check(t, st, dir, verify.Required{Attesters: []verify.Attester{w.Attester}})
	require.NoError(t, err)
	assert.Equal(t, []int64{7, 3}, []int64{summary.Period.LogSize, summary.Period.Events})
	assert.Equal(t, []int{2, 1}, []int{summary.Period.Late, summary.Period.Erased})
	assert.Empty(t, summary.Period.Unlisted)

	all := everything(t, dir)
	assert.Regexp(t, `\.\./erased +refunds +refunds +active +1 +late,erased +runs/trace\.`, all)
	assert.Contains(t, all, storetest.Secret("straddles"))
	for _, hidden := range []string{"january", "billing", "../erased", "march"} {
		assert.NotContains(t, all, storetest.Secret(hidden))
	}
	assert.NotContains(t, all, "winter-agent", "outside the period, not even the agent's name is shown")
}

func TestARunIsLateOnlyIfRecordedAfterThePeriod(t *testing.T) {
	st := storetest.New(t)
	say(t, st, "t", "refunds", 1)
	for until, late := range map[time.Time]bool{february.Until: true, time.Now().Add(time.Hour): false} {
		_, result := export(t, st, handover.Options{Selection: verify.Selection{Until: until}})
		assert.Equal(t, late, result.Runs[0].Late)
	}
}

func TestARunIsIncludedByAnyAgentThatItSeals(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st, event.Draft{
		Event: event.Event{TraceID: "t", Agent: "service", Kind: event.Span, SpanID: "0123456789abcdef", Channel: event.OTLP},
	}, event.Draft{
		Event: event.Event{TraceID: "t", Agent: "planner", Kind: event.Start, Channel: event.MCP},
	})
	read, err := st.Summary("t")
	require.NoError(t, err)
	require.Equal(t, "planner", read.Agent)

	for agent, runs := range map[string]int{"service": 1, "planner": 1, "plan": 0} {
		dir, result := export(t, st, handover.Options{Selection: verify.Selection{Agent: agent}})
		assert.Len(t, result.Runs, runs, agent)
		_, err := check(t, st, dir, verify.Required{})
		assert.NoError(t, err)
	}
}

func TestAFolderIsOfTheLogAsItWasAtTheStart(t *testing.T) {
	st := storetest.New(t)
	say(t, st, "first", "refunds", 1)
	say(t, st, "second", "refunds", 2)
	dir, result := export(t, st, handover.Options{Selection: february, Progress: func(int64, int64) {
		say(t, st, "second", "refunds", 3)
		say(t, st, "third", "refunds", 3)
	}})
	assert.Equal(t, int64(2), result.Events)
	_, err := check(t, st, dir, verify.Required{})
	require.NoError(t, err)

	dir = filepath.Join(t.TempDir(), "folder")
	_, err = handover.Write(t.Context(), st, dir, handover.Options{Selection: february, Progress: func(int64, int64) {
		require.NoError(t, st.Erase(t.Context(), "second", "", nil))
	}})
	assert.ErrorContains(t, err, "erased during the export")
	assert.NoDirExists(t, dir)
}

func TestThreatLogCutAtAnEarlyCosignature(t *testing.T) {
	st, w := storetest.New(t), witnesstest.Witness(t, "w.example")
	say(t, st, "t", "refunds", 1)
	cosign(t, st, w)
	options := handover.Options{Selection: verify.Selection{Until: witnesstest.Epoch.Add(time.Minute)}}
	witnessed := verify.Required{Attesters: []verify.Attester{w.Attester}}

	dir, result := export(t, st, options)
	assert.Empty(t, result.Vouchers)
	_, err := check(t, st, dir, witnessed)
	assert.ErrorIs(t, err, verify.ErrNotAttested)

	cosign(t, st, w) // the same checkpoint, once the period is over
	dir, result = export(t, st, options)
	assert.Len(t, result.Vouchers, 1)
	_, err = check(t, st, dir, witnessed)
	assert.NoError(t, err)
	_, err = st.AuditAttestations(t.Context(), nil, witnessed.Attesters)
	assert.NoError(t, err)
}

func TestThreatPeriodExportedFromARestoredBackup(t *testing.T) {
	st, restored := storetest.New(t), t.TempDir()
	say(t, st, "kept", "refunds", 1)
	require.NoError(t, os.CopyFS(restored, os.DirFS(st.Dir())))
	say(t, st, "dropped", "refunds", 2)
	saved, _, err := st.SignedCheckpoint()
	require.NoError(t, err)

	forged := catalog.New(restored)
	for _, want := range []verify.Verdict{verify.Unreadable, verify.Tampered} { // shorter than the saved log, and then as long
		dir, _ := export(t, forged, handover.Options{Selection: february})
		_, err = check(t, forged, dir, verify.Required{Saved: &saved})
		assert.Equal(t, want, verify.VerdictOf(err))
		say(t, forged, "filler", "other", 2)
	}
	_, err = handover.Write(t.Context(), forged, t.TempDir(), handover.Options{Saved: &saved})
	assert.ErrorAs(t, err, new(*ledger.TamperError))
}

func TestADamagedEventOfAnotherRunIsNotSigned(t *testing.T) {
	st := catalog.New(t.TempDir())
	say(t, st, "other", "billing", 1)
	say(t, st, "ours", "refunds", 1)
	storetest.Replace(t, st, "events", "billing", "bulling")
	dir := t.TempDir()
	_, err := handover.Write(t.Context(), st, dir, handover.Options{Selection: february})
	assert.ErrorAs(t, err, new(*ledger.TamperError))
	assert.Empty(t, everything(t, dir))
}

func TestWhereAFolderCannotGo(t *testing.T) {
	st, used := storetest.New(t), t.TempDir()
	say(t, st, "t", "refunds", 1)
	require.NoError(t, os.WriteFile(filepath.Join(used, verify.IndexFile), []byte("mine"), 0o600))
	for dir, want := range map[string]string{used: "is not empty", filepath.Join(st.ExportsDir(), "month"): "inside the store's folder"} {
		_, err := handover.Write(t.Context(), st, dir, handover.Options{})
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, "mine", everything(t, used))
}
