package mcpserver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func connectAs(t *testing.T, st *catalog.Store, name string, role caller.Role) *conn {
	return connectIn(caller.With(t.Context(), caller.Caller{Name: name, Role: role}), t, newService(st, ""))
}

func TestARecorderReachesOnlyItsOwnTraces(t *testing.T) {
	st := storetest.New(t)
	ci, laptop := connectAs(t, st, "ci", caller.Recorder), connectAs(t, st, "laptop", caller.Recorder)
	const start = `{"agent_id":"a","task_description":"t","idempotency_key":"k"}`
	ci.trace = ci.ok("trace_start", start).text("trace_id")
	theirs := ci.ok("trace_tool_call", toolCall(``)).text("event_id")
	own := laptop.ok("trace_start", start).text("trace_id")
	assert.NotEqual(t, ci.trace, own, "a key leads to no trace of another's")
	assert.Equal(t, "ci", ci.events()[0].text("sender"))

	assert.Equal(t, []string{own}, laptop.search(`{}`))
	assert.Len(t, parse[[]fields](t, laptop.resource("traces://recent").Text), 1)
	stats := parse[fields](t, laptop.resource("traces://stats").Text)
	assert.Equal(t, "1 []", stats.raw("total_traces")+" "+stats.raw("by_tool"))

	for tool, arguments := range map[string]string{
		"search_traces": `{"sort":"cost"}`, "search_calls": `{}`, "get_stats": `{"by":"sender,tool"}`,
	} {
		assert.Regexp(t, ci.trace+"|lookup", ci.text(tool, arguments), tool)
		assert.NotRegexp(t, ci.trace+`|lookup|"ci"`, laptop.text(tool, arguments), tool)
	}
	assert.Equal(t, "[]", laptop.ok("search_calls", `{"sender":"ci"}`).raw("rows"))
	compared := &comparison.Result{Heading: comparison.Heading{ID: "mdr_1"}, Traces: []comparison.Trace{{TraceID: ci.trace}}}
	require.NoError(t, comparison.Save(t.Context(), st, compared))
	assert.Equal(t, "mdr_1", connectAs(t, st, "auditor", caller.Reader).ok("get_model_diff", `{}`).text("diff_id"))
	assert.Contains(t, laptop.refused("get_model_diff", `{"diff_id":"mdr_1"}`), "found no comparison")

	laptop.trace = ci.trace
	for tool, arguments := range map[string]string{
		"get_trace": `{"trace_id":"$T"}`, "export_trace": `{"trace_id":"$T"}`, "search_traces": `{"before":"$T"}`,
		"compare_traces":  `{"trace_id_a":"` + own + `","trace_id_b":"$T"}`,
		"trace_tool_call": toolCall(``), "trace_end": with(`"outcome":"success"`, ``),
	} {
		assert.Equal(t, `Trace "`+ci.trace+`" not found`, laptop.refused(tool, arguments), tool)
	}
	assert.Equal(t, `Event "`+theirs+`" not found`, laptop.refused("get_event", `{"event_id":"`+theirs+`"}`))
	assert.Len(t, connectAs(t, st, "auditor", caller.Reader).search(`{}`), 2)
}

func TestAReviewIsByItsTokensHolder(t *testing.T) {
	st := storetest.New(t)
	ci, reader, reviewer := connectAs(t, st, "ci", caller.Recorder), connectAs(t, st, "auditor", caller.Reader), connectAs(t, st, "on-call", caller.Reviewer)
	reader.trace = ci.start()
	reviewer.trace = ci.trace
	review := with(`"reviewer":"the manager","verdict":"approved","reason":"fine"`, ``)
	assert.Contains(t, ci.refused("trace_review", review), "may not review")
	assert.Contains(t, reader.refused("trace_review", review), "may not review")
	assert.Contains(t, reader.refused("trace_tool_call", toolCall(``)), "may not record")
	assert.Contains(t, reviewer.refused("trace_tool_call", toolCall(``)), "may not record")

	reviewer.ok("trace_review", review)
	e := ci.events()[0] // a review does not take a run from its recorder
	assert.Equal(t, "on-call, on-call (for the manager)", e.text("sender")+", "+e.text("reviewer"))
}
