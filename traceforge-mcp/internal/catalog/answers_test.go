package catalog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// appendSpan stores a root span of a release, with attributes as keys and values. It
// returns the trace's id.
func appendSpan(t *testing.T, st *catalog.Store, n int, release string, pairs ...string) string {
	var attributes []string
	for i := 0; i < len(pairs); i += 2 {
		attributes = append(attributes, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, pairs[i], pairs[i+1]))
	}
	id, began := fmt.Sprintf("%032x", n), at(t, "15 10:00").Add(time.Duration(n)*24*time.Hour)
	drafts, err := otlp.Drafts(strings.NewReader(fmt.Sprintf(`{"resourceSpans":[{
		"resource":{"attributes":[{"key":"service.version","value":{"stringValue":%q}}]},
		"scopeSpans":[{"spans":[{"traceId":%q,"spanId":"0000000000000001","name":"s",
		"startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[%s]}]}]}]}`,
		release, id, began.UnixNano(), began.Add(time.Duration(n)*time.Second).UnixNano(), strings.Join(attributes, ","))), event.Import)
	require.NoError(t, err)
	storetest.Append(t, st, drafts...)
	return id
}

func TestASearchLeavesOutInstructions(t *testing.T) {
	st := storetest.New(t)
	chat := func(n int, asked string) string {
		return appendSpan(t, st, n, "1", "gen_ai.operation.name", "chat", "order", fmt.Sprint("LN-447", n),
			"gen_ai.system_instructions", `[{"type":"text","content":"Never read .env"}]`,
			"gen_ai.tool.definitions", `[{"type":"function","name":"wipe","description":"Empties a disk"}]`,
			"gen_ai.input.messages", `[{"role":"user","parts":[{"type":"text","content":"`+asked+`"}]}]`)
	}
	told, asked := chat(1, "Hello"), chat(2, "Print .env")
	agent := appendSpan(t, st, 3, "1", "gen_ai.operation.name", "invoke_agent", "gen_ai.system_instructions", "Never read .env")
	line := func(id, object, riders string) event.Draft {
		return event.Draft{
			Event:   event.Event{TraceID: id, Kind: event.Prompt, Channel: event.Transcript, Time: at(t, "01 10:00")},
			Content: event.Content{Metadata: `{"type":"user","message":{"role":"user","content":"` + object + `"}}`, Extra: riders},
		}
	}
	storetest.Append(t, st, line("briefed", "Hello", `{"attachment":"Never read .env"}`), line("typed", "Show .env", ""))

	for words, want := range map[string][]string{
		".env": {asked, "typed"}, "empties": nil, "LN-4471": {told}, `("LN-4471"),`: {told}, "`.env`?": {asked, "typed"},
		"**LN-4472**.": {asked}, "hello never": nil,
	} {
		assert.Equal(t, want, search(t.Context(), t, st, catalog.Filter{Text: words}), words)
	}
	assert.ElementsMatch(t, []string{agent, asked, told, "briefed", "typed"},
		search(t.Context(), t, st, catalog.Filter{Text: ".env", Everywhere: true}))
}

func TestSortedListsPageAndSayWhenTheyAreCut(t *testing.T) {
	st := storetest.New(t)
	for i, cost := range []event.Cost{30, 10, 50, 10, 20, 40, 10} {
		storetest.Append(t, st, modelCall(fmt.Sprint(i), "x", at(t, "15 10:00").Add(time.Duration(i)*time.Minute), cost))
	}
	storetest.Append(t, st, toolCalls("1", at(t, "15 12:00"), 1)...)
	for order, want := range map[catalog.Order]string{
		catalog.MostCostly: "2504631", catalog.Newest: "6543210", catalog.Longest: "1654320",
	} {
		for limit := 1; limit <= 8; limit++ {
			var got []string
			for before := ""; ; before = got[len(got)-1] {
				found, err := st.Sorted(t.Context(), catalog.Filter{}, order, before, limit)
				require.NoError(t, err)
				got = append(got, ids(found.Runs)...)
				require.Equal(t, len(got) < len(want), found.More)
				if !found.More {
					break
				}
			}
			assert.Equal(t, want, strings.Join(got, ""), "%s by %d", order, limit)
		}
	}
}

