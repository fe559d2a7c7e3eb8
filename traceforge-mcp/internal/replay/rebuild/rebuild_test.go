package rebuild_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

// local sends each provider to a port of its own. Nothing here connects to them.
var local, _ = provider.ReadEnvironment(func(name string) string {
	return map[string]string{
		"OPENAI_BASE_URL": "http://localhost:1", "ANTHROPIC_BASE_URL": "http://localhost:2", "GOOGLE_GEMINI_BASE_URL": "http://localhost:3",
		"AWS_ENDPOINT_URL": "http://localhost:4", "AZURE_OPENAI_ENDPOINT": "http://localhost:5",
	}[name]
})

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
	asResponses = `{"model":"gpt-4o","store":false,"temperature":0.5,"max_output_tokens":300,"tool_choice":"required",
		"tools":[{"type":"function","name":"find","description":"Finds.","strict":false,"parameters":` + schema + `}],
		"text":{"format":{"type":"json_schema","name":"answer","strict":false,"schema":` + schema + `}},
		"input":[{"role":"system","content":"Be brief."},
		{"role":"user","content":[{"type":"input_text","text":"Both?"},{"type":"input_image","image_url":"data:image/png;base64,AAAA"}]},
		{"role":"assistant","content":"Looking."},
		{"type":"function_call","call_id":"a","name":"find","arguments":"{\"id\":9007199254740993}"},
		{"type":"function_call","call_id":"b","name":"find","arguments":"{}"},
		{"type":"function_call_output","call_id":"a","output":"one"},{"type":"function_call_output","call_id":"b","output":"two"},
		{"role":"user","content":"And?"}]}`
	asGemini = `{"generationConfig":{"temperature":0.5,"maxOutputTokens":300,"stopSequences":["END"],
		"responseMimeType":"application/json","responseJsonSchema":` + schema + `},"toolConfig":{"functionCallingConfig":{"mode":"ANY"}},
		"tools":[{"functionDeclarations":[{"name":"find","description":"Finds.","parametersJsonSchema":` + schema + `}]}],
		"systemInstruction":{"parts":[{"text":"Be brief."}]},
		"contents":[{"role":"user","parts":[{"text":"Both?"},{"inlineData":{"mimeType":"image/png","data":"AAAA"}}]},
		{"role":"model","parts":[{"text":"Looking."},
			{"functionCall":{"name":"find","args":{"id":9007199254740993}},"thoughtSignature":"skip_thought_signature_validator"},
			{"functionCall":{"name":"find","args":{}},"thoughtSignature":"skip_thought_signature_validator"}]},
		{"role":"user","parts":[{"functionResponse":{"name":"find","response":{"output":"one"}}},
			{"functionResponse":{"name":"find","response":{"output":"two"}}},{"text":"And?"}]}]}`
)

var asConverse = `{"inferenceConfig":{"temperature":0.5,"maxTokens":300,"stopSequences":["END"]},"system":[{"text":"Be brief."}],
	"outputConfig":{"textFormat":{"type":"json_schema","structure":{"jsonSchema":{"name":"answer","schema":` + string(gjson.AppendJSONString(nil, schema)) + `}}}},
	"toolConfig":{"toolChoice":{"any":{}},"tools":[{"toolSpec":{"name":"find","description":"Finds.","inputSchema":{"json":` + schema + `}}}]},
	"messages":[{"role":"user","content":[{"text":"Both?"},{"image":{"format":"png","source":{"bytes":"AAAA"}}}]},
	{"role":"assistant","content":[{"text":"Looking."},{"toolUse":{"toolUseId":"a","name":"find","input":{"id":9007199254740993}}},
		{"toolUse":{"toolUseId":"b","name":"find","input":{}}}]},
	{"role":"user","content":[{"toolResult":{"toolUseId":"a","content":[{"text":"one"}]}},
		{"toolResult":{"toolUseId":"b","content":[{"text":"two"}]}},{"text":"And?"}]}]}`

