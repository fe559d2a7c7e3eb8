package mcpserver

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// Each test here is something that real clients do. Those that need real
// processes are in the module's stdio_test.go.

func TestValuesSentAsStringsAreReadAsTheirType(t *testing.T) {
	c := newConn(t)
	c.start()
	c.ok("trace_tool_call", toolCall(`"args":"{\"a\":1.0}","tokens_used":"10","duration_ms":" 2.5","result_preview":"{\"b\": 2}"`))
	c.ok("trace_decision", decision(`"alternatives_considered":"[\"x\"]","confidence":"0.80","reasoning":"null"`))
	events := c.events()
	assert.Equal(t, `{"a":1.0} 10 2.5`, events[0].raw("args")+" "+events[0].raw("tokens_used")+" "+events[0].raw("duration_ms"))
	assert.Equal(t, `{"b": 2}`, events[0].text("result_preview"), "a declared string is never decoded")
	assert.Equal(t, `["x"] 0.80 "null"`, events[1].raw("alternatives_considered")+" "+events[1].raw("confidence")+" "+events[1].raw("reasoning"))

	c.start()
	assert.Len(t, c.search(`{"limit":"1"}`), 1)
	assert.Len(t, c.search(`"{\"limit\":1}"`), 1)
	for _, odd := range []string{`"NaN"`, `"Infinity"`, `"0x1p-1"`, `""`} {
		assert.Contains(t, c.refused("trace_decision", decision(`"confidence":`+odd)), "confidence must be a number")
	}
}

func TestUnsetOptionalsAreAbsent(t *testing.T) {
	c := newConn(t)
	c.start()
	c.ok("trace_tool_call", toolCall(`"span_id":null,"tokens_used":"","model":null,"idempotency_key":""`))
	c.ok("trace_span", with(`"span_name":"s"`, `"parent_span_id":"","metadata":null`))
	assert.Equal(t, "null", c.events()[0].raw("span_id"))
	for _, arguments := range []string{`{"limit":null,"status":"","since":"","before":null}`, `null`} {
		assert.Equal(t, []string{c.trace}, c.search(arguments))
	}
	for _, tool := range []string{"health_check", "search_traces"} {
		assert.False(t, parse[result](t, c.request("tools/call", `{"name":"`+tool+`"}`).Result).IsError, tool)
	}
}

func TestSpellingIsForgiven(t *testing.T) {
	c := newConn(t)
	c.start()
	c.ok("trace_tool_call", toolCall(`"trace_id":" $T\n","status":"ERROR","tokens_used":10.0`))
	c.ok("trace_end", `{"trace_id":"$T","outcome":" Success"}`)
	assert.Equal(t, "error", c.events()[0].text("status"))
	assert.Equal(t, []string{c.trace}, c.search(`{"limit":20.0,"status":"Success","agent_id":"bot "}`))
	unknown := c.call("search_traces", `{"status":"failed"}`)
	assert.Equal(t, "[]", unknown.Content[0].Text)
	assert.Contains(t, unknown.Content[1].Text, "failure")
}

func TestDatesAreReadOrRefused(t *testing.T) {
	c := newConn(t)
	at := time.Date(2026, 9, 22, 5, 0, 0, 0, time.UTC)
	storetest.Append(t, c.store, event.Draft{Event: event.Event{TraceID: "t", Kind: event.Start, Channel: event.Import, Time: at}})
	for filter, found := range map[string]int{
		`"since":"2026-09-22"`: 1, `"until":"2026-09-22"`: 1, `"until":"2026-09-21"`: 0, `"since":"2026-09-22 10:00"`: 0,
		`"since":"2026-09-22T10:00:00+09:00"`: 1, `"since":"2026-09-22T10:00:00Z"`: 0,
	} {
		assert.Len(t, c.search("{"+filter+"}"), found, filter)
	}
	assert.Contains(t, c.refused("search_traces", `{"since":"last Tuesday"}`), "2026-09-22 10:00")
}

func TestAnUnknownArgumentIsNeverDroppedInSilence(t *testing.T) {
	c := newConn(t)
	start := c.call("trace_start", `{"agent_id":"a","task_description":"t","team":"blue"}`)
	c.trace = parse[fields](t, start.Content[0].Text).text("trace_id")
	assert.Contains(t, c.call("trace_decision", decision(`"approved_by":"x","n":1.0`)).Content[1].Text, `"approved_by", "n"`)
	assert.Contains(t, c.events()[0].raw("extra_arguments"), `"approved_by":"x","n":1.0`)
	assert.Contains(t, c.ok("get_trace", `{"trace_id":"$T"}`).raw("lifecycle"), `"extra_arguments":{"team":"blue"}`)

	assert.Regexp(t, `does not know "order_by".*sort`, c.refused("search_traces", `{"order_by":"cost"}`))
	assert.Regexp(t, `does not know "group".*by`, c.refused("get_stats", `{"group":"user"}`))
	assert.Len(t, c.search(`{"offset":null,"wait_for_previous":true}`), 1)
	c.ok("health_check", `{"random_string":"x"}`)
}

func TestSchemasArePortable(t *testing.T) {
	listed := newConn(t).request("tools/list", `{}`).Result
	assert.NotRegexp(t, `anyOf|oneOf|allOf|\$ref|outputSchema`, string(listed))
	for _, tool := range parse[toolList](t, listed).Tools {
		assert.NotNil(t, tool.Input.Properties, tool.Name)
		assert.Len(t, tool.Annotations, 4, tool.Name)
		for name, property := range tool.Input.Properties {
			assert.Contains(t, []string{"string", "number", "integer", "object", "array", "boolean"}, property.text("type"), name)
			assert.Equal(t, property.text("type") == "array", property["items"] != nil, name)
		}
	}
}

