package migrate

import (
	"database/sql"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/price"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// oldServer returns a database that is still open, so that all of its rows are
// in the write-ahead log.
func oldServer(t *testing.T) (path string, exec func(string)) {
	path = filepath.Join(t.TempDir(), "traces.db")
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	exec = func(statements string) {
		_, err := db.Exec(statements)
		require.NoError(t, err)
	}
	script, err := os.ReadFile("testdata/old.sql")
	require.NoError(t, err)
	exec(string(script))
	return path, exec
}

func files(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	contents := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		contents[entry.Name()] = string(data)
	}
	return contents
}

func noProgress(_, _ int64) {}

// imported runs an import that must succeed, and must leave the source alone.
func imported(t *testing.T, st *catalog.Store, path string) Report {
	t.Helper()
	before := files(t, filepath.Dir(path))
	report, err := Import(t.Context(), st, path, noProgress)
	require.NoError(t, err)
	assert.True(t, maps.Equal(before, files(t, filepath.Dir(path))), "the source is unchanged")
	return report
}

func TestTraceKeepsItsIdsAndTimes(t *testing.T) {
	path, _ := oldServer(t)
	st := storetest.New(t, price.Filter(t.TempDir()))
	assert.Equal(t, Report{Traces: 2, Spans: 2, ToolCalls: 6, Decisions: 3, Ends: 1}, imported(t, st, path))

	trace, err := st.Summary("done")
	require.NoError(t, err)
	assert.Equal(t, "billing", trace.Agent)
	assert.Equal(t, event.Partial, trace.Outcome)
	assert.Equal(t, time.Date(2026, 1, 2, 3, 4, 0, 1e6, time.UTC), trace.Started)
	assert.Equal(t, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), trace.Ended)
	assert.Equal(t, 0.003702, trace.Cost.USD())

	records := storetest.Records(t, st, "done")
	require.Len(t, records, 7)
	for i, content := range []event.Content{
		{Text: "refund order 7", Metadata: `{"z":1,"a":2}`},
		{Name: "look up", Metadata: `{"k":1}`},
		{Input: `{"id":7}`, Output: "found"},
		{Action: "refund half", Text: "opened box", Alternatives: []string{"refuse", "refund all"}, Confidence: "0.85"},
		{Input: "{}"},
		{Text: "half of it"},
		{Input: "{}"},
	} {
		assert.Equal(t, content, records[i].Content)
		assert.Equal(t, event.Import, records[i].Channel)
		assert.Equal(t, records[i].Tool == "after_the_end", records[i].Late)
	}
	assert.Equal(t, "look-up", records[1].SpanID)
	assert.Equal(t, "look-up", records[2].ParentID)
	assert.Equal(t, 1500*time.Microsecond, records[2].Duration)
	assert.Equal(t, event.TimedOut, records[4].Status)
}

func TestNothingOddIsLost(t *testing.T) {
	path, _ := oldServer(t)
	st := storetest.New(t)
	imported(t, st, path)
	records := storetest.Records(t, st, "odd")
	require.Len(t, records, 6)
	span, negative, half, long, decision := records[1], records[2], records[3], records[4], records[5]

	assert.Equal(t, "look-up", span.ParentID)
	assert.Equal(t, "look-up", negative.ParentID)
	assert.Equal(t, "a\x00b", negative.Content.Output)
	assert.Zero(t, negative.Usage)
	assert.JSONEq(t, `{"original":{"tokens_used":"-5","duration_ms":"-1.5"}}`, negative.Content.Extra)
	assert.Equal(t, "a\uFFFDb", half.Content.Output)
	assert.Contains(t, half.Content.Input, `\ud83d`)
	assert.JSONEq(t, `{"original":{"tokens_used":"1e+20"},"invalid_utf8":[{"column":"result_preview","offset":1,"hex":"eda0bd"}]}`, half.Content.Extra)
	assert.JSONEq(t, `{"original":{"tool_name":"`+strings.Repeat("n", 2000)+`"}}`, long.Content.Extra)
	assert.Equal(t, []string{"\uFFFD"}, decision.Content.Alternatives)
	assert.JSONEq(t, `{"original":{"alternatives_json":"[\"\\ud83d\"]"}}`, decision.Content.Extra)
	assert.JSONEq(t, `{"original":{"timestamp":"yesterday"}}`, storetest.Records(t, st, "deleted")[0].Content.Extra)
}

