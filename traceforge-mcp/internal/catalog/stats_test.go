package catalog_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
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

// costs returns the cost and the number of runs of each group, and checks that the
// groups add up to the whole.
func costs(t *testing.T, st *catalog.Store, f catalog.Filter, zone *time.Location, by catalog.By) map[string][2]int64 {
	t.Helper()
	stats, err := st.Stats(t.Context(), f, zone, by)
	require.NoError(t, err)
	groups, sum := map[string][2]int64{}, catalog.Totals{}
	for _, g := range stats.Groups[by] {
		groups[g.Name] = [2]int64{int64(g.Cost), g.Traces}
		sum.Traces += g.Traces
		sum.Add(+1, g.Counts)
	}
	assert.Equal(t, stats.Spend, sum.Spend, by)
	assert.Equal(t, stats.Calls(), sum.Calls(), by)
	if !by.OfCalls() {
		assert.Equal(t, stats.Traces, sum.Traces, by)
	}
	return groups
}

func TestCostBelongsToTheDayAndTheAgentOfTheCall(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st, append(toolCalls("a", at(t, "15 23:51"), 1),
		start("a", "router", at(t, "15 23:50")), modelCall("a", "router", at(t, "15 23:55"), 1),
		modelCall("a", "helper", at(t, "16 00:03"), 20), modelCall("a", "helper", at(t, "16 00:09"), 300),
		modelCall("a", "router", at(t, "16 18:20"), 4000))...)
	type groups = map[string][2]int64
	kathmandu, err := catalog.ParseZone("Asia/Kathmandu")
	require.NoError(t, err)

	all := catalog.Filter{}
	assert.Equal(t, groups{"2026-10-15": {1, 1}, "2026-10-16": {4320, 0}}, costs(t, st, all, time.UTC, catalog.ByDay))
	assert.Equal(t, groups{"2026-10-16": {321, 1}, "2026-10-17": {4000, 0}}, costs(t, st, all, kathmandu, catalog.ByDay))
	assert.Equal(t, groups{"router": {4001, 1}, "helper": {320, 0}}, costs(t, st, all, time.UTC, catalog.ByAgent))
	assert.Equal(t, groups{"look": {}, "": {4321, 0}}, costs(t, st, all, time.UTC, catalog.ByTool))
	assert.Equal(t, groups{"2026-10-16": {320, 1}}, costs(t, st, catalog.Filter{Agent: "helper"}, time.UTC, catalog.ByDay))
	assert.Equal(t, groups{"helper": {300, 1}, "router": {4000, 0}},
		costs(t, st, catalog.Filter{Since: at(t, "16 00:04")}, time.UTC, catalog.ByAgent), "to the minute")
	for _, by := range catalog.Divisions() {
		costs(t, st, all, time.UTC, by)
		costs(t, st, catalog.Filter{Until: at(t, "16 00:04")}, time.UTC, by)
	}
}

func TestNoTotalOverflows(t *testing.T) {
	st := storetest.New(t)
	dear := make([]event.Draft, 9300)
	for i := range dear {
		dear[i] = modelCall(fmt.Sprint("dear-", i%20), "x", at(t, "15 10:00").Add(time.Duration(i)*time.Second), event.MaxCost)
	}
	storetest.Append(t, st, dear...)
	for range 2 { // the second time, a run is taken out of the totals and put back
		stats, err := st.Stats(t.Context(), catalog.Filter{}, time.UTC, catalog.ByAgent)
		require.NoError(t, err)
		assert.Equal(t, run.MaxTotalCost, stats.Cost)
		assert.Equal(t, run.Excess{Rest: 300 * event.MaxCost}, stats.Excess)
		assert.Equal(t, stats.Totals, stats.Groups[catalog.ByAgent][0].Totals)
		storetest.Append(t, st, modelCall("dear-0", "x", at(t, "16 10:00"), 0))
	}
}