func call(api provider.API, body string) provider.Call {
	paths := map[provider.API]string{provider.Gemini: "/v1beta/models/gemini-x:generateContent", provider.Converse: "/model/m/converse"}
	return provider.Call{API: api, Path: paths[api], Request: body}
}

func tryChange(api provider.API, body string, c rebuild.Change) (rebuild.Question, error) {
	q, err := rebuild.FromWire(local, call(api, body), "", nil)
	if err != nil {
		return q, err
	}
	return q.With(c)
}

func changed(t *testing.T, api provider.API, body string, c rebuild.Change) rebuild.Question {
	t.Helper()
	q, err := tryChange(api, body, c)
	require.NoError(t, err)
	return q
}

func TestAQuestionCrossesProviders(t *testing.T) {
	from := map[provider.API]string{provider.Chat: asChat, provider.Messages: asMessages, provider.Converse: asConverse}
	to := map[string]string{"gpt-4o": asChat, "anthropic:claude-x": asMessages, "gemini-x": asGemini, "bedrock:m": asConverse}
	for api, recorded := range from {
		for model, want := range to {
			crossed := changed(t, api, recorded, rebuild.Change{Model: model}).Body()
			assert.JSONEq(t, want, crossed, "%s to %s", api, model)
			assert.Contains(t, crossed, "9007199254740993")
		}
	}

	fromGemini := strings.NewReplacer(`"a"`, `"call_1"`, `"b"`, `"call_2"`, `"one"`, `"{\"output\":\"one\"}"`, `"two"`, `"{\"output\":\"two\"}"`)
	assert.JSONEq(t, fromGemini.Replace(asChat), changed(t, provider.Gemini, asGemini, rebuild.Change{Model: "gpt-4o"}).Body())
	withoutStop := strings.Replace(asMessages, `"stop_sequences":["END"],`, "", 1)
	assert.JSONEq(t, withoutStop, changed(t, provider.Responses, asResponses, rebuild.Change{Model: "claude-x"}).Body())
}

func TestAModelsNameSaysWhereItIsAsked(t *testing.T) {
	const openAI, anthropic = "http://localhost:1/chat/completions", "http://localhost:2/v1/messages"
	for _, c := range []struct {
		provider.Call
		old, name, wantModel, want string
	}{
		{call(provider.Responses, ""), "gpt-4o", "o3", "o3", "http://localhost:1/responses"},
		{call(provider.Chat, ""), "gpt-4o", "anthropic/claude-x", "claude-x", anthropic},
		{call(provider.Chat, ""), "gpt-4o", "anthropic:local", "local", anthropic},
		{call(provider.Chat, ""), "gpt-4o", "mistral:7b", "mistral:7b", openAI},
		{call(provider.Chat, ""), "gpt-4o", "mistral:mistral-large", "mistral-large", "https://api.mistral.ai/v1/chat/completions"},
		{call(provider.Chat, ""), "gpt-4o", "azure:prod", "prod", "http://localhost:5/openai/v1/chat/completions"},
		{call(provider.Chat, ""), "claude-x", "claude-y", "claude-y", openAI},
		{call(provider.Chat, ""), "openai/gpt-4o", "anthropic/claude-x", "anthropic/claude-x", openAI},
		{call(provider.Messages, ""), "claude-x", "openai:local", "local", openAI},
		{call(provider.Gemini, ""), "", "gemini-y", "gemini-y", "http://localhost:3/v1beta/models/gemini-y:generateContent"},
		{call(provider.Converse, ""), "", "us.anthropic.claude-x:0", "us.anthropic.claude-x:0", "http://localhost:4/model/us.anthropic.claude-x%3A0/converse"},
		{
			provider.Call{API: provider.Chat, Path: "/openai/deployments/prod/chat/completions?api-version=1"},
			"prod", "gpt-5", "gpt-5", "http://localhost:5/openai/deployments/gpt-5/chat/completions?api-version=1",
		},
		{
			provider.Call{API: provider.Chat, Host: "api.groq.com", Path: "/openai/v1/chat/completions"},
			"llama", "openai/gpt-oss", "openai/gpt-oss", "https://api.groq.com/openai/v1/chat/completions",
		},
	} {
		c.Request = `{"model":"` + c.old + `","messages":[{"role":"user","content":"Hi"}]}`
		q, err := rebuild.FromWire(local, c.Call, "", nil)
		require.NoError(t, err)
		q, err = q.With(rebuild.Change{Model: c.name})
		require.NoError(t, err)
		assert.Equal(t, c.want, q.Endpoint())
		assert.Equal(t, c.wantModel, q.Model())
	}
}

