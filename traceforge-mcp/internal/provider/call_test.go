package provider

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// environment reads variables that are written as in a shell. Nothing here connects to them.
func environment(t *testing.T, assignments string) Environment {
	t.Helper()
	values := map[string]string{}
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		values[name] = value
	}
	e, err := ReadEnvironment(func(name string) string { return values[name] })
	require.NoError(t, err)
	return e
}

func TestACallIsKnownByItsPathOnAnyHost(t *testing.T) {
	const body = `{"model":"in-body","messages":[],"contents":[]}`
	for _, c := range []struct {
		path, model string
		api         API
		streams     bool
	}{
		{"/v1/chat/completions/", "in-body", Chat, false},
		{"/openai/deployments/prod/chat/completions?api-version=1", "prod", Chat, false},
		{"/openai/v1/responses", "in-body", Responses, false},
		{"/v1/responses/compact", "in-body", Responses, false},
		{"/anthropic/v1/messages?beta=true", "in-body", Messages, false},
		{"/v1beta/models/gemini-2.5-pro:generateContent", "gemini-2.5-pro", Gemini, false},
		{"/v1/projects/p/locations/l/publishers/google/models/g:streamGenerateContent?alt=sse", "g", Gemini, true},
		{"/v1/projects/p/locations/l/endpoints/7:generateContent", "endpoints/7", Gemini, false},
		{"/model/us.amazon.nova-v1%3A0/converse-stream", "us.amazon.nova-v1:0", Converse, true},
		{"/model/arn%3Aaws%3Abedrock%3Aprofile%2Fx/converse", "arn:aws:bedrock:profile/x", Converse, false},

		{path: "/v1/embeddings"}, {path: "/v1/messages/count_tokens"}, {path: "/v1/responses/input_tokens"},
		{path: "/v1beta/models/g:countTokens"}, {path: "/v1beta/models/g:batchGenerateContent"}, {path: "/model/m/invoke"},
	} {
		call, ok := Recognize(httptest.NewRequest(http.MethodPost, "http://any.test"+c.path, nil), nil)
		require.Equal(t, c.api != "", ok, c.path)
		if !ok {
			continue
		}
		call.Request = body
		assert.Equal(t, []any{c.api, c.model, c.streams, true}, []any{call.API, call.Model(), call.Streams(), call.Fits()}, c.path)
		assert.Contains(t, call.Comparable(), `"model":"`+c.model+`"`)

		call.Request = `{"to":"+15550100","text":"A tool's own message."}`
		assert.False(t, call.Fits(), c.path)
	}
}

func TestACallKeepsItsBetasAndNoKey(t *testing.T) {
	route := environment(t, "ANTHROPIC_BASE_URL=https://user:secret@llm.test/secret?key=secret").given[0]
	r := httptest.NewRequest(http.MethodPost, "/secret/v1/messages?key=secret&beta=true", nil)
	r.Header = http.Header{"Anthropic-Beta": {"a", "b"}, "X-Api-Key": {"secret"}, "Cookie": {"secret"}}
	call, _ := Recognize(r, route)
	assert.Equal(t, Call{
		API: Messages, Host: "llm.test", Variable: "ANTHROPIC_BASE_URL", Path: "/v1/messages?beta=true",
		Headers: map[string]string{"Anthropic-Beta": "a,b"},
	}, call)

	content := Exchange{Call: call}.Content()
	read, ok := ReadExchange(&event.Event{Kind: event.ModelCall, Channel: event.Gateway}, &content)
	assert.True(t, ok)
	assert.Equal(t, call, read.Call)
}

func TestGeminisHistoryIsTheSameHoweverItWasStreamed(t *testing.T) {
	history := func(turns ...string) string {
		for i, words := range turns {
			turns[i] = `{"role":"model","parts":[{"text":"` + words + `"}]}`
		}
		return Call{API: Gemini, Request: `{"contents":` + array(turns...) + "}"}.Comparable()
	}
	assert.Equal(t, history("It has shipped."), history("It has ", "shipped.", ""))
	assert.NotEqual(t, history("It has shipped."), history("It has ", "not shipped."))
}

