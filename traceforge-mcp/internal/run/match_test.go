package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

func TestCallsAreCountedOnce(t *testing.T) {
	root := span{id: 1, end: 1000, attributes: agent("a")}
	chat := func(id, parent, start, end int, scope, more string) span {
		return span{id: id, parent: parent, start: start, end: end, scope: scope, attributes: gpt + more}
	}
	call := func(id, parent, start, end int, scope, name, arguments string) span {
		return span{id: id, parent: parent, start: start, end: end, scope: scope, attributes: tool(name, arguments)}
	}
	used, id := tokens(100, 10), `,"gen_ai.response.id":"r"`
	for name, c := range map[string]struct {
		spans                 []span
		models, tools, tokens int64
	}{
		"three layers":                  {[]span{chat(2, 1, 10, 90, "a", used), chat(3, 2, 11, 89, "b", used), chat(4, 3, 12, 88, "c", used)}, 1, 0, 110},
		"nested through plumbing":       {[]span{chat(2, 1, 10, 90, "a", ""), {id: 3, parent: 2, start: 11, end: 89}, chat(4, 3, 12, 88, "b", used)}, 1, 0, 110},
		"side by side":                  {[]span{chat(2, 1, 10, 90, "a", used), chat(3, 1, 11, 89, "b", used)}, 1, 0, 110},
		"side by side, one with usage":  {[]span{chat(2, 1, 10, 90, "a", used), chat(3, 1, 11, 89, "b", "")}, 1, 0, 110},
		"side by side, with one id":     {[]span{chat(2, 1, 10, 90, "a", used+id), chat(3, 1, 11, 89, "a", used+id)}, 1, 0, 110},
		"two pairs at once":             {[]span{chat(2, 1, 10, 90, "a", used), chat(3, 1, 11, 80, "a", used), chat(4, 1, 12, 89, "b", used), chat(5, 1, 13, 79, "b", used)}, 2, 0, 220},
		"a repeat":                      {[]span{chat(2, 1, 10, 20, "a", used), chat(3, 1, 30, 40, "a", used)}, 2, 0, 220},
		"a repeat at the same time":     {[]span{chat(2, 1, 10, 90, "a", used), chat(3, 1, 10, 90, "a", used)}, 2, 0, 220},
		"a repeat under the same id":    {[]span{chat(2, 1, 10, 20, "a", used+id), chat(3, 1, 30, 40, "a", used+id)}, 2, 0, 220},
		"a repeat by another library":   {[]span{chat(2, 1, 10, 20, "a", used), chat(3, 1, 30, 40, "b", used)}, 2, 0, 220},
		"another call at the same time": {[]span{chat(2, 1, 10, 90, "a", used), chat(3, 1, 11, 89, "b", tokens(7, 7))}, 2, 0, 124},
		"a wrapper of two":              {[]span{chat(2, 1, 10, 90, "a", tokens(200, 20)), chat(3, 2, 11, 40, "b", used), chat(4, 2, 50, 80, "b", used)}, 2, 0, 220},
		"a wrapper of a retry":          {[]span{chat(2, 1, 10, 90, "a", used), chat(3, 2, 11, 40, "b", ""), chat(4, 2, 50, 80, "b", used)}, 2, 0, 110},
		"a wrapper of no model":         {[]span{chat(2, 1, 10, 90, "a", ""), call(3, 2, 20, 30, "a", "t", "{}")}, 0, 1, 0},
		"a model inside a tool inside a model": {
			[]span{chat(2, 1, 10, 90, "a", used), call(3, 2, 20, 80, "a", "t", "{}"), chat(4, 3, 30, 70, "a", used)}, 2, 1, 220,
		},
		"a client and its server": {[]span{call(2, 1, 10, 90, "a", "shop_find", `{"n":1}`), call(3, 2, 20, 80, "b", "find", "")}, 0, 1, 0},
		"tools side by side":      {[]span{call(2, 1, 10, 90, "a", "t", `{"n":1,"m":2}`), call(3, 1, 20, 80, "b", "t", `{"m": 2, "n": 1}`)}, 0, 1, 0},
		"a tool's repeat":         {[]span{call(2, 1, 10, 20, "a", "t", `{"n":1}`), call(3, 1, 30, 40, "a", "t", `{"n":1}`)}, 0, 2, 0},
		"a tool inside another":   {[]span{call(2, 1, 10, 90, "a", "plan", "{}"), call(3, 2, 20, 80, "a", "find", "{}")}, 0, 2, 0},
		"a tool under another id": {[]span{
			{id: 2, parent: 1, start: 10, end: 90, attributes: tool("t", "") + `,"gen_ai.tool.call.id":"1"`},
			{id: 3, parent: 2, start: 20, end: 80, attributes: tool("t", "") + `,"gen_ai.tool.call.id":"2"`},
		}, 0, 2, 0},
		"a tool that recurs":   {[]span{call(2, 1, 10, 90, "a", "t", `{"n":2}`), call(3, 2, 20, 80, "a", "t", `{"n":1}`)}, 0, 2, 0},
		"sent open and closed": {[]span{chat(2, 1, 10, -1, "a", ""), chat(2, 1, 10, 90, "a", used)}, 1, 0, 110},
		"sent twice":           {[]span{chat(2, 1, 10, 90, "a", used), chat(2, 1, 10, 90, "a", used)}, 1, 0, 110},
	} {
		t.Run(name, func(t *testing.T) {
			r := readSpans(t, append(c.spans, root)...)
			assert.Equal(t, []int64{c.models, c.tools, c.tokens}, []int64{r.ModelCalls, r.ToolCalls, r.Tokens})
		})
	}
}