func TestOneModelOfSeveralIsReplaced(t *testing.T) {
	models, err := rebuild.ParseModels([]string{"GPT-4o=new", " prod = bedrock:a=b "})
	require.NoError(t, err)
	for model, want := range map[string]string{
		"gpt-4o": "new", "gpt-4o-2024-08-06": "new", "prod": "bedrock:a=b", "gpt-4o-mini": "", "gpt-4": "",
	} {
		q := changed(t, provider.Chat, `{"model":"`+model+`"}`, rebuild.Change{})
		assert.Equal(t, want, models.For(q), model)
		if want == "" {
			assert.Equal(t, "rest", append(rebuild.Models{{New: "rest"}}, models...).For(q))
		}
	}
	for _, bad := range [][]string{{"=a"}, {"a="}, {""}, {"a", "b"}, {"a=b", "A=c"}} {
		_, err := rebuild.ParseModels(bad)
		assert.Error(t, err, bad)
	}
}

func TestAChangeLeavesTheRestAsRecorded(t *testing.T) {
	settings, err := rebuild.ParseSettings([]string{"temperature=0.2", "more.kind=fast"}, []string{"gone"})
	require.NoError(t, err)
	change := rebuild.Change{System: new("New."), Tools: `[{"name":"f","inputSchema":` + schema + `}]`, Settings: settings}
	for api, c := range map[provider.API][2]string{
		provider.Chat: {
			`"stream":true,"stream_options":{},"messages":[{"role":"developer","content":"Old."},{"role":"user","content":"Hi"}]`,
			`"temperature":0.2,"messages":[{"role":"developer","content":"New."},{"role":"user","content":"Hi"}],
				"tools":[{"type":"function","function":{"name":"f","parameters":` + schema + `}}]`,
		},
		provider.Responses: {
			`"input":[{"role":"developer","content":"Old."},{"type":"additional_tools","role":"developer","tools":[]}]`,
			`"temperature":0.2,"instructions":"New.","input":[{"type":"additional_tools","role":"developer","tools":[]}],
				"tools":[{"type":"function","name":"f","strict":false,"parameters":` + schema + `}]`,
		},
		provider.Messages: {
			`"system":[{"type":"text","text":"Old."}],"messages":[],"tools":[{"name":"g"}],"thread":{"type":"create"}`,
			`"temperature":0.2,"system":"New.","messages":[],"tools":[{"name":"f","input_schema":` + schema + `}]`,
		},
		provider.Gemini: {
			`"contents":[],"system_instruction":{"parts":[{"text":"Old."}]},"generation_config":{"topK":1}`,
			`"contents":[],"systemInstruction":{"parts":[{"text":"New."}]},"generationConfig":{"topK":1,"temperature":0.2},
				"tools":[{"functionDeclarations":[{"name":"f","parametersJsonSchema":` + schema + `}]}]`,
		},
		provider.Converse: {
			`"messages":[],"system":[{"text":"Old."},{"cachePoint":{"type":"default"}}]`,
			`"messages":[],"system":[{"text":"New."}],"inferenceConfig":{"temperature":0.2},
				"toolConfig":{"tools":[{"toolSpec":{"name":"f","inputSchema":{"json":` + schema + `}}}]}`,
		},
	} {
		recorded := `{"odd":1,"gone":1,` + c[0] + "}"
		assert.Equal(t, "Old.", changed(t, api, recorded, rebuild.Change{}).System(), api)
		assert.JSONEq(t, `{"odd":1,"more":{"kind":"fast"},`+c[1]+"}", changed(t, api, recorded, change).Body())
	}

	for _, bad := range []string{"temperature", "=1", "max_tokens=many", "a b=1", "a.#=1", "model=x", "messages.0.content=x", `a={"b":`} {
		_, err := rebuild.ParseSettings([]string{bad}, nil)
		assert.Error(t, err, bad)
	}
}

