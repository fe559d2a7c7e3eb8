package rebuild_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

const schema = `{"type":"object","properties":{"id":{"type":"integer"}}}`

// The same question, as each API is asked it.
const (
	asChat = `{"model":"gpt-4o","temperature":0.5,"max_completion_tokens":300,"stop":["END"],"tool_choice":"required",
		"tools":[{"type":"function","function":{"name":"find","description":"Finds.","parameters":` + schema + `}}],
		"response_format":{"type":"json_schema","json_schema":{"name":"answer","schema":` + schema + `}},
		"messages":[{"role":"system","content":"Be brief."},
		{"role":"user","content":[{"type":"text","text":"Both?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}]},
		{"role":"assistant","content":"Looking.","tool_calls":[
			{"id":"a","type":"function","function":{"name":"find","arguments":"{\"id\":9007199254740993}"}},
			{"id":"b","type":"function","function":{"name":"find","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"a","content":"one"},{"role":"tool","tool_call_id":"b","content":"two"},
		{"role":"user","content":"And?"}]}`
	asMessages = `{"model":"claude-x","temperature":0.5,"max_tokens":300,"stop_sequences":["END"],"tool_choice":{"type":"any"},
		"tools":[{"name":"find","description":"Finds.","input_schema":` + schema + `}],
		"output_config":{"format":{"type":"json_schema","schema":` + schema + `}},"system":"Be brief.",
		"messages":[{"role":"user","content":[{"type":"text","text":"Both?"},{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}]},
		{"role":"assistant","content":[{"type":"text","text":"Looking."},
			{"type":"tool_use","id":"a","name":"find","input":{"id":9007199254740993}},{"type":"tool_use","id":"b","name":"find","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"one"},{"type":"tool_result","tool_use_id":"b","content":"two"},
			{"type":"text","text":"And?"}]}]}`
)

func changed(t *testing.T, api gateway.API, body string, c rebuild.Change) rebuild.Question {
	t.Helper()
	q, err := rebuild.FromWire(api, body, nil)
	require.NoError(t, err)
	q, err = q.With(c)
	require.NoError(t, err)
	return q
}

func TestAQuestionCrossesProviders(t *testing.T) {
	crossed := changed(t, gateway.Chat, asChat, rebuild.Change{Model: "claude-x"}).Body()
	assert.JSONEq(t, asMessages, crossed)
	assert.Contains(t, crossed, "9007199254740993")
	assert.JSONEq(t, asChat, changed(t, gateway.Messages, asMessages, rebuild.Change{Model: "gpt-4o"}).Body())
}

func TestAModelsNameSaysWhereItIsAsked(t *testing.T) {
	for _, c := range []struct {
		api         gateway.API
		old, name   string
		wantAPI     gateway.API
		wantedModel string
	}{
		{gateway.Responses, "gpt-4o", "o3", gateway.Responses, "o3"},
		{gateway.Responses, "gpt-4o", "anthropic/claude-x", gateway.Messages, "claude-x"},
		{gateway.Chat, "gpt-4o", "llama3:8b", gateway.Chat, "llama3:8b"},
		{gateway.Chat, "gpt-4o", "anthropic:local", gateway.Messages, "local"},
		{gateway.Chat, "claude-x", "claude-y", gateway.Chat, "claude-y"},
		{gateway.Chat, "openai/gpt-4o", "anthropic/claude-x", gateway.Chat, "anthropic/claude-x"},
		{gateway.Messages, "claude-x", "openai:local", gateway.Chat, "local"},
	} {
		q := changed(t, c.api, `{"model":"`+c.old+`","messages":[{"role":"user","content":"Hi"}]}`, rebuild.Change{Model: c.name})
		assert.Equal(t, c.wantAPI, q.API, c.name)
		assert.Equal(t, c.wantedModel, q.Model())
	}
}