func TestALongTraceComesInPagesWithTrueTotals(t *testing.T) {
	c := newConn(t)
	c.start()
	const calls = 500
	preview := func(i int) string { return fmt.Sprint(i, strings.Repeat([]string{"あ", "<", `"`}[i%3], 500)) }
	for i := range calls {
		c.send(callLine(i, "trace_tool_call", toolCall(`"result_preview":`+quote(preview(i)))))
	}
	for range calls {
		c.receive()
	}

	first := c.ok("get_trace", `{"trace_id":"$T"}`)
	assert.Equal(t, "500", first.raw("total_events"))
	assert.Contains(t, first.text("note"), "next_cursor")
	events := c.events()
	require.Len(t, events, calls)
	for i, e := range events {
		require.Equal(t, preview(i), e.text("result_preview"))
	}
}

func TestHugeArgumentsAreShortenedAndComeInParts(t *testing.T) {
	c := newConn(t)
	c.start()
	huge := `{"file":"` + strings.Repeat("x", 5<<20) + `"}`
	id := c.ok("trace_tool_call", toolCall(`"args":`+huge)).text("event_id")
	page := c.ok("get_trace", `{"trace_id":"$T"}`)
	shown := parse[[]fields](t, page["events"])[0]
	assert.Equal(t, fmt.Sprintf(`{"args":%d}`, len(huge)), shown.raw("truncated"))
	assert.Contains(t, page.text("note"), "get_event")
	assert.NotEmpty(t, c.ok("get_event", `{"event_id":"`+id+`"}`).text("next_cursor"))

	long := `{"file":"` + strings.Repeat(`日本😀\"<`, 20_000) + `"}`
	id = c.ok("trace_tool_call", toolCall(`"args":`+long)).text("event_id")
	assert.Equal(t, long, c.event(id).raw("args"))
}

func TestRepliesAreOneBlockOfTextAndNoStructuredContent(t *testing.T) {
	c := newConn(t)
	c.start()
	for _, params := range []string{`{"name":"search_traces"}`, `{"name":"get_trace","arguments":{"trace_id":"$T"}}`} {
		reply := parse[fields](t, c.request("tools/call", params).Result)
		assert.Len(t, reply, 1)
		assert.Len(t, parse[[]block](t, reply["content"]), 1)
	}
}

func TestEmptyResultsAreNeverNull(t *testing.T) {
	c := newConn(t)
	assert.Equal(t, "[]", c.text("search_traces", `{}`))
	assert.Equal(t, "[]", c.resource("traces://recent").Text)
	assert.NotContains(t, c.resource("traces://stats").Text, "null")
	c.start()
	trace := c.ok("get_trace", `{"trace_id":"$T"}`)
	assert.Equal(t, "{}[][][]", trace.raw("metadata")+trace.raw("spans")+trace.raw("events")+trace.raw("faults"))
	same := c.ok("compare_traces", `{"trace_id_a":"$T","trace_id_b":"$T"}`)
	assert.Equal(t, "[][]", same.raw("following")+same.raw("other"))
}

func TestDigitsAndKeysComeBackAsSent(t *testing.T) {
	c := newConn(t)
	c.start()
	const args = `{"acct":12345678901234567890,"amt":100.10,"one":1.0,"zero":-0,"big":1e400,"2":null,"__proto__":1,"amt":9007199254740993}`
	id := c.ok("trace_tool_call", toolCall(`"args":`+args)).text("event_id")
	assert.Equal(t, args, c.events()[0].raw("args"))
	assert.Equal(t, args, c.event(id).raw("args"))
}

func TestBrokenCharactersAreKeptAndCutsFallBetweenWholeOnes(t *testing.T) {
	c := newConn(t)
	c.start()
	over500 := strings.Repeat("a", 499) + "😀 and more"
	c.ok("trace_tool_call", toolCall(`"result_preview":"`+over500+`"`))
	c.ok("trace_tool_call", toolCall(`"result_preview":"\ud83d `+"\xff"+`","args":{"half":"\ud83d","byte":"`+"\xff"+`"}`))
	c.ok("trace_tool_call", toolCall(`"result_preview":"a`+strings.Repeat("😀", 3000)+`"`))
	events := parse[[]fields](t, c.ok("get_trace", `{"trace_id":"$T"}`)["events"])
	assert.Equal(t, over500, events[0].text("result_preview"))
	assert.Equal(t, "\uFFFD \uFFFD", events[1].text("result_preview"))
	assert.Contains(t, events[1].raw("args"), `"half":"\ud83d","byte":"`+"\uFFFD")
	assert.Regexp(t, `^a😀+…$`, events[2].text("result_preview"))
	c.assertExportVerifies()
}

func TestAFailureSaysWhatToDo(t *testing.T) {
	c := newConn(t)
	failed := c.call("get_trace", `{"trace_id":"nope"}`)
	assert.True(t, failed.IsError)
	assert.Contains(t, parse[fields](t, failed.Content[0].Text).text("hint"), "search_traces")
	c.refused("get_trace", `{"trace_id":"`+strings.Repeat("<", 100_000)+`"}`)
}
