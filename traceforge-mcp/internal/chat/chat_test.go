package chat

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

func TestEveryShapeOfAConversation(t *testing.T) {
	want := []*Message{
		{System, []Part{{Kind: Text, Text: "Be brief"}}},
		{User, []Part{{Kind: Text, Text: "Hi"}}},
		{Assistant, []Part{{Kind: ToolCall, Tool: "t", CallID: "1", Text: `{"n":1}`}}},
		{Tool, []Part{{Kind: ToolResult, CallID: "1", Text: "done"}}},
	}
	for name, body := range map[string]string{
		"chat completions": `{"messages":[{"role":"developer","content":"Be brief"},{"role":"user","content":[{"type":"text","text":"Hi"}]},
			{"role":"assistant","content":null,"tool_calls":[{"id":"1","type":"function","function":{"name":"t","arguments":"{\"n\":1}"}}]},
			{"role":"tool","tool_call_id":"1","content":"done"}]}`,
		"Responses": `{"instructions":"Be brief","input":[{"role":"user","content":[{"type":"input_text","text":"Hi"}]},
			{"type":"function_call","id":"fc","call_id":"1","name":"t","arguments":"{\"n\":1}"},{"type":"function_call_output","call_id":"1","output":"done"}]}`,
		"Anthropic": `{"system":[{"type":"text","text":"Be brief"}],"messages":[{"role":"user","content":"Hi"},
			{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"t","input":{"n":1}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":[{"type":"text","text":"done"}]}]}]}`,
		"Gemini": `{"systemInstruction":{"parts":[{"text":"Be brief"}]},"contents":[{"role":"user","parts":[{"text":"Hi"}]},
			{"role":"model","parts":[{"functionCall":{"id":"1","name":"t","args":{"n":1}}}]},
			{"role":"user","parts":[{"functionResponse":{"id":"1","response":"done"}}]}]}`,
		"Bedrock": `{"system":[{"text":"Be brief"}],"messages":[{"role":"user","content":[{"text":"Hi"}]},
			{"role":"assistant","content":[{"toolUse":{"toolUseId":"1","name":"t","input":{"n":1}}}]},
			{"role":"user","content":[{"toolResult":{"toolUseId":"1","content":[{"text":"done"}]}}]}]}`,
		"LangChain": `{"messages":[[["system","Be brief"],{"type":"human","data":{"content":"Hi"}},
			{"lc":1,"id":["langchain","AIMessage"],"kwargs":{"content":"","tool_calls":[{"id":"1","name":"t","args":{"n":1}}]}},
			{"type":"tool","content":"done","tool_call_id":"1"}]]}`,
		"Vercel": `{"system":"Be brief","messages":[{"role":"user","content":"Hi"},
			{"role":"assistant","content":[{"type":"tool-call","toolCallId":"1","toolName":"t","input":{"n":1}}]},
			{"role":"tool","content":[{"type":"tool-result","toolCallId":"1","output":{"type":"text","value":"done"}}]}]}`,
		"OpenTelemetry": `[{"role":"system","parts":[{"type":"text","content":"Be brief"}]},{"role":"user","parts":[{"type":"text","content":"Hi"}]},
			{"role":"assistant","parts":[{"type":"tool_call","id":"1","name":"t","arguments":{"n":1}}]},
			{"role":"tool","parts":[{"type":"tool_call_response","id":"1","response":"done"}]}]`,
		"Python": `[{'role': 'system', 'content': 'Be brief'}, {'role': 'user', 'content': 'Hi', 'name': None},
			{'role': 'assistant', 'tool_calls': [{'id': '1', 'function': {'name': 't', 'arguments': '{"n":1}'}}]},
			{'role': 'tool', 'tool_call_id': '1', 'content': "done"}]`,
	} {
		request, _ := new(Pool).Request(body)
		assert.Equal(t, want, request.Messages, name)
		request, _ = (&Pool{Brief: true, Latest: true}).Request(body)
		assert.Equal(t, want[2:], LatestTurn(request.Messages), name)
	}
}