func TestGeminiGetsItsFunctionsAsOneTool(t *testing.T) {
	q := changed(t, provider.Gemini, "{}", rebuild.Change{Tools: `[{"name":"f"},{"googleSearch":{}},{"name":"g"}]`})
	assert.Equal(t, `[2,["f","g"]]`, gjson.Get(q.Body(), "[tools.#,tools.1.functionDeclarations.#.name]").Raw)
}

func TestAHistoryLeftWithTheProviderIsWrittenOut(t *testing.T) {
	const said = `{"id":"m1","role":"assistant","content":"1"}`
	run := []*provider.Exchange{
		{Call: provider.Call{Request: `{"input":"One"}`}, Response: `{"id":"r1","output":[` + said + `]}`},
		{Call: provider.Call{Request: `{"previous_response_id":"loop"}`}, Response: `{"id":"loop"}`},
	}
	for _, body := range []string{
		`{"previous_response_id":"r1","input":"Two"}`,
		`{"input":[{"role":"user","content":"One"},{"type":"item_reference","id":"m1"},{"role":"user","content":"Two"}]}`,
	} {
		q, err := rebuild.FromWire(local, call(provider.Responses, body), "", run)
		require.NoError(t, err)
		assert.JSONEq(t, `{"input":[{"role":"user","content":"One"},`+said+`,{"role":"user","content":"Two"}]}`, q.Body())
	}
	_, err := rebuild.FromWire(local, call(provider.Responses, `{"previous_response_id":"loop"}`), "", run)
	assert.ErrorContains(t, err, "an earlier response")
}

func TestNothingIsDroppedInSilenceAndNoHostedToolRuns(t *testing.T) {
	const hi, runs = `{"role":"user","content":"Hi"}`, "would really run"
	cross := rebuild.Change{Model: "azure:m"}
	for _, c := range []struct {
		api        provider.API
		body, want string
		change     rebuild.Change
	}{
		{api: provider.Chat, body: `null`, want: "JSON object"},
		{api: provider.Responses, body: `{"previous_response_id":"r0"}`, want: "an earlier response"},
		{api: provider.Responses, body: `{"conversation":"c"}`, want: "a conversation"},
		{api: provider.Responses, body: `{"prompt":{"id":"p"}}`, want: "a stored prompt"},
		{api: provider.Responses, body: `{"input":[{"id":"m0"}]}`, want: "an earlier item"},
		{api: provider.Messages, body: `{"thread":{"type":"continue","previous_message_id":"m"}}`, want: "a thread"},
		{api: provider.Gemini, body: `{"cached_content":"c"}`, want: "cached content"},

		{api: provider.Responses, body: `{"tools":[{"type":"mcp"}]}`, want: runs},
		{api: provider.Responses, body: `{"input":[{"type":"additional_tools","tools":[{"type":"mcp"}]}]}`, want: runs},
		{api: provider.Messages, body: `{"mcp_servers":[{}]}`, want: runs},
		{api: provider.Gemini, body: `{"tools":[{"mcpServers":[{}]}]}`, want: runs},
		{provider.Responses, `{}`, runs, rebuild.Change{Tools: `[{"type":"mcp"}]`}},
		{provider.Messages, `{}`, runs, rebuild.Change{Settings: []rebuild.Setting{{Key: "mcp_servers", Value: "[{}]"}}}},

		{provider.Messages, `{"messages":[` + hi + `],"tools":[{"type":"bash_20250124","name":"bash"}]}`, `"bash", a tool that is built`, cross},
		{provider.Gemini, `{"contents":["Hi"],"tools":[{"googleSearch":{}}]}`, `"googleSearch"`, cross},
		{provider.Converse, `{"messages":[` + hi + `],"toolConfig":{"tools":[{"systemTool":{"name":"code"}}]}}`, `"code"`, cross},
		{provider.Messages, `{"messages":[{"role":"assistant","content":[{"type":"compaction"}]}]}`, `"compaction"`, cross},
		{provider.Messages, `{"messages":[{"role":"user","content":[{"type":"tool_result","content":[{"type":"image"}]}]}]}`, `"image"`, cross},
		{provider.Responses, `{"input":[` + hi + `,{"type":"compaction"}]}`, `"compaction"`, rebuild.Change{Model: "claude-x"}},
		{provider.Gemini, `{"contents":[{"parts":[{"executableCode":{}}]}]}`, `"executableCode"`, cross},
		{provider.Converse, `{"messages":[{"role":"user","content":[{"document":{}}]}]}`, `"document"`, cross},
	} {
		_, err := tryChange(c.api, c.body, c.change)
		assert.ErrorContains(t, err, c.want, c.body)
	}

	// A tool of the program's own may have to do with MCP.
	changed(t, provider.Messages, `{"mcp_servers":[],"tools":[{"name":"mcp","input_schema":{"properties":{"mcp_servers":[1]}}}]}`, rebuild.Change{})

	history := new(chat.Pool).Messages(hi, chat.User)
	_, err := rebuild.FromTelemetry(local, provider.Origin{Model: "m"}, chat.Request{Messages: history, Settings: `{"previous_response.id":"r"}`})
	assert.ErrorContains(t, err, "an earlier response")
}

