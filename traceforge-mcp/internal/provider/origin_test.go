package provider

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// outcome returns the address at which a model would be asked, or why it would not be.
func outcome(d Destination, err error, api API, model string) string {
	if err != nil {
		return err.Error()
	}
	return d.Endpoint(Question{API: api, Model: model})
}

func TestACallGoesBackToWhoeverHadIt(t *testing.T) {
	const (
		local   = "OPENAI_BASE_URL=http://127.0.0.1:9/v1"
		azureAt = "https://mine.openai.azure.com/openai/deployments/m/chat/completions?api-version=1"
		google  = "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent"
		vertex  = "https://us-east1-aiplatform.googleapis.com/v1/projects/p/locations/us-east1/publishers/google/models/m:generateContent"
		amazon  = "https://bedrock-runtime.eu-west-1.amazonaws.com/model/m%3A0/converse"
	)
	// recorded is the variable by which the call went, if any.
	for _, c := range []struct{ recorded, url, now, want string }{
		{"", azureAt, local, azureAt},
		{"", google, local, google},
		{"", "https://generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent?alt=sse&key=k", "", google},
		{"", vertex, local, vertex},
		{"", amazon + "-stream", local + " AWS_REGION=us-east-1", amazon},
		{"", "https://api.groq.com/openai/v1/chat/completions", local, "https://api.groq.com/openai/v1/chat/completions"},
		{"", "https://llm.test/v2/chat/completions", "OPENAI_API_BASE=https://llm.test/v1", "https://llm.test/v2/chat/completions"},
		{"OPENAI_BASE_URL=https://api.openai.com/v1", "https://api.openai.com/v1/responses", "", "https://api.openai.com/v1/responses"},
		{"OPENAI_BASE_URL=https://openrouter.ai/api/v1", "https://openrouter.ai/api/v1/responses", "", "https://openrouter.ai/api/v1/responses"},
		{"OPENAI_BASE_URL=https://m.openai.azure.com/openai/v1", "https://m.openai.azure.com/openai/v1/responses", "", "https://m.openai.azure.com/openai/v1/responses"},
		{"AZURE_OPENAI_ENDPOINT=https://mine.openai.azure.com", azureAt, "", azureAt},
		{"ANTHROPIC_API_URL=https://llm.test/k", "https://llm.test/k/v1/messages?beta=true", "ANTHROPIC_BASE_URL=https://llm.test/k/v1", "https://llm.test/k/v1/messages?beta=true"},

		// A server on this machine may stand in.
		{"OPENAI_BASE_URL=https://llm.test/v9", "https://llm.test/v9/responses", local, "http://127.0.0.1:9/v1/responses"},
		{"", "https://api.openai.com/v1/responses", local, "http://127.0.0.1:9/v1/responses"},
		{"", azureAt, "AZURE_OPENAI_ENDPOINT=http://localhost:9", "http://localhost:9/openai/deployments/m/chat/completions?api-version=1"},
		{"", amazon, "AWS_ENDPOINT_URL=http://[::1]:9", "http://[::1]:9/model/m%3A0/converse"},

		{"OPENAI_BASE_URL=https://llm.test/v1", "https://llm.test/v1/responses", "", "it went to llm.test, and OPENAI_BASE_URL does not lead there"},
		{"OPENAI_BASE_URL=http://localhost:9", "http://localhost:9/responses", "OPENAI_BASE_URL=https://llm.test", "it went to localhost:9, but OPENAI_BASE_URL leads to llm.test"},
		{"", "https://api.openai.com/v1/responses", "OPENAI_BASE_URL=https://llm.test", "it went to api.openai.com, but OPENAI_BASE_URL leads to llm.test"},
		{"", "https://llm.test/v1/messages", local, "it went to llm.test, and ANTHROPIC_BASE_URL does not lead there"},
		{"", "https://llm.test/v1/chat/completions", local, "it went to llm.test, and OPENAI_BASE_URL does not lead there"},
		{"", "https://llm.test/openai/deployments/m/chat/completions", local, "it went to llm.test, and AZURE_OPENAI_ENDPOINT does not lead there"},
		{"", "https://llm.test/v1beta/models/m:generateContent", "", "it went to llm.test, and GOOGLE_GEMINI_BASE_URL does not lead there"},
	} {
		var route *Route
		if c.recorded != "" {
			route = environment(t, c.recorded).given[0]
		}
		call, ok := Recognize(httptest.NewRequest(http.MethodPost, c.url, nil), route)
		require.True(t, ok, c.url)
		d, err := environment(t, c.now).Of(call)
		assert.Equal(t, c.want, outcome(d, err, call.API, call.Model()), c.url)
	}

	// A record with no path, as in a store of format 2.
	for now, want := range map[string]string{
		"": "https://api.groq.com/openai/v1/chat/completions",
		"OPENAI_BASE_URL=https://api.groq.com/v2": "https://api.groq.com/v2/chat/completions",
	} {
		d, err := environment(t, now).Of(Call{API: Chat, Host: "api.groq.com"})
		assert.Equal(t, want, outcome(d, err, Chat, "m"))
	}
}