func TestRepeatedMessagesAreShared(t *testing.T) {
	var pool Pool
	first := pool.History(`[{"role":"user","content":"Hi"}]`)
	second := pool.History(`[{"role":"user","content":"Hi"},{"role":"assistant","content":"Hello"}]`)
	assert.Same(t, first[0], second[0])
}

func TestHistoryThatWasCutOff(t *testing.T) {
	messages := new(Pool).History(`[{"role":"user","content":"Hi"},{"role":"assis`)
	require.NotEmpty(t, messages)
	assert.Equal(t, "Hi", messages[0].Text())
	assert.Equal(t, "[1] See below", new(Pool).History("[1] See below")[0].Text())
}

func TestResponses(t *testing.T) {
	for body, want := range map[string]event.Usage{
		`{"id":"r","model":"m","choices":[{"message":{"role":"assistant","content":"Hello"}},{"message":{"content":"Other"}}],
			"usage":{"prompt_tokens":100,"completion_tokens":10,"prompt_tokens_details":{"cached_tokens":80},
			"completion_tokens_details":{"reasoning_tokens":6}}}`: {Input: 100, CacheRead: 80, Output: 10, Reasoning: 6},
		`{"id":"r","model":"m","output":[{"type":"reasoning","summary":[]},{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Hello"}]}],
			"usage":{"input_tokens":100,"output_tokens":10,"input_tokens_details":{"cached_tokens":80}}}`: {Input: 100, CacheRead: 80, Output: 10},
		`{"id":"r","model":"m","role":"assistant","content":[{"type":"thinking","thinking":"Hm"},{"type":"text","text":"Hello"}],
			"usage":{"input_tokens":100,"output_tokens":10,"cache_read_input_tokens":20,"cache_creation_input_tokens":5,
			"cache_creation":{"ephemeral_1h_input_tokens":3}}}`: {Input: 125, CacheRead: 20, CacheWrite: 5, CacheWriteHour: 3, Output: 10},
		`{"responseId":"r","modelVersion":"m","candidates":[{"content":{"role":"model","parts":[{"text":"Hm","thought":true},{"text":"Hello"}]}}],
			"usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":10,"thoughtsTokenCount":6,"totalTokenCount":116}}`: {Input: 100, Output: 16, Reasoning: 6},
	} {
		r := new(Pool).Response(body)
		assert.Equal(t, []any{"r", "m", "Hello", want}, []any{r.ID, r.Model, r.Reply.Text(), r.Usage}, body)
	}
	assert.Equal(t, Response{Error: "too long"}, new(Pool).Response(`{"error":{"message":"too long"}}`))
}

func TestTotalShowsWhatACountIncludes(t *testing.T) {
	for counts, want := range map[string]event.Usage{
		`{"input":100,"output":10,"reasoning":6,"total":110}`:   {Input: 100, Output: 10, Reasoning: 6},
		`{"input":100,"output":10,"reasoning":6,"total":116}`:   {Input: 100, Output: 16, Reasoning: 6},
		`{"input":100,"output":10,"cache_read":20,"total":130}`: {Input: 120, Output: 10, CacheRead: 20},
		`{"input":3,"output":10,"cache_read":20}`:               {Input: 23, Output: 10, CacheRead: 20},
	} {
		assert.Equal(t, want, usageOf(parse(counts)), counts)
	}
}

func TestMedia(t *testing.T) {
	for _, part := range []string{
		`{"type":"image_url","image_url":{"url":"data:image/png;base64,AA=="}}`,
		`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AA=="}}`,
		`{"inlineData":{"mimeType":"image/png","data":"AA=="}}`,
		`{"type":"blob","mime_type":"image/png","content":"AA=="}`,
	} {
		parts := new(Pool).History(`[{"role":"user","content":[` + part + `]}]`)[0].Of(Media)
		require.Len(t, parts, 1, part)
		assert.Equal(t, "data:image/png;base64,AA==", parts[0].Text, part)
	}
}
