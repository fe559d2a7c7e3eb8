package copies_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/copies"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// store stores every line of a transcript, as version 0.1.0 did.
func store(t *testing.T, st *catalog.Store, session string, lines ...string) {
	for _, line := range lines {
		storetest.Append(t, st, event.Draft{
			Event:   event.Event{TraceID: session, Kind: event.Note, Channel: event.Transcript},
			Content: event.Content{Metadata: strings.ReplaceAll(line, "SESSION", session)},
		})
	}
}

// of returns the ids of the runs that hold a copy of one, and what is said to be left.
func of(t *testing.T, st *catalog.Store, id string) (ids []string, left string) {
	run, err := st.Summary(id)
	require.NoError(t, err)
	found, err := copies.Of(t.Context(), st, []catalog.Summary{run})
	require.NoError(t, err)
	for _, holder := range found.Runs {
		ids = append(ids, holder.ID)
	}
	return ids, strings.Join(found.Left, " ")
}

func TestForksOfClaudeCode(t *testing.T) {
	line := func(id, more string) string {
		return fmt.Sprintf(`{"type":"user","sessionId":"SESSION","uuid":"line-%s"%s}`, id, more)
	}
	st := storetest.New(t)
	store(t, st, "original", line("a", ""), line("b", ""))
	store(t, st, "marked", line("a", ""), line("b", `,"requestSessionId":"original"`), line("c", ""))
	store(t, st, "unmarked", line("a", ""), line("b", ""), line("d", ""))
	store(t, st, "own-lines-only", line("e", `,"parentUuid":"line-d"`))
	store(t, st, "mentions-it", line("f", `,"message":"see original, line-a"`))

	ids, left := of(t, st, "original")
	assert.ElementsMatch(t, []string{"marked", "unmarked"}, ids)
	assert.Empty(t, left)
	for fork, earlier := range map[string]string{"marked": "original", "unmarked": "original", "own-lines-only": "unmarked"} {
		ids, left = of(t, st, fork)
		assert.NotContains(t, ids, "original", fork)
		assert.Contains(t, left, fmt.Sprintf("%q holds the conversation", earlier), fork)
	}
}

func TestForksOfCodex(t *testing.T) {
	meta := func(id string) string {
		return `{"timestamp":"2026-09-14T10:10:00Z","type":"session_meta","payload":{"id":"` + id + `"}}`
	}
	const words = `{"timestamp":"2026-09-14T10:10:00Z","type":"response_item","payload":{"type":"message"}}`
	st := storetest.New(t)
	store(t, st, "original", meta("original"), words)
	store(t, st, "with-copy", meta("with-copy"), meta("original"), words)
	store(t, st, "without", meta("without"), meta("original"))

	ids, _ := of(t, st, "original")
	assert.Equal(t, []string{"with-copy"}, ids)
	ids, _ = of(t, st, "with-copy")
	assert.Empty(t, ids)
}

func TestComparisonThatQuotesTheTask(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st, event.Draft{
		Event:   event.Event{TraceID: "run", Kind: event.Start, Channel: event.MCP},
		Content: event.Content{Text: "Refund Ms Example"},
	})
	for id, argument := range map[string]string{"mdr_quotes": "--task=Refund Ms Example", "mdr_other": "--fast"} {
		var r comparison.Result
		r.ID, r.Change.Command = id, []string{"agent", argument}
		r.Traces = []comparison.Trace{{TraceID: "run"}, {TraceID: "second"}}
		summary, err := comparison.Draft(id, "comparison summary", r)
		require.NoError(t, err)
		summary.Agent, summary.Root = comparison.Agent, true
		storetest.Append(t, st, summary)
	}
	ids, left := of(t, st, "run")
	assert.Equal(t, []string{"mdr_quotes"}, ids)
	assert.Equal(t, `The trace "second" holds the command line of comparison mdr_quotes, and is not erased.`, left)
}