func TestTelemetryGoesBackToWhoeverHadIt(t *testing.T) {
	const local, stoodIn = "OPENAI_BASE_URL=http://127.0.0.1:9/v1", "http://127.0.0.1:9/v1/chat/completions"
	const google = "https://generativelanguage.googleapis.com/v1beta/models/gemini-3:generateContent"
	origin := func(name, host, model string) Origin { return Origin{Provider: name, Host: host, Model: model} }
	for _, c := range []struct {
		Origin
		now, want string
	}{
		{origin("openai", "", "gpt-4o"), "", "https://api.openai.com/v1/chat/completions"},
		{origin("openai.chat", "api.openai.com", "gpt-4o"), local, stoodIn},
		{origin("langchain", "127.0.0.1:8", "llama3"), local, stoodIn},
		{origin("gemini", "", "openai/gpt-4o"), local, stoodIn},
		{origin("", "", "claude-x"), local, "https://api.anthropic.com/v1/messages"},
		{origin("gcp.vertex.agent", "", "gemini-3"), local, google},
		{origin("gcp.gemini", "", "models/gemini-3"), local, google},
		{origin("gcp.vertex_ai", "", "g"), "GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=us-east1",
			"https://us-east1-aiplatform.googleapis.com/v1/projects/p/locations/us-east1/publishers/google/models/g:generateContent"},
		{origin("aws.bedrock", "", "anthropic.claude-x"), "AWS_REGION=eu-west-1", "https://bedrock-runtime.eu-west-1.amazonaws.com/model/anthropic.claude-x/converse"},
		{origin("strands-agents", "", "us.amazon.nova"), "AWS_REGION=eu-west-1", "https://bedrock-runtime.eu-west-1.amazonaws.com/model/us.amazon.nova/converse"},
		{origin("openai", "mine.openai.azure.com", "prod"), local, "https://mine.openai.azure.com/openai/v1/chat/completions"},
		{Origin{Provider: "az.ai.openai", Model: "gpt-4o", Asked: "prod"}, "AZURE_OPENAI_ENDPOINT=https://a.test OPENAI_API_VERSION=1", "https://a.test/openai/deployments/prod/chat/completions?api-version=1"},
		{origin("groq", "", "openai/gpt-oss"), local, "https://api.groq.com/openai/v1/chat/completions"},

		{origin("azure.ai.openai", "", "gpt-4o"), local, "it is for azure, and AZURE_OPENAI_ENDPOINT is not set"},
		{origin("aws.bedrock", "", "claude-x"), local, "it is for Bedrock, and AWS_REGION is not set"},
		{origin("openai", "", "gpt-4o"), "AZURE_OPENAI_ENDPOINT=https://a.test", `it went to whoever serves "gpt-4o", and OPENAI_BASE_URL does not lead there`},
		{origin("openai", "", "llama3"), "", `it went to whoever serves "llama3", and OPENAI_BASE_URL does not lead there`},
		{origin("openai", "llm.test", "gpt-4o"), "", "it went to llm.test, and OPENAI_BASE_URL does not lead there"},
		{origin("openai", "llm.test", "gpt-4o"), local, "it went to llm.test, but OPENAI_BASE_URL leads to 127.0.0.1:9"},
		{origin("ollama", "", "llama3"), "OPENAI_BASE_URL=https://api.groq.com", `it went to whoever serves "llama3", but OPENAI_BASE_URL leads to api.groq.com`},
	} {
		d, model, err := environment(t, c.now).OfTelemetry(c.Origin)
		var api API
		if err == nil {
			api = d.API("")
		}
		assert.Equal(t, c.want, outcome(d, err, api, model), c.Origin)
	}
}

func TestEachCompanyGetsItsOwnKeyAlone(t *testing.T) {
	const keys = "OPENAI_API_KEY=o ANTHROPIC_AUTH_TOKEN=a AZURE_OPENAI_API_KEY=z AZURE_OPENAI_ENDPOINT=https://a.test GEMINI_API_KEY=g " +
		"GOOGLE_OAUTH_ACCESS_TOKEN=v AWS_BEARER_TOKEN_BEDROCK=b AWS_REGION=eu-west-1"
	for company, want := range map[string]http.Header{
		"openai":    {"Authorization": {"Bearer o"}},
		"anthropic": {"Authorization": {"Bearer a"}, "Anthropic-Version": {anthropicVersion}},
		"azure":     {"Api-Key": {"z"}},
		"gemini":    {"X-Goog-Api-Key": {"g"}},
		"vertex":    {"Authorization": {"Bearer v"}},
		"bedrock":   {"Authorization": {"Bearer b"}},
		"groq":      nil,
	} {
		d, err := environment(t, keys).Named(company)
		require.NoError(t, err)
		r := &http.Request{Header: http.Header{}}
		err = d.Authorize(r, Question{API: d.API("")})
		if want == nil {
			assert.EqualError(t, err, "GROQ_API_KEY is not set, and api.groq.com needs a key")
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, want, r.Header)
	}
}

func TestALocalServerThatOnlyTheRecordNamesGetsNoKey(t *testing.T) {
	e := environment(t, "OPENAI_API_KEY=o OPENAI_BASE_URL=https://llm.test GEMINI_API_KEY=g AWS_ACCESS_KEY_ID=a")
	for _, path := range []string{"/v1/chat/completions", "/v1beta/models/m:generateContent", "/model/m/converse"} {
		call, _ := Recognize(httptest.NewRequest(http.MethodPost, "http://localhost:9"+path, nil), nil)
		d, err := e.Of(call)
		assert.Equal(t, "http://localhost:9"+path, outcome(d, err, call.API, "m"))

		r := &http.Request{Header: http.Header{}}
		require.NoError(t, d.Authorize(r, Question{API: call.API}))
		assert.Empty(t, r.Header)
	}
}