func TestSecondRunAddsOnlyWhatIsNew(t *testing.T) {
	path, exec := oldServer(t)
	st := storetest.New(t)
	imported(t, st, path)
	require.NoError(t, st.Erase(t.Context(), "done", "asked for", noProgress))
	assert.Equal(t, Report{Present: 14}, imported(t, st, path))
	assert.Empty(t, storetest.Records(t, st, "done")[0].Content.Text, "what was erased stays so")

	exec(`INSERT INTO tool_calls VALUES (7, 'odd', NULL, 'new', '{}', '', NULL, 1, 'success', '2026-01-04T00:00:00.000Z');
		UPDATE traces SET status = 'success', outcome = 'success', ended_at = '2026-01-05T00:00:00.000Z' WHERE trace_id = 'odd'`)
	assert.Equal(t, Report{ToolCalls: 1, Ends: 1, Present: 14}, imported(t, st, path))
}

func TestTraceThatEndedInBothStores(t *testing.T) {
	path, exec := oldServer(t)
	st := storetest.New(t)
	imported(t, st, path)
	storetest.Append(t, st, event.Draft{Event: event.Event{TraceID: "odd", Kind: event.End, Channel: event.MCP, Outcome: event.Failure, Final: true}})
	exec(`UPDATE traces SET status = 'success', outcome = 'success', ended_at = '2026-01-05T00:00:00.000Z' WHERE trace_id = 'odd'`)

	assert.Equal(t, Report{Ends: 1, Present: 14}, imported(t, st, path))
	trace, err := st.Summary("odd")
	require.NoError(t, err)
	assert.Equal(t, event.Failure, trace.Outcome)
}

func TestRefusedRowDoesNotStopTheRest(t *testing.T) {
	path, _ := oldServer(t)
	refuse := func(cause error) *catalog.Store {
		return storetest.New(t, func(d *event.Draft) error {
			if d.Tool == "get_order" {
				return cause
			}
			return nil
		})
	}
	report := imported(t, refuse(event.ErrInvalid), path)
	assert.Equal(t, 5, report.ToolCalls)
	require.Len(t, report.Refused, 1)
	assert.ErrorContains(t, report.Refused[0], `trace "done": tool_calls row 1`)

	_, err := Import(t.Context(), refuse(errors.New("disk full")), path, noProgress)
	assert.ErrorContains(t, err, "disk full")
}

func TestBadSource(t *testing.T) {
	path, _ := oldServer(t)
	dir, scratch := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "text"), []byte(strings.Repeat("text ", 100)), 0o600))
	require.NoError(t, copyFile(path, filepath.Join(dir, "without-log")))
	st := storetest.New(t)
	t.Setenv("TMPDIR", scratch)
	for name, cause := range map[string]string{
		"absent":      "absent: ",
		"":            "not a file",
		"text":        "not a readable trace-forge-mcp database",
		"without-log": "no such table",
	} {
		_, err := Import(t.Context(), st, filepath.Join(dir, name), noProgress)
		assert.ErrorContains(t, err, cause)
	}
	assert.NoFileExists(t, storetest.Path(st))
	assert.Empty(t, files(t, scratch), "no copy is left behind")
}

func TestRealStores(t *testing.T) {
	for name, want := range map[string]Report{
		"edge_cases": {Traces: 2, Spans: 5, ToolCalls: 15, Decisions: 2, Ends: 1},
		"wal_only":   {Traces: 1},
	} {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(sharedtest.Path(t, "trace-forge-0.1.3/stores/"+name))))
		st := storetest.New(t)
		assert.Equal(t, want, imported(t, st, filepath.Join(dir, "traces.db")), name)
		present := want.Traces + want.Spans + want.ToolCalls + want.Decisions + want.Ends
		assert.Equal(t, Report{Present: present}, imported(t, st, filepath.Join(dir, "traces.db")), name)
	}
}
