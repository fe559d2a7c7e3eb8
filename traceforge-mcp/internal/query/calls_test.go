package query_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

var firstCall = time.Date(2026, 10, 15, 0, 0, 0, 0, time.UTC)

func callAt(run string, minute int, tool, arguments string, status event.Status) event.Draft {
	return event.Draft{
		Event: event.Event{
			TraceID: run, Kind: event.ToolCall, Channel: event.MCP, Tool: tool, Status: status,
			Time: firstCall.Add(time.Duration(minute) * time.Minute),
		},
		Content: event.Content{Input: arguments},
	}
}

// pagedCalls returns every call that passes f, a page at a time.
func pagedCalls(ctx context.Context, t *testing.T, st *catalog.Store, f query.CallFilter, limit int) (all []*query.Call) {
	for cursor := ""; ; {
		page, err := query.PageOfCalls(ctx, st, f, cursor, limit)
		require.NoError(t, err)
		all, cursor = append(all, page.Calls...), page.Next
		if cursor == "" {
			return all
		}
	}
}

func TestCallsComeByTheirOwnTimeHoweverTheyArePaged(t *testing.T) {
	st, random := storetest.New(t), rand.New(rand.NewPCG(1, 2))
	var drafts []event.Draft
	for i := range 40 { // runs that overlap, with many calls at the same time
		drafts = append(drafts, callAt(fmt.Sprint("run.", random.IntN(6)), 100*random.IntN(12), "look", fmt.Sprint(i), event.OK))
	}
	storetest.Append(t, st, drafts...)
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	whole := pagedCalls(t.Context(), t, st, query.CallFilter{}, 100)
	require.Len(t, whole, len(drafts))
	assert.True(t, slices.IsSortedFunc(whole, func(a, b *query.Call) int { return b.Time.Compare(a.Time) }))
	assert.Equal(t, whole, pagedCalls(t.Context(), t, st, query.CallFilter{}, 3))
	assert.Equal(t, whole, pagedCalls(ended, t, st, query.CallFilter{}, 100), "a search that is always out of time gets on")

	_, err := query.PageOfCalls(t.Context(), st, query.CallFilter{}, "run.1", 1)
	assert.ErrorIs(t, err, query.ErrBadCursor)
}

func TestAFilterAppliesToTheCall(t *testing.T) {
	st := storetest.New(t)
	model := callAt("a", 6, "", "", event.OK)
	model.Kind, model.Model = event.ModelCall, "small"
	receipts := storetest.Append(t, st,
		callAt("a", 0, "Read", `{"file_path":"/src/.env"}`, event.Denied),
		callAt("a", 1, "Edit", `{"old_string":"a","file_path":"/src/a.go"}`, event.OK),
		callAt("a", 2, "apply_patch", `{"command":"*** Begin Patch\n*** Update File: b.go\n+*** Add File: no\n*** Add File: c.go\n"}`, event.OK),
		callAt("a", 3, "shell", `{"command":["make","test"]}`, event.Error),
		callAt("a", 4, "shell", `{"command": ["make", "test"]}`, event.OK),
		callAt("a", 5, "Editor", `{"n":1}`, event.TimedOut),
		model)
	_, err := query.WriteReview(t.Context(), st, event.Draft{
		Event:   event.Event{TraceID: "a", Channel: event.CLI, Status: event.Rejected, Target: receipts[1].Event.ID},
		Content: event.Content{Person: "p", Text: "why"},
	})
	require.NoError(t, err)

	type filter = catalog.Filter
	for f, want := range map[query.CallFilter][]string{
		{Kind: "edit"}:                                   {"b.go, c.go", "/src/a.go"},
		{Kind: "model"}:                                  {"small"},
		{Filter: filter{Text: ".ENV"}}:                   {"/src/.env"},
		{Filter: filter{Text: ".env make"}}:              nil,
		{Filter: filter{Tool: "shell", Status: "error"}}: {"make test"},
		{Filter: filter{Calls: "error"}}:                 {`{"n":1}`, "make test"},
		{Filter: filter{Repeats: "2"}}:                   {"make test", "make test"},
		{Filter: filter{Review: "rejected"}}:             {"/src/a.go"},
		{Filter: filter{Model: "small"}}:                 {"small"},
		{Filter: filter{Since: firstCall.Add(time.Minute), Until: firstCall.Add(2 * time.Minute)}}: {"/src/a.go"},
	} {
		var got []string
		for _, c := range pagedCalls(t.Context(), t, st, f, 10) {
			got = append(got, cmp.Or(c.Target, c.Name))
		}
		assert.Equal(t, want, got, "%+v", f)
	}
}
