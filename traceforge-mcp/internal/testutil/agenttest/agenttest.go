// Package agenttest records what a coding agent has sent, by any of its channels,
// and compares the record with what really happened.
package agenttest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/hook"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/redact"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/transcript"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/price"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// Truth is what happened in a session.
type Truth struct {
	Agent      string   `json:"-"`
	Session    string   `json:"session_id"`
	Prompts    []string `json:"prompts"`
	ModelCalls int64    `json:"model_calls"`
	ToolCalls  []Call   `json:"tool_calls"`
	Input      int64    `json:"input_tokens"`
	CacheRead  int64    `json:"cache_read_tokens"`
	CacheWrite int64    `json:"cache_write_tokens"`
	Output     int64    `json:"output_tokens"`
	// Cost is in US dollars, or zero if the agent states none.
	Cost float64 `json:"cost_usd"`
}

// Call is a tool call, and how it ended.
type Call struct {
	Name    string       `json:"name"`
	Outcome event.Status `json:"outcome"`
}

// Capture is all that an agent sent.
type Capture struct {
	// Hooks is a file with one event to a line, and OTLP one of requests.
	Hooks, OTLP string
	// Transcripts is a folder, which the hooks call Named.
	Transcripts, Named string
}

// NewStore returns a store that removes secrets and prices calls, as the program's does.
func NewStore(t testing.TB) *catalog.Store {
	return storetest.New(t, redact.Filter(t.TempDir()), price.Filter(t.TempDir()))
}

// Hook records events as the hook does, with the transcripts that they name.
func Hook(t testing.TB, st *catalog.Store, events ...string) {
	t.Helper()
	for _, e := range events {
		named, err := hook.Record(sink.Store{Store: st}, strings.NewReader(e), "")
		require.NoError(t, err, e)
		importer := transcript.NewImporter(st)
		for _, path := range named.Transcripts {
			if _, err := os.Stat(path); err == nil {
				require.NoError(t, importer.Session(t.Context(), path))
			}
		}
		_, err = importer.Close()
		require.NoError(t, err)
	}
}

// Feed records the capture by the channels that the letters of order name: h for
// the hooks, o for OTLP and t for the transcripts.
func (c Capture) Feed(t testing.TB, st *catalog.Store, order string) {
	t.Helper()
	for _, channel := range order {
		switch channel {
		case 'h':
			events, err := os.ReadFile(c.Hooks)
			require.NoError(t, err)
			local := strings.ReplaceAll(string(events), c.Named, filepath.ToSlash(c.Transcripts))
			Hook(t, st, strings.FieldsFunc(local, func(c rune) bool { return c == '\n' })...)
		case 'o':
			f, err := os.Open(c.OTLP)
			require.NoError(t, err)
			_, err = otlp.Import(st, f, func(_, _ int64) {})
			require.NoError(t, err)
			require.NoError(t, f.Close())
		case 't':
			importer := transcript.NewImporter(st)
			require.NoError(t, filepath.WalkDir(c.Transcripts, func(path string, _ fs.DirEntry, err error) error {
				if err == nil && strings.HasSuffix(path, ".jsonl") {
					err = importer.File(t.Context(), path)
				}
				return err
			}))
			_, err := importer.Close()
			require.NoError(t, err)
		}
	}
}

// Listed returns the ids of the records that a list shows.
func Listed(t testing.TB, st *catalog.Store) (ids []string) {
	t.Helper()
	for summary, err := range st.Summaries(t.Context(), catalog.Filter{}) {
		require.NoError(t, err)
		ids = append(ids, summary.ID)
	}
	return ids
}

// Read returns the reading of a record.
func Read(t testing.TB, st *catalog.Store, id string) *run.Run {
	t.Helper()
	summary, err := st.Summary(id)
	require.NoError(t, err)
	r, faults, err := st.Read(summary, run.Whole)
	require.NoError(t, err)
	require.Empty(t, faults)
	require.Equal(t, r.Counts, summary.Counts, "the list and the whole reading agree")
	return r
}

// Steps returns a run's steps of one kind.
func Steps(r *run.Run, kind event.Kind) []run.Step {
	return slices.DeleteFunc(slices.Clone(r.Steps), func(s run.Step) bool { return s.Kind != kind })
}

// Calls returns a run's tool calls.
func Calls(r *run.Run) (calls []Call) {
	for _, s := range Steps(r, event.ToolCall) {
		calls = append(calls, Call{s.Name, s.Status})
	}
	return calls
}

// Prompts returns the texts of a run's prompts.
func Prompts(r *run.Run) (texts []string) {
	for _, s := range Steps(r, event.Prompt) {
		texts = append(texts, s.Text)
	}
	return texts
}

// CheckSpend checks what telemetry alone must tell: the model calls and their cost.
func (want Truth) CheckSpend(t testing.TB, st *catalog.Store) *run.Run {
	t.Helper()
	r := Read(t, st, want.Session)
	assert.Equal(t, want.Agent, r.Agent)
	assert.Equal(t, []int64{want.ModelCalls, want.Input, want.CacheRead, want.CacheWrite, want.Output, 0},
		[]int64{r.ModelCalls, r.InputTokens, r.CacheReadTokens, r.CacheWriteTokens, r.OutputTokens, r.Unpriced},
		"model calls, input, cache read, cache write, output, unpriced")
	if want.Cost != 0 {
		assert.InDelta(t, want.Cost, r.Cost.USD(), 1e-6)
	}
	assert.EqualValues(t, len(want.Prompts), r.Prompts, "prompts")
	assert.Equal(t, event.Ended, r.Outcome)
	return r
}

// Check checks all of the truth.
func (want Truth) Check(t testing.TB, st *catalog.Store) *run.Run {
	t.Helper()
	r := want.CheckSpend(t, st)
	assert.Equal(t, want.Prompts, Prompts(r))
	assert.Equal(t, want.Prompts[0], r.Task)
	assert.ElementsMatch(t, want.ToolCalls, Calls(r))
	return r
}
