package run_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// These are the messages of one conversation, in OpenAI's shape.
const (
	question = `{"role":"user","content":"Weather?"}`
	asksTwo  = `{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"sky","arguments":"{\"town\":\"A\"}"}},` +
		`{"id":"2","function":{"name":"sky","arguments":"{\"town\":\"B\"}"}}]}`
	results = `{"role":"tool","tool_call_id":"2","content":"{\"isError\":true}"},{"role":"tool","tool_call_id":"1","content":"dry"}`
	answer  = `{"role":"assistant","content":"Dry in A."}`
	history = question + "," + asksTwo + "," + results
)

var weather = []string{
	"prompt Weather? (inferred)",
	"model_call gpt-4o success",
	`tool_call sky {"town":"A"} dry success (inferred)`,
	`tool_call sky {"town":"B"} {"isError":true} error (inferred)`,
	"model_call gpt-4o success",
}

func weatherSpans(firstReply string, more ...span) []span {
	return append(more,
		span{id: 1, end: 100},
		span{id: 2, parent: 1, start: 10, end: 20, attributes: gpt + tokens(10, 1) + turnParts(question, firstReply)},
		span{id: 3, parent: 1, start: 50, end: 60, attributes: gpt + tokens(20, 2) + turnParts(history, answer)})
}

func TestToolCallsSeenOnlyInMessages(t *testing.T) {
	for name, reply := range map[string]string{
		"whole":        asksTwo,
		"not recorded": "",
		"without ids":  `{"role":"assistant","function_call":{"name":"sky","arguments":"{\"town\":\"A\"}"}}`,
	} {
		r := readSpans(t, weatherSpans(reply)...)
		require.Equal(t, weather, outline(r), name)
		calls := stepsOf(r, event.ToolCall)
		assert.NotZero(t, calls[0].Turn, name)
		assert.Equal(t, calls[0].Turn, calls[1].Turn, name)
		assert.Equal(t, run.Story{Task: "Weather?", Answer: "Dry in A."}, r.Story, name)
		assert.Equal(t, map[string]run.Counts{"sky": {ToolCalls: 2, Errors: 1}}, r.Tools, name)
	}
}

func TestReportedToolCallsAreNotInferredAgain(t *testing.T) {
	for name, spans := range map[string][2]string{
		"by id":        {tool("x", "") + `,"gen_ai.tool.call.id":"1"`, tool("x", "") + `,"gen_ai.tool.call.id":"2"`},
		"by name":      {tool("sky", ""), tool("sky", "B")},
		"by arguments": {tool("Tool.call", `{"town": "A"}`), tool("Tool.call", `{'town': 'B'}`)},
	} {
		r := readSpans(t, weatherSpans(asksTwo,
			span{id: 4, parent: 1, start: 30, end: 31, attributes: spans[0]}, span{id: 5, parent: 1, start: 32, end: 33, attributes: spans[1]})...)
		calls := stepsOf(r, event.ToolCall)
		require.Len(t, calls, 2, name)
		assert.False(t, calls[0].Inferred || calls[1].Inferred, name)
		assert.JSONEq(t, `{"town":"B"}`, calls[1].Input, name)
		assert.Equal(t, "dry", calls[0].Output, name)
		assert.Equal(t, event.Error, calls[1].Status, name)
	}
}

func TestEarlierTurnsBelongToEarlierRuns(t *testing.T) {
	r := readSpans(t, span{id: 1, end: 9, attributes: gpt + turnParts(history+","+answer+`,{"role":"user","content":"And C?"}`, answer)})
	assert.Equal(t, []string{"prompt And C? (inferred)", "model_call gpt-4o success"}, outline(r))
	assert.Equal(t, "And C?", r.Task)

	r = readSpans(t, span{id: 1, end: 9, attributes: gpt + turnParts(history, answer)})
	assert.Equal(t, []string{"model_call gpt-4o success"}, outline(r), "the trace of the call that asked for the tools has them")
	assert.Equal(t, "Weather?", r.Task)
}