func TestMergedCallHasAllThatItsReportsSay(t *testing.T) {
	r := readSpans(t,
		span{id: 1, end: 90, attributes: gpt + tokens(5000, 200) + turnParts(`{"role":"user","content":"Hi"}`, `{"role":"assistant","content":"Hello"}`)},
		span{id: 2, parent: 1, start: 1, end: 89, scope: "sdk", attributes: gpt + tokens(5000, 200) + `,"gen_ai.usage.cache_read.input_tokens":4000`})
	call := stepsOf(r, event.ModelCall)[0]
	assert.Equal(t, event.Usage{Input: 5000, Output: 200, CacheRead: 4000}, call.Usage)
	assert.InDelta(t, 0.0095, call.Cost.USD(), 1e-9)
	assert.Equal(t, "Hello", call.Model.Reply.Text())
	assert.Len(t, call.Sources, 2)
}

func TestHalvesOfACall(t *testing.T) {
	half := func(ms int, phase event.Phase, id, input string, status event.Status) event.Draft {
		return sealed(event.Proxy, event.ToolCall, ms, func(d *event.Draft) {
			d.Tool, d.Phase, d.CallID, d.Status, d.Content.Input = "t", phase, id, status, input
		})
	}
	r := read(t,
		half(1, event.Request, "a", `{"n":1}`, ""), half(2, event.Request, "b", `{"n":2}`, ""), half(3, event.Request, "c", `{"n":3}`, ""),
		half(4, event.Result, "b", "", event.Denied), half(5, event.Result, "a", `{"n":9}`, event.Error),
		half(6, event.Request, "", `{"n":4}`, ""), half(7, event.Request, "", `{"n":4}`, ""), half(8, event.Result, "", `{"n":4}`, event.OK))
	require.Equal(t, []string{
		`tool_call t {"n":9} error`, `tool_call t {"n":2} denied`, `tool_call t {"n":3}`, `tool_call t {"n":4}`, `tool_call t {"n":4} success`,
	}, outline(r))
	assert.JSONEq(t, `{"n":1}`, r.Steps[0].Requested)
	assert.Equal(t, 4*time.Millisecond, r.Steps[0].Duration)
	assert.Equal(t, run.Counts{ToolCalls: 5, Errors: 1, Denied: 1}, r.Counts)
}

func TestCallSeenOnTwoChannels(t *testing.T) {
	seen := func(channel event.Channel, ms int, status event.Status) event.Draft {
		return sealed(channel, event.ToolCall, ms, func(d *event.Draft) { d.Tool, d.Status, d.Content.Input = "t", status, "{}" })
	}
	r := read(t, seen(event.Proxy, 1, event.Error), seen(event.Proxy, 2, event.OK), seen(event.MCP, 3, event.OK), seen(event.MCP, 4, event.OK))
	assert.Equal(t, []string{"tool_call t {} error", "tool_call t {} success"}, outline(r), "a failure stands, whatever the model says")
	assert.Equal(t, []event.Channel{event.MCP, event.Proxy}, r.Channels)
	assert.Len(t, r.Steps[0].Sources, 2)
}

