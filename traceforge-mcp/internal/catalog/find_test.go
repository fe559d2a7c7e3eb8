package catalog_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func task(id, agent, text string) event.Draft {
	return event.Draft{
		Event:   event.Event{TraceID: id, Kind: event.Start, Channel: event.MCP, Agent: agent},
		Content: event.Content{Text: text},
	}
}

func call(id, tool, args string) event.Draft {
	return event.Draft{
		Event:   event.Event{TraceID: id, Kind: event.ToolCall, Channel: event.MCP, Tool: tool, Status: event.OK},
		Content: event.Content{Input: args},
		Strict:  true,
	}
}

func end(id string, outcome event.Outcome) event.Draft {
	return event.Draft{
		Event:  event.Event{TraceID: id, Kind: event.End, Channel: event.MCP, Outcome: outcome, Final: true},
		Strict: true,
	}
}

func TestSearch(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2026, 9, n, 0, 0, 0, 0, time.UTC) }
	on := func(n int, d event.Draft) event.Draft { d.Time = day(n); return d }
	st := storetest.New(t)
	storetest.Append(t, st,
		on(2, task("loan", "loans", "Assess application LN-4471")),
		call("loan", "score", `{"name":"\u5c71\u7530"}`), end("loan", event.Failure),
		on(1, task("refund", "refunds", "返金してください")),
		call("refund", "pay", `{"path":"C:\\orders"}`), end("refund", event.Success),
		on(3, task("open", "loans", "Assess another")),
		call("open", "pay", "{}"),
	)

	for name, c := range map[string]struct {
		query catalog.Filter
		want  []string
	}{
		"all, newest start first": {catalog.Filter{}, []string{"open", "loan", "refund"}},
		"agent":                   {catalog.Filter{Agent: "loans"}, []string{"open", "loan"}},
		"start of an agent":       {catalog.Filter{Agent: "loan"}, nil},
		"status":                  {catalog.Filter{Status: "active"}, []string{"open"}},
		"tool":                    {catalog.Filter{Tool: "pay"}, []string{"open", "refund"}},
		"three filters":           {catalog.Filter{Agent: "loans", Tool: "score", Status: "failure"}, []string{"loan"}},
		"period":                  {catalog.Filter{Since: day(2), Until: day(3)}, []string{"loan"}},
		"far future":              {catalog.Filter{Until: day(1).AddDate(7000, 0, 0)}, []string{"open", "loan", "refund"}},
		"id in another case":      {catalog.Filter{Text: "ln-4471"}, []string{"loan"}},
		"Japanese":                {catalog.Filter{Text: "返金"}, []string{"refund"}},
		"words in two events":     {catalog.Filter{Text: "assess 山田"}, []string{"loan"}},
		"backslash":               {catalog.Filter{Text: `c:\orders`}, []string{"refund"}},
		"name of a tool":          {catalog.Filter{Text: "SCORE"}, []string{"loan"}},
		"name of an agent":        {catalog.Filter{Text: "refunds"}, []string{"refund"}},
		"a payload's own names":   {catalog.Filter{Text: "salt"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			found, err := st.Search(t.Context(), c.query, "", 10)
			require.NoError(t, err)
			assert.Equal(t, catalog.Found{Runs: found.Runs}, found)
			assert.Equal(t, c.want, ids(found.Runs))
		})
	}
}

func TestSearchThatRunsOutOfTimeCanGoOn(t *testing.T) {
	st := storetest.New(t)
	var drafts []event.Draft
	var want []string
	for i := range 60 {
		id := fmt.Sprint("trace-", i)
		drafts = append(drafts, task(id, "agent", strings.Repeat("Ω", 50_000)), call(id, "x", fmt.Sprint(`"part `, i%2 == 0, `"`)))
		if i%2 == 0 {
			want = append([]string{id}, want...)
		}
	}
	storetest.Append(t, st, drafts...)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	var got []string
	for before := ""; ; {
		found, err := st.Search(ctx, catalog.Filter{Text: "ω true"}, before, 100)
		require.NoError(t, err)
		got, before = append(got, ids(found.Runs)...), found.StoppedAt
		if before == "" {
			break
		}
	}
	assert.Equal(t, want, got)
}

func TestResolve(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st, task("run-1", "a", ""), task("run-12", "a", ""), task("walk", "a", ""))
	for prefix, want := range map[string]string{"run-1": "run-1", "RUN-1": "run-1", "w": "walk", "W": "walk"} {
		id, err := st.Resolve(prefix)
		require.NoError(t, err)
		assert.Equal(t, want, id)
	}
	_, err := st.Resolve("run")
	assert.ErrorContains(t, err, "more than one")
	_, err = st.Resolve("x")
	assert.ErrorIs(t, err, ledger.ErrNotFound)
}

func TestSearchLeavesComparisonsOut(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st, task("a", "refunds", "refund the order"))
	storetest.Append(t, st, event.Draft{
		Event:   event.Event{TraceID: "a", Kind: event.Comparison, Channel: event.CLI},
		Content: event.Content{Text: "refund 12 -> 249 €"},
	})
	assert.Len(t, search(t.Context(), t, st, catalog.Filter{Text: "refund"}), 1)
	assert.Empty(t, search(t.Context(), t, st, catalog.Filter{Text: "249"}))
	assert.Empty(t, search(t.Context(), t, st, catalog.Filter{Text: "->"}), "which no filter rules out")
}
