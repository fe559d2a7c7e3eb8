package rebuild_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

func refusal(message string) string {
	return `{"error":{"message":` + string(gjson.AppendJSONString(nil, message)) + "}}"
}

func TestARefusalIsAnswered(t *testing.T) {
	const signed = `"messages":[{"role":"assistant","content":[{"type":"thinking","signature":"s"},{"type":"text","text":"Hi"}]}]`
	for _, c := range []struct {
		api provider.API
		// want is empty if nothing can be done.
		body, refusal, want string
	}{
		{provider.Chat, `{"temperature":0,"top_p":1}`, refusal("Unsupported value: 'temperature' does not support 0."), `{"top_p":1}`},
		{provider.Messages, `{"temperature":0,"top_p":1}`, refusal("`temperature` and `top_p` cannot both be specified."), `{"temperature":0}`},
		{provider.Converse, `{"inferenceConfig":{"temperature":0}}`, `{"message":"This model doesn't support the temperature field."}`, `{"inferenceConfig":{}}`},
		{provider.Chat, `{"stop":["a"]}`, `{"error":{"message":"Not with this model.","param":"stop"}}`, `{}`},
		{provider.Chat, `{"logprobs":true}`, `{"error":{"message":"Unsupported parameter.","param":"logprobs"}}`, `{}`},
		{provider.Messages, `{"speed":"fast"}`, refusal("speed: Extra inputs are not permitted"), `{}`},
		{provider.Chat, `{"max_tokens":5}`, refusal("Use 'max_completion_tokens' in place of 'max_tokens'."), `{"max_completion_tokens":5}`},
		{provider.Chat, `{"max_completion_tokens":5}`, refusal("Unrecognized argument: max_completion_tokens"), `{"max_tokens":5}`},
		{provider.Messages, `{"max_tokens":64000}`, refusal("max_tokens: 64000 > 8192, the most for claude-3-5-haiku-20241022"), `{"max_tokens":8192}`},
		{provider.Gemini, `{"generationConfig":{"maxOutputTokens":9000}}`, refusal("maxOutputTokens is 9000, not from 1 to 8193 (exclusive)"),
			`{"generationConfig":{"maxOutputTokens":8192}}`},
		{provider.Messages, `{"thinking":{"type":"enabled","budget_tokens":9}}`, refusal(`"thinking.type.enabled" is not supported.`), `{"thinking":{"type":"adaptive"}}`},
		{provider.Messages, `{"thinking":{"type":"adaptive"}}`, refusal("adaptive thinking is not supported on this model"), `{}`},
		{provider.Messages, `{"thinking":{},"tool_choice":{"type":"any"}}`, refusal("No thinking when tool_choice forces tool use."), `{"thinking":{}}`},
		{provider.Messages, `{"thinking":{},` + signed + "}", refusal("messages.0.content.0: Invalid `signature` in `thinking` block"),
			`{"thinking":{},"messages":[{"role":"assistant","content":[{"type":"text","text":"Hi"}]}]}`},
		{provider.Converse, `{"messages":[{"content":[{"reasoningContent":{}}]},{"content":[{"text":"a"}]}]}`, `{"message":"User messages cannot contain reasoning content."}`,
			`{"messages":[{"content":[{"text":"a"}]}]}`},
		{provider.Gemini, `{"contents":[{"parts":[{"functionCall":{}}]}]}`, refusal("Function call is missing a thought_signature."),
			`{"contents":[{"parts":[{"functionCall":{},"thoughtSignature":"skip_thought_signature_validator"}]}]}`},
		{provider.Responses, `{"input":[{"type":"reasoning","id":"rs_1"},{"type":"function_call","id":"fc_1"}]}`, refusal("Item with id 'rs_1' not found."),
			`{"input":[{"type":"function_call"}]}`},
		{provider.Chat, asChat, refusal("Function tools are not supported here. Please use /v1/responses instead."), asResponses},

		{api: provider.Chat, body: `{"temperature":0}`, refusal: refusal("The prompt is too long.")},
		{api: provider.Chat, body: `{"top_p":1}`, refusal: refusal("temperature is required")},
		{api: provider.Chat, body: `{"tool_choice":"none"}`, refusal: refusal("tool_choice is not supported")},
		{api: provider.Chat, body: `{"tools":[]}`, refusal: `{"error":{"message":"Unsupported parameter.","param":"tools"}}`},
		{api: provider.Messages, body: `{"max_tokens":9000}`, refusal: refusal("input and `max_tokens` exceed the limit: 195000 + 9000 > 200000")},
	} {
		q := changed(t, c.api, c.body, rebuild.Change{})
		a, found := q.Adapt(c.refusal)
		require.Equal(t, c.want != "", found, c.refusal)
		if found {
			q, _ = a.Apply(q)
		}
		assert.JSONEq(t, cmp.Or(c.want, c.body), q.Body(), c.refusal)
	}
}

func TestWhatTheUserSetIsNotAdapted(t *testing.T) {
	q := changed(t, provider.Chat, `{"top_p":1}`, rebuild.Change{Settings: []rebuild.Setting{{Key: "temperature", Value: "0"}}})
	_, found := q.Adapt(refusal("temperature is not supported"))
	assert.False(t, found)
}

func TestBetasStayWithTheirProvider(t *testing.T) {
	recorded := call(provider.Messages, asMessages)
	recorded.Headers = map[string]string{"Anthropic-Beta": "context-1m, effort-1"}
	q, err := rebuild.FromWire(local, recorded, "", nil)
	require.NoError(t, err)
	for model, want := range map[string]string{"claude-y": "context-1m, effort-1", "gpt-4o": ""} {
		other, err := q.With(rebuild.Change{Model: model})
		require.NoError(t, err)
		assert.Equal(t, want, other.Header().Get("Anthropic-Beta"))
	}

	a, found := q.Adapt(refusal("Unexpected value(s) `context-1m` for the `anthropic-beta` header."))
	require.True(t, found)
	q, _ = a.Apply(q)
	assert.Equal(t, "effort-1", q.Header().Get("Anthropic-Beta"))
}