func TestALimitThatIsOursIsKnownAsSuch(t *testing.T) {
	const hi = `"messages":[{"role":"user","content":"Hi"}]`
	toClaude := rebuild.Change{Model: "claude-x"}
	assert.True(t, changed(t, provider.Chat, "{"+hi+"}", toClaude).OwnLimit())
	assert.False(t, changed(t, provider.Chat, `{"max_tokens":9,`+hi+"}", toClaude).OwnLimit())

	q := changed(t, provider.Messages, `{"max_tokens":9000,"thinking":{"budget_tokens":8000}}`, rebuild.Change{})
	assert.Equal(t, int64(8001), q.MinLimit())
	assert.True(t, q.WithLimit(8500).OwnLimit())
}

func TestAPlainQuestionGoesToTheSameModel(t *testing.T) {
	for api, body := range map[provider.API]string{
		provider.Chat: asChat, provider.Responses: asResponses, provider.Messages: asMessages, provider.Gemini: asGemini, provider.Converse: asConverse,
	} {
		q := changed(t, api, body, rebuild.Change{})
		plain := q.Plain("Judge.", "Same?", 99)
		request, _ := new(chat.Pool).Request(plain.Body())
		assert.Equal(t, []any{q.Endpoint(), "Judge.", int64(99)}, []any{plain.Endpoint(), plain.System(), plain.Limit()})
		assert.Equal(t, "Same?", chat.LastWords(request.Messages, chat.User))
		assert.Empty(t, request.Tools)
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
		_, err := rebuild.FromTelemetry(local, provider.Origin{Model: "m"}, chat.Request{Messages: new(chat.Pool).Messages(history, chat.User)})
		assert.ErrorContains(t, err, want)
	}

	messages := new(chat.Pool).Messages("["+user+","+call+`,{"role":"tool","content":"1"}]`, chat.User)
	q, err := rebuild.FromTelemetry(local, provider.Origin{Model: "m"}, chat.Request{
		Messages: messages, Settings: `{"maxOutputTokens":"5"}`, Tools: rebuild.InferTools([]chat.Part{{Tool: "f", Text: `{"n":1}`}}),
	})
	require.NoError(t, err)
	assert.JSONEq(t, `{"model":"m","max_tokens":5,"messages":[`+user+`,
		{"role":"assistant","content":null,"tool_calls":[{"id":"call_1","type":"function","function":{"name":"f","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"call_1","content":"1"}],
		"tools":[{"type":"function","function":{"name":"f","parameters":{"type":"object","properties":{"n":{"type":"number"}}}}}]}`, q.Body())
}