func TestPromptsAreInferredOnce(t *testing.T) {
	const yes = `{"role":"user","content":"Yes"}`
	call := func(id int, sent, reply string) span {
		return span{id: id, parent: 1, start: id * 10, end: id*10 + 5, attributes: gpt + turnParts(sent, reply)}
	}
	r := readSpans(t, span{id: 1, end: 100},
		call(2, question, ""), call(3, question, answer), // a retry
		call(4, question+","+answer+","+yes, answer), call(5, question+","+answer+","+yes+","+answer+","+yes, answer))
	assert.EqualValues(t, 3, r.Prompts)

	const observed = `,{"role":"user","content":"Observation: dry"}`
	const acts = `{"role":"assistant","content":"Thought: I must look.\nAction: sky\nAction Input: A"}`
	assert.EqualValues(t, 1, readSpans(t, call(2, question, acts), call(3, question+","+acts+observed, answer)).Prompts)
	const calling = `{"role":"assistant","content":"Calling tools:\n[{'id': 'c'}]"}`
	assert.EqualValues(t, 1, readSpans(t, call(2, question, calling), call(3, question+","+calling+observed, answer)).Prompts)
	assert.EqualValues(t, 2, readSpans(t, call(2, question, answer), call(3, question+","+answer+observed, answer)).Prompts)
	assert.EqualValues(t, 1, readSpans(t, call(2, observed[1:], answer)).Prompts)
}

func TestParallelCallsShareATurn(t *testing.T) {
	calls := stepsOf(readSpans(t, span{id: 1, end: 100},
		span{id: 2, parent: 1, start: 10, end: 30, attributes: tool("a", "")},
		span{id: 3, parent: 1, start: 11, end: 20, attributes: tool("b", "")},
		span{id: 4, parent: 1, start: 30, end: 40, attributes: tool("c", "")}), event.ToolCall)
	assert.NotZero(t, calls[0].Turn)
	assert.Equal(t, []int{calls[0].Turn, 0}, []int{calls[1].Turn, calls[2].Turn})
}

func TestLogRecordsJoinTheirSpans(t *testing.T) {
	spans := drafts(t, span{id: 1, end: 100},
		span{id: 2, parent: 1, start: 10, end: 20, attributes: gpt + tokens(10, 1)},
		span{id: 3, parent: 1, start: 50, end: 60, attributes: gpt + tokens(20, 2)})
	each := func(first, second int) []event.Draft {
		return []event.Draft{
			logRecord(first, 10, "gen_ai.user.message", `"body":`+question),
			logRecord(first, 19, "gen_ai.choice", `"body":{"index":0,"message":`+asksTwo+`}`),
			logRecord(second, 50, "gen_ai.user.message", `"body":`+question),
			logRecord(second, 51, "gen_ai.assistant.message", `"body":`+asksTwo),
			logRecord(second, 52, "gen_ai.tool.message", `"body":{"id":"2","content":"{\"isError\":true}"}`),
			logRecord(second, 53, "gen_ai.tool.message", `"body":{"id":"1","content":"dry"}`),
			logRecord(second, 59, "gen_ai.choice", `"body":{"index":0,"message":`+answer+`}`),
		}
	}
	const details = "gen_ai.client.inference.operation.details"
	for name, logs := range map[string][]event.Draft{
		"a record for each message": each(2, 3),
		"outside their spans":       each(1, 1),
		"one of details": {
			logRecord(2, 20, details, `"attributes":{`+gpt+tokens(10, 1)+turnParts(question, asksTwo)+`}`),
			logRecord(3, 60, details, `"attributes":{`+gpt+tokens(20, 2)+turnParts(history, answer)+`}`),
		},
	} {
		for _, r := range []*run.Run{read(t, slices.Concat(spans, logs)...), read(t, slices.Concat(logs, spans)...)} {
			require.Equal(t, weather, outline(r), name)
			assert.EqualValues(t, 33, r.Tokens, name)
			assert.Len(t, stepsOf(r, event.ModelCall)[1].Model.Messages, 4, name)
			assert.Equal(t, run.Story{Task: "Weather?", Answer: "Dry in A."}, r.Story, name)
		}
	}
}

func TestCallsThatAGatewaySaw(t *testing.T) {
	call := func(ms int, messages, reply string) event.Draft {
		return sealed(event.Gateway, event.ModelCall, ms, func(d *event.Draft) {
			d.Status, d.Duration = event.OK, 5e6
			d.Content.Input = `{"model":"gpt","temperature":0,"messages":[` + messages + `]}`
			d.Content.Output = `{"id":"same","model":"gpt-4o","choices":[{"message":` + reply + `}],"usage":{"prompt_tokens":1000,"completion_tokens":100}}`
			run.Label(d)
		})
	}
	first := call(10, question, asksTwo)
	assert.Equal(t, "gpt-4o", first.Model)
	assert.Equal(t, event.Usage{Input: 1000, Output: 100}, first.Usage)

	r := read(t, sealed(event.Gateway, event.Start, 0, nil), first, call(12, history, answer))
	assert.Equal(t, weather, outline(r))
	assert.InDelta(t, 0.007, r.Cost.USD(), 1e-9)
	assert.JSONEq(t, `{"temperature":0}`, stepsOf(r, event.ModelCall)[0].Model.Settings)
}
