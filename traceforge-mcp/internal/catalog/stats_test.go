package catalog_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// recordEvening stores a run that starts at 02:30 UTC, with a priced call, an
// unpriced one and a refused one.
func recordEvening(t *testing.T, st *catalog.Store, id string, day int) {
	for _, e := range []event.Event{
		{Kind: event.Start, Agent: "agent-" + id},
		{Kind: event.ModelCall, Model: "small", Usage: event.Usage{Input: 10}, Cost: 5000, Priced: true, Stated: true},
		{Kind: event.ModelCall, Model: "home-made"},
		{Kind: event.ToolCall, Tool: "Bash", Model: "small", Status: event.Denied},
	} {
		e.TraceID, e.Channel, e.Time = id, event.Proxy, time.Date(2026, 10, day, 2, 30, 0, 0, time.UTC)
		storetest.Append(t, st, event.Draft{Event: e, Content: event.Content{Text: "of " + id}})
	}
}

func TestAddingUpEverythingEqualsTheCounters(t *testing.T) {
	st := storetest.New(t)
	recordEvening(t, st, "a", 15)
	recordEvening(t, st, "b", 16)
	divisions := append(catalog.UsualDivisions(), catalog.ByDay)
	counted, err := st.Stats(t.Context(), catalog.Filter{}, time.UTC, divisions...)
	require.NoError(t, err)
	added, err := st.Stats(t.Context(), catalog.Filter{Calls: "denied"}, time.UTC, divisions...)
	require.NoError(t, err)
	assert.Equal(t, counted, added)

	assert.Equal(t, []int64{2, 2, 2}, []int64{added.Traces, added.Denied, added.Unpriced})
	small := added.Groups[catalog.ByModel][0]
	assert.Equal(t, "small", small.Name)
	assert.EqualValues(t, 2, small.Calls(), "a tool call is no call to the model that asked for it")
}

func TestADayIsThatOfTheZone(t *testing.T) {
	st := storetest.New(t)
	recordEvening(t, st, "a", 15)
	for name, day := range map[string]string{"": "2026-10-15", "America/Denver": "2026-10-14", "-03:00": "2026-10-14"} {
		zone, err := catalog.ParseZone(name)
		require.NoError(t, err)
		var f catalog.Filter
		require.NoError(t, f.SetPeriod(day, day, zone))
		for _, f := range []catalog.Filter{f, {}} {
			stats, err := st.Stats(t.Context(), f, zone, catalog.ByDay)
			require.NoError(t, err)
			require.Len(t, stats.Groups[catalog.ByDay], 1, name)
			assert.Equal(t, day, stats.Groups[catalog.ByDay][0].Name)
		}
	}
}

func TestTotalsReadFromAnEditedEventAreNotSound(t *testing.T) {
	st := catalog.New(t.TempDir())
	recordEvening(t, st, "a", 15)
	storetest.Replace(t, st, "payloads", "of a", "of b")
	for _, f := range []catalog.Filter{{}, {Agent: "agent-a"}} {
		stats, err := st.Stats(t.Context(), f, time.UTC)
		require.NoError(t, err)
		assert.ErrorAs(t, stats.Err(), new(*ledger.TamperError))
	}
}