func TestAChangeLeavesTheRestAsRecorded(t *testing.T) {
	system := "New."
	change := rebuild.Change{System: &system, Tools: `[{"name":"f","inputSchema":` + schema + `}]`}
	for api, c := range map[gateway.API][2]string{
		gateway.Chat: {
			`{"odd":1,"stream":true,"stream_options":{},"messages":[{"role":"developer","content":"Old."},{"role":"user","content":"Hi"}]}`,
			`{"odd":1,"messages":[{"role":"developer","content":"New."},{"role":"user","content":"Hi"}],"tools":[{"type":"function","function":{"name":"f","parameters":` + schema + `}}]}`,
		},
		gateway.Responses: {
			`{"odd":1,"input":"Hi"}`,
			`{"odd":1,"instructions":"New.","input":[{"role":"user","content":"Hi"}],"tools":[{"type":"function","name":"f","strict":false,"parameters":` + schema + `}]}`,
		},
		gateway.Messages: {
			`{"odd":1,"system":[{"type":"text","text":"Old."}],"messages":[],"tools":[{"name":"g"}]}`,
			`{"odd":1,"system":"New.","messages":[],"tools":[{"name":"f","input_schema":` + schema + `}]}`,
		},
	} {
		assert.JSONEq(t, c[1], changed(t, api, c[0], change).Body())
	}
}

func TestAHistoryLeftWithTheProviderIsWrittenOut(t *testing.T) {
	earlier := func(id string) *gateway.Exchange {
		return map[string]*gateway.Exchange{
			"r1":   {Request: `{"input":"One"}`, Response: `{"output":[{"role":"assistant","content":"1"}]}`},
			"loop": {Request: `{"previous_response_id":"loop"}`},
		}[id]
	}
	q, err := rebuild.FromWire(gateway.Responses, `{"previous_response_id":"r1","input":"Two"}`, earlier)
	require.NoError(t, err)
	assert.JSONEq(t, `{"input":[{"role":"user","content":"One"},{"role":"assistant","content":"1"},{"role":"user","content":"Two"}]}`, q.Body())

	for body, want := range map[string]string{
		`{"previous_response_id":"r0"}`: "not in the trace", `{"previous_response_id":"loop"}`: "not in the trace",
		`{"conversation":"c"}`: "the provider keeps", `{"tools":[{"type":"mcp"}]}`: "would really run", `null`: "JSON object",
	} {
		_, err := rebuild.FromWire(gateway.Responses, body, earlier)
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatTelemetryLacksIsNamed(t *testing.T) {
	const user, call = `{"role":"user","content":"Hi"}`, `{"role":"assistant","tool_calls":[{"function":{"name":"f"}}]}`
	for history, want := range map[string]string{
		`[{"role":"system","content":"Hi"}]`:                 "messages were not recorded",
		`[{"role":"tool","content":"1"}]`:                    "result without the call",
		"[" + user + "," + call + "," + user + "]":           `call of "f" without the result`,
		`[{"role":"user","content":[{"type":"image_url"}]}]`: "media",
	} {
		_, err := rebuild.Build(gateway.Chat, "m", chat.Request{Messages: new(chat.Pool).Messages(history, chat.User)})
		assert.ErrorContains(t, err, want)
	}

	messages := new(chat.Pool).Messages("["+user+","+call+`,{"role":"tool","content":"1"}]`, chat.User)
	q, err := rebuild.Build(gateway.Chat, "m", chat.Request{
		Messages: messages, Settings: `{"maxOutputTokens":"5"}`, Tools: rebuild.InferTools([]chat.Part{{Tool: "f", Text: `{"n":1}`}}),
	})
	require.NoError(t, err)
	assert.JSONEq(t, `{"model":"m","max_tokens":5,"messages":[`+user+`,
		{"role":"assistant","content":null,"tool_calls":[{"id":"call_1","type":"function","function":{"name":"f","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"call_1","content":"1"}],
		"tools":[{"type":"function","function":{"name":"f","parameters":{"type":"object","properties":{"n":{"type":"number"}}}}}]}`, q.Body())
}

func TestAnAnswerReadsBackAsItsReply(t *testing.T) {
	reply := &chat.Message{Role: chat.Assistant, Parts: []chat.Part{{Kind: chat.Text, Text: "Hi"}, {Kind: chat.ToolCall, Tool: "f", CallID: "a", Text: `{"n":1}`}}}
	for _, api := range []gateway.API{gateway.Chat, gateway.Responses, gateway.Messages} {
		body, err := rebuild.Answer(api, "m", reply, event.Usage{Input: 3, Output: 2}, "1")
		require.NoError(t, err)
		assert.True(t, gateway.IsResponse(api, body))
		read := new(chat.Pool).Response(body)
		assert.Equal(t, reply, read.Reply)
		assert.Equal(t, event.Usage{Input: 3, Output: 2}, read.Usage)
	}
}
