package ask_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/ask"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

const secret = "a-secret-for-tests-1234"

// question returns a recorded call as it is asked of a server of the test's.
func question(t *testing.T, c provider.Call, handler http.HandlerFunc) rebuild.Question {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	env, err := provider.ReadEnvironment(func(name string) string {
		return map[string]string{
			"ANTHROPIC_BASE_URL": server.URL, "ANTHROPIC_API_KEY": secret, "AWS_ENDPOINT_URL": server.URL,
			"AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": "session",
		}[name]
	})
	require.NoError(t, err)
	q, err := rebuild.FromWire(env, c, "", nil)
	require.NoError(t, err)
	return q
}

func TestAModelRefusesEachSettingOnlyOnce(t *testing.T) {
	var requests atomic.Int64
	recorded := provider.Call{
		API: provider.Messages, Headers: map[string]string{"Anthropic-Beta": "b", "Anthropic-Version": "2026-10-21"},
		Request: `{"model":"claude-new","temperature":0,"tool_choice":{"type":"any"},"top_k":1}`,
	}
	q := question(t, recorded, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		assert.Equal(t, []string{"b", "2026-10-21", secret}, []string{r.Header.Get("Anthropic-Beta"), r.Header.Get("Anthropic-Version"), r.Header.Get("X-Api-Key")})
		body, _ := io.ReadAll(r.Body)
		for _, setting := range []string{"temperature", "tool_choice"} {
			if gjson.GetBytes(body, setting).Exists() && gjson.GetBytes(body, "model").Str == "claude-new" {
				provider.Refuse(w, http.StatusBadRequest, setting+" is not supported")
				return
			}
		}
		_, _ = w.Write(body)
	})

	var client ask.Client
	for _, total := range []int64{3, 4} {
		answer, err := client.Ask(t.Context(), t.Context(), q)
		require.NoError(t, err)
		assert.JSONEq(t, `{"model":"claude-new","top_k":1}`, answer.Body)
		assert.Equal(t, []string{"temperature was left out", "no tool was forced"}, answer.Adapted)
		assert.Equal(t, total, requests.Load())
	}

	old, err := q.With(rebuild.Change{Model: "claude-old"})
	require.NoError(t, err)
	answer, err := client.Ask(t.Context(), t.Context(), old)
	require.NoError(t, err)
	assert.Empty(t, answer.Adapted)
}

func TestARefusalThatAdaptingDoesNotEndIsAnError(t *testing.T) {
	var requests atomic.Int64
	q := question(t, provider.Call{API: provider.Messages, Request: `{"temperature":0}`}, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		provider.Refuse(w, http.StatusBadRequest, "no temperature suits the key "+secret)
	})
	_, err := new(ask.Client).Ask(t.Context(), t.Context(), q)
	require.ErrorContains(t, err, "refused the request: HTTP 400")
	assert.NotErrorIs(t, err, ask.ErrOutage)
	assert.NotContains(t, err.Error(), secret)
	assert.Equal(t, int64(2), requests.Load())
}

func TestARequestToBedrockIsSigned(t *testing.T) {
	recorded := provider.Call{API: provider.Converse, Path: "/model/m%3A0/converse-stream", Request: `{"messages":[]}`}
	q := question(t, recorded, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/model/m%3A0/converse", r.RequestURI)
		assert.Equal(t, "session", r.Header.Get("X-Amz-Security-Token"))
		_, _ = io.Copy(w, strings.NewReader(r.Header.Get("Authorization")))
	})
	answer, err := new(ask.Client).Ask(t.Context(), t.Context(), q)
	require.NoError(t, err)
	assert.Regexp(t, `^AWS4-HMAC-SHA256 Credential=id/\d{8}/eu-west-1/bedrock/aws4_request, `, answer.Body)
}