// Each rule that makes one call of two reports has a pair that it is for, and a near miss.
func TestWhatIsOneCall(t *testing.T) {
	named := func(name string) string { return `"gen_ai.tool.name":"` + name + `"` }
	model := func(name string) string { return `"gen_ai.request.model":"` + name + `"` }
	nested := func(outer, inner string) []span {
		return []span{{id: 1, end: 10, scope: "a", attributes: outer}, {id: 2, parent: 1, start: 1, end: 9, scope: "b", attributes: inner}}
	}
	beside := func(first, second string, start, end int) []span {
		return []span{{id: 1, parent: 9, end: 10, scope: "a", attributes: first}, {id: 2, parent: 9, start: start, end: end, scope: "b", attributes: second}}
	}
	alone := func(spans []span) []span {
		spans[1].scope = spans[0].scope
		return spans
	}
	const id = `,"gen_ai.tool.call.id":"c"`
	used := tokens(10, 1)
	for name, c := range map[string]struct{ one, two []span }{
		"a server's name first":   {nested(named("web__search"), named("search")), nested(named("research"), named("search"))},
		"by another library":      {nested(named("web_search"), named("search")), alone(nested(named("web_search"), named("search")))},
		"the same arguments":      {alone(nested(tool("t", `{"n":1}`), tool("t", `{"n":1}`))), alone(nested(tool("t", `{"n":2}`), tool("t", `{"n":1}`)))},
		"a dated model":           {beside(model("gpt-4o")+used, model("openai/gpt-4o-2024-08-06")+used, 1, 9), beside(model("gpt-4o")+used, model("gpt-4o-mini")+used, 1, 9)},
		"a model on Bedrock":      {beside(model("claude-x")+used, model("us.anthropic.claude-x-20250929-v1:0")+used, 1, 9), beside(model("gpt-4")+used, model("gpt-4.1")+used, 1, 9)},
		"the same usage":          {beside(gpt+used, gpt+used, 1, 9), beside(gpt+used, gpt+tokens(10, 2), 1, 9)},
		"at the same time":        {beside(gpt+used, gpt+used, 9, 12), beside(gpt+used, gpt+used, 11, 12)},
		"two reporters":           {beside(gpt+used, gpt+used, 0, 10), alone(beside(gpt+used, gpt+used, 0, 10))},
		"the same reply":          {beside(gpt+turnParts("", answer), gpt+turnParts("", answer), 1, 9), beside(gpt+turnParts("", answer), gpt+turnParts("", asksTwo), 1, 9)},
		"the timing of a wrapper": {beside(gpt, gpt+used, 1, 9), beside(gpt, gpt+used, 1, 3)},
		"an id":                   {beside(named("a")+id, named("b")+id, 20, 30), alone(beside(named("a")+id, named("b")+id, 20, 30))},
		"a deployment's name":     {nested(model("prod")+used, gpt+used), nested(model("prod")+used, gpt+tokens(50, 9))},
	} {
		calls := func(spans []span) (n int) {
			for _, s := range readSpans(t, spans...).Steps {
				if !s.Inferred && s.Kind != event.Span {
					n++
				}
			}
			return n
		}
		assert.Equal(t, []int{1, 2}, []int{calls(c.one), calls(c.two)}, name)
	}
}

func TestCallIDThatIsUsedTwice(t *testing.T) {
	half := func(ms int, phase event.Phase, text string) event.Draft {
		return sealed(event.Proxy, event.ToolCall, ms, func(d *event.Draft) {
			d.Tool, d.CallID, d.Phase, d.Content.Input = "t", "c", phase, text
			if phase == event.Result {
				d.Status, d.Content.Input, d.Content.Output = event.OK, "", text
			}
		})
	}
	first := []event.Draft{half(1, event.Request, "a"), half(2, event.Result, "A")}
	assert.Equal(t, []string{"tool_call t a A success", "tool_call t b B success"},
		outline(read(t, append(first, half(3, event.Request, "b"), half(4, event.Result, "B"))...)))
	assert.Len(t, outline(read(t, append(first, half(3, event.Request, "a"))...)), 1, "a copy of the request")

	asks := func(n string) string {
		return `{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"t","arguments":{"n":` + n + `}}}]}`
	}
	r := readSpans(t, span{id: 1, end: 99, attributes: agent("a")},
		span{id: 2, parent: 1, start: 1, end: 2, attributes: gpt + turnParts("", asks("1"))},
		span{id: 3, parent: 1, start: 5, end: 6, attributes: gpt + turnParts(asks("1")+`,{"role":"tool","tool_call_id":"c","content":"A"}`, asks("2"))},
		span{id: 4, parent: 1, start: 7, end: 8, attributes: tool("t", `{"n":2}`) + `,"gen_ai.tool.call.id":"c"`})
	calls := stepsOf(r, event.ToolCall)
	assert.Equal(t, []string{`{"n":1}`, "A", `{"n":2}`, ""}, []string{calls[0].Input, calls[0].Output, calls[1].Input, calls[1].Requested})
}
