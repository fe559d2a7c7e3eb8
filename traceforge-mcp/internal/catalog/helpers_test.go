package catalog_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// at returns a time in October 2026, given as "15 23:50".
func at(t testing.TB, text string) time.Time {
	when, err := time.Parse("2006-01-02 15:04", "2026-10-"+text)
	require.NoError(t, err)
	return when
}

func start(id, agent string, when time.Time) event.Draft {
	return event.Draft{Event: event.Event{TraceID: id, Kind: event.Start, Channel: event.MCP, Agent: agent, Time: when}}
}

// modelCall costs so many billionths of a dollar.
func modelCall(id, agent string, when time.Time, cost event.Cost) event.Draft {
	return event.Draft{Event: event.Event{
		TraceID: id, Kind: event.ModelCall, Channel: event.MCP, Agent: agent, Time: when, Model: "small", Status: event.OK,
		Usage: event.Usage{Input: 10}, Cost: cost, Priced: true, Stated: true,
	}}
}

// toolCalls returns n calls, a second apart, each with a word of its own.
func toolCalls(id string, from time.Time, n int) []event.Draft {
	drafts := make([]event.Draft, n)
	for i := range drafts {
		when := from.Add(time.Duration(i) * time.Second)
		drafts[i] = event.Draft{
			Event:   event.Event{TraceID: id, Kind: event.ToolCall, Channel: event.MCP, Tool: "look", Status: event.OK, Time: when},
			Content: event.Content{Input: fmt.Sprintf(`{"order":"no-%d"}`, when.Unix())},
		}
	}
	return drafts
}

func ids(runs []catalog.Summary) (all []string) {
	for _, run := range runs {
		all = append(all, run.ID)
	}
	return all
}

func search(ctx context.Context, t *testing.T, st *catalog.Store, f catalog.Filter) []string {
	t.Helper()
	found, err := st.Search(ctx, f, "", 100)
	require.NoError(t, err)
	return ids(found.Runs)
}