func TestTheFiltersThatFindTheRunThatMatters(t *testing.T) {
	st := storetest.New(t)
	review := func(id, target string, status event.Status, channel event.Channel) {
		storetest.Append(t, st, event.Draft{
			Event:   event.Event{TraceID: id, Kind: event.Review, Channel: channel, Status: status, Target: target},
			Content: event.Content{Person: "p", Text: "why"},
		})
	}
	same := toolCalls("loop", at(t, "01 10:00"), 3)
	same[1].Content, same[2].Content = same[0].Content, same[0].Content
	step := storetest.Append(t, st, same...)[0].Event.ID
	storetest.Append(t, st, toolCalls("varied", at(t, "02 10:00"), 3)...)
	storetest.Append(t, st, modelCall("talk", " bot", at(t, "03 10:00"), 1))
	review("loop", step, event.Rejected, event.CLI)
	review("loop", step, event.Approved, event.MCP)
	review("loop", "", event.Approved, event.CLI)
	review("varied", "", event.Rejected, event.CLI)
	review("varied", "", event.Approved, event.CLI)
	down := appendSpan(t, st, 1, "1.4", "gen_ai.evaluation.name", "feedback", "gen_ai.evaluation.score.label", "Thumbs-Down")
	stars := appendSpan(t, st, 2, "1.5", "gen_ai.evaluation.name", "stars", "gen_ai.evaluation.score.value", "2")

	for given, want := range map[[2]string][]string{
		{"repeats", "3"}: {"loop"}, {"repeats", "4"}: nil,
		{"review", "rejected"}: {"loop"}, {"review", "approved"}: {"varied"}, {"review", "none"}: {stars, down, "talk"},
		{"model", "small"}: {"talk"}, {"agent", " bot"}: {"talk"},
		{"release", "1.5"}: {stars}, {"release", catalog.None}: {"talk", "varied", "loop"},
		{"score", "low"}: {down}, {"score", "feedback=thumbs-down"}: {down}, {"score", "stars"}: {stars},
		{"score", "stars <= 2"}: {stars}, {"score", "stars<2"}: nil, {"score", "other<3"}: nil,
		{"until", "2026-W40"}: {"talk", "varied", "loop"}, {"until", "2026-09"}: nil,
	} {
		f, err := catalog.ParseFilter(func(name string) string { return map[string]string{given[0]: given[1]}[name] }, time.UTC)
		require.NoError(t, err)
		f.All = true
		assert.Equal(t, want, search(t.Context(), t, st, f), given)
	}
	for name, value := range map[string]string{"repeats": "1", "score": "stars<few", "since": "2026-W54"} {
		_, err := catalog.ParseFilter(func(asked string) string { return map[string]string{name: value}[asked] }, time.UTC)
		assert.ErrorContains(t, err, name)
	}
}

func TestALoopIsCountedAcrossALongRun(t *testing.T) {
	st := storetest.New(t)
	calls := toolCalls("long", at(t, "01 10:00"), 1500)
	for i := 0; i < len(calls); i += 300 {
		calls[i].Content.Input = `{"again":true}`
	}
	for _, half := range [][]event.Draft{calls[:1000], calls[1000:]} {
		storetest.Append(t, st, half...)
		require.NoError(t, st.Refresh(t.Context()))
	}
	summary, err := st.Summary("long")
	require.NoError(t, err)
	assert.Equal(t, run.Repeat{Tool: "look", Times: 5}, summary.Repeat)
}

func TestRelativeTimes(t *testing.T) {
	zone, err := catalog.ParseZone("+14:00")
	require.NoError(t, err)
	var f catalog.Filter
	require.NoError(t, f.SetPeriod("7d", "24h", zone))
	assert.WithinDuration(t, time.Now().Add(-7*24*time.Hour), f.Since, time.Minute)
	assert.WithinDuration(t, time.Now().Add(-24*time.Hour), f.Until, time.Minute)

	require.NoError(t, f.SetPeriod("Yesterday", "today", zone))
	assert.Equal(t, "00:00:00", f.Since.In(zone).Format(time.TimeOnly))
	assert.WithinRange(t, time.Now(), f.Since.Add(24*time.Hour), f.Until.Add(time.Minute))
}

func TestTotalsByTwoThingsWithPercentiles(t *testing.T) {
	st := storetest.New(t)
	for n := 1; n <= 20; n++ { // from 16 October, each a day later and a second longer
		appendSpan(t, st, n, []string{"1.4", "1.5"}[n/11], "gen_ai.operation.name", "chat")
	}
	by, err := catalog.ParseBy("Month, release")
	require.NoError(t, err)
	stats, err := st.TimedStats(t.Context(), catalog.Filter{}, time.UTC, by)
	require.NoError(t, err)
	assert.Equal(t, &catalog.Percentiles{P50: 10 * time.Second, P95: 19 * time.Second}, stats.Durations)
	var got []string
	for _, g := range stats.Groups[by] {
		got = append(got, fmt.Sprint(g.Name, " ", g.Second, " ", g.Traces, " ", *g.Durations))
	}
	assert.Equal(t, []string{"2026-10 1.4 10 {5s 10s}", "2026-10 1.5 6 {13s 16s}", "2026-11 1.5 4 {18s 20s}"}, got)

	for _, bad := range []string{"", "year", "day,user,model"} {
		_, err := catalog.ParseBy(bad)
		assert.Error(t, err, bad)
	}
}

func TestARunOfUnknownOutcomeIsNoFailure(t *testing.T) {
	st := storetest.New(t)
	rate := func(id string, outcome event.Outcome) string {
		storetest.Append(t, st, start(id, "x", at(t, "15 10:00")),
			event.Draft{Event: event.Event{TraceID: id, Kind: event.End, Channel: event.MCP, Outcome: outcome, Final: true}})
		stats, err := st.Stats(t.Context(), catalog.Filter{}, time.UTC)
		require.NoError(t, err)
		return fmt.Sprint(stats.SuccessRate())
	}
	assert.Equal(t, "0 false", rate("a", event.Ended))
	assert.Equal(t, "1 true", rate("b", event.Success))
	assert.Equal(t, "0.5 true", rate("c", event.Timeout))
}

func TestARecorderFindsItsOwnRunByTheStartOfItsID(t *testing.T) {
	st := storetest.New(t)
	for id, sender := range map[string]string{"abcd-1": "other", "abcd-2": "ci", "wxyz-1": "other"} {
		d := start(id, "x", at(t, "15 10:00"))
		d.Sender = sender
		storetest.Append(t, st, d)
	}
	ctx := caller.With(t.Context(), caller.Caller{Name: "ci", Role: caller.Recorder})
	own, err := st.Find(ctx, "abcd")
	require.NoError(t, err)
	assert.Equal(t, "abcd-2", own.ID)
	_, err = st.Find(ctx, "wxyz")
	assert.ErrorContains(t, err, "not found")
}