func TestAVariableLeadsOnWhereItLedBefore(t *testing.T) {
	const openAI, anthropic = "OPENAI_BASE_URL=https://api.openai.com/v1", "ANTHROPIC_BASE_URL=https://api.anthropic.com"
	for _, c := range []struct {
		set, setLater string
		want          []string
	}{
		{"", "", []string{openAI, anthropic}},
		{"", "OPENAI_API_BASE", []string{anthropic}},
		// LiteLLM would prefer OPENAI_BASE_URL, and LlamaIndex reads only OPENAI_API_BASE.
		{"OPENAI_API_BASE=http://a.test/v1/", "", []string{"OPENAI_API_BASE=http://a.test/v1", anthropic}},
		{"OPENAI_BASE_URL=http://a.test", "", []string{"OPENAI_BASE_URL=http://a.test", anthropic}},
		{"OPENAI_BASE_URL=http://a.test OPENAI_API_BASE=http://b.test ANTHROPIC_API_URL=http://c.test", "",
			[]string{"OPENAI_BASE_URL=http://a.test", "OPENAI_API_BASE=http://b.test", "ANTHROPIC_API_URL=http://c.test"}},
		{"AZURE_OPENAI_ENDPOINT=https://a.test AWS_ENDPOINT_URL=https://signed.test GEMINI_API_BASE=odd", "",
			[]string{"AZURE_OPENAI_ENDPOINT=https://a.test", openAI, anthropic}},
	} {
		var got []string
		for _, r := range environment(t, c.set).Routes(func(variable string) bool { return variable == c.setLater }) {
			got = append(got, r.Variable+"="+r.Address.String())
		}
		assert.ElementsMatch(t, c.want, got, c.set)
	}

	routes := environment(t, "").ReplayRoutes(func(string) bool { return false }, []Call{{Host: "a.test", Variable: "AZURE_OPENAI_ENDPOINT"}})
	assert.True(t, slices.ContainsFunc(routes, func(r *Route) bool { return r.Variable == "AZURE_OPENAI_ENDPOINT" }))
}

func TestAKeyInAnAddressIsHiddenToo(t *testing.T) {
	keys := environment(t, "OPENAI_BASE_URL=https://me:pass-word@llm.test/v1?key=ab%2Fc12345&api-version=2024-10-21").WithoutKeys(nil)
	assert.Equal(t, "2024-10-21"+strings.Repeat(" [REDACTED:credential]", 3), keys.Replace("2024-10-21 ab/c12345 ab%2Fc12345 pass-word"))
}

func TestAProvidersHostIsKnownExactly(t *testing.T) {
	e := environment(t, "OPENAI_API_BASE=https://llm.test AWS_ENDPOINT_URL=https://files.test")
	for host, want := range map[string]bool{
		"api.openai.com:443": true, "mine.openai.azure.com": true, "europe-west4-aiplatform.googleapis.com": true,
		"bedrock-runtime.eu-west-1.amazonaws.com": true, "openrouter.ai": true, "llm.test:443": true,

		"": false, "files.test": false, "llm.test:8443": false, "api.openai.com.test": false, "openai.com": false, "storage.googleapis.com": false,
		"bedrock-runtime.s3.amazonaws.com": false, "bedrock-runtime.s3-us-west-2.amazonaws.com": false,
	} {
		assert.Equal(t, want, e.IsProvider(host), host)
	}
}

func TestAnAnswerReadsBackAsItsReply(t *testing.T) {
	reply := &chat.Message{Role: chat.Assistant, Parts: []chat.Part{
		{Kind: chat.Text, Text: "Hi"}, {Kind: chat.ToolCall, Tool: "f", CallID: "a", Text: `{"n":1}`},
	}}
	for api := range shapes {
		body, err := Answer{Model: "m", Reply: reply, Usage: event.Usage{Input: 3, Output: 2}, Tag: "1"}.Response(api)
		require.NoError(t, err)
		read, err := Read(api, body)
		require.NoError(t, err)
		assert.Equal(t, reply, read.Reply, api)
		assert.Equal(t, event.Usage{Input: 3, Output: 2}, read.Usage)
		assert.False(t, read.CutOff)

		for _, none := range []string{"<html>", "{}", `{"error":{"message":"No."}}`} {
			_, err := Read(api, none)
			assert.Error(t, err, api)
		}
	}
	for api, body := range map[API]string{
		Chat:      `{"choices":[{"finish_reason":"length"}]}`,
		Responses: `{"incomplete_details":{"reason":"max_output_tokens"}}`,
		Messages:  `{"stop_reason":"max_tokens"}`,
		Gemini:    `{"candidates":[{"finishReason":"MAX_TOKENS"}]}`,
		Converse:  `{"stopReason":"max_tokens"}`,
	} {
		read, err := Read(api, body)
		require.NoError(t, err)
		assert.True(t, read.CutOff, api)
	}

	read, err := Read(Gemini, `{"promptFeedback":{"blockReason":"SAFETY"}}`)
	require.NoError(t, err)
	assert.Equal(t, Reply{}, read)
	_, err = Read(Chat, `{"code":0,"message":"success","choices":[{"message":{"content":"Hi"}}]}`)
	assert.NoError(t, err)
}

func TestWhatGoogleAndBedrockCharge(t *testing.T) {
	read, _ := Read(Gemini, `{"usageMetadata":{"promptTokenCount":5,"trafficType":"ON_DEMAND_FLEX"}}`)
	assert.Equal(t, "ON_DEMAND_FLEX", read.Tier)
	read, _ = Read(Converse, `{"serviceTier":{"type":"priority"},"usage":{"inputTokens":2,"outputTokens":1,"totalTokens":33,
		"cacheWriteInputTokens":30,"cacheDetails":[{"ttl":"5m","inputTokens":10},{"ttl":"1h","inputTokens":20}]}}`)
	assert.Equal(t, "priority", read.Tier)
	assert.Equal(t, event.Usage{Input: 32, Output: 1, CacheWrite: 30, CacheWriteHour: 20}, read.Usage)
}
