//go:build interop

package interop

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	reading "agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/offlinetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

const bookingAnswer = "B-7 is now on Friday."

// bookingScript has the tools that the model asks for in each reply, with their
// arguments. After those it answers.
var bookingScript = [][][2]string{
	{{"find_booking", `{"booking":"B-7"}`}, {"free_tables", `{"day":"Friday"}`}},
	{{"move_booking", `{"booking":"B-7","day":"Friday"}`}},
	{},
}

// bookingModel plays the script through OpenAI's chat completions or Responses.
// Each call takes 1,000 tokens, of which 200 were cached, and gives 50.
func bookingModel() http.HandlerFunc {
	var played atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		n := int(played.Add(1))
		if n > len(bookingScript) {
			http.NotFound(w, r)
			return
		}
		var calls, items []string
		for i, call := range bookingScript[n-1] {
			function := fmt.Sprintf(`"name":%q,"arguments":%q`, call[0], call[1])
			calls = append(calls, fmt.Sprintf(`{"id":"call_%d_%d","type":"function","function":{%s}}`, n, i, function))
			items = append(items, fmt.Sprintf(`{"type":"function_call","id":"fc_%[1]d_%[2]d","call_id":"call_%[1]d_%[2]d",%[3]s}`, n, i, function))
		}
		choice := `"finish_reason":"tool_calls","message":{"role":"assistant","tool_calls":[` + strings.Join(calls, ",") + `]}`
		if calls == nil {
			choice = `"finish_reason":"stop","message":{"role":"assistant","content":"` + bookingAnswer + `"}`
			items = []string{`{"type":"message","id":"msg","role":"assistant","status":"completed",` +
				`"content":[{"type":"output_text","annotations":[],"text":"` + bookingAnswer + `"}]}`}
		}
		w.Header().Set("Content-Type", "application/json")
		if strings.HasSuffix(r.URL.Path, "/responses") {
			fmt.Fprintf(w, `{"id":"resp_%d","object":"response","created_at":1,"model":"gpt-4o","status":"completed","output":[%s],`+
				`"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":{"input_tokens":1000,"output_tokens":50,"total_tokens":1050,`+
				`"input_tokens_details":{"cached_tokens":200},"output_tokens_details":{"reasoning_tokens":0}}}`, n, strings.Join(items, ","))
			return
		}
		fmt.Fprintf(w, `{"id":"chatcmpl-%d","object":"chat.completion","created":1,"model":"gpt-4o","choices":[{"index":0,%s}],`+
			`"usage":{"prompt_tokens":1000,"completion_tokens":50,"total_tokens":1050,"prompt_tokens_details":{"cached_tokens":200}}}`, n, choice)
	}
}

func TestFrameworksAreReadTruly(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	for _, framework := range []string{"pydantic_ai", "langgraph", "openai_agents"} {
		t.Run(framework, func(t *testing.T) {
			st, model := storetest.New(t), httptest.NewServer(bookingModel())
			defer model.Close()
			base, _ := startServe(t, st.Dir())
			token := strings.TrimSpace(output(t, traceforge, "--home", st.Dir(), "token", "add", "shop", "--role", "record"))
			for name, value := range map[string]string{
				"HOME": t.TempDir(), "OPENAI_API_KEY": "none", "LANGSMITH_TRACING": "false",
				"OPENAI_BASE_URL": model.URL + "/v1", "ANTHROPIC_BASE_URL": model.URL, "PRAMANA_API_URL": model.URL,
				"OTEL_EXPORTER_OTLP_ENDPOINT": base, "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20" + token,
			} {
				t.Setenv(name, value)
			}
			output(t, tool(t, "frameworks/bin/python"), "testdata/frameworks/booking.py", framework)

			ids := gjson.Get(output(t, traceforge, "--home", st.Dir(), "list", "--json"), "#.trace_id").Array()
			require.Len(t, ids, 1)
			_, r, err := query.Whole(t.Context(), st, ids[0].Str)
			require.NoError(t, err)
			assert.Equal(t, reading.Story{
				Task: "Move booking B-7 to Friday.", Answer: bookingAnswer,
				Session: "chat-3", Sessions: []string{"chat-3"}, User: "guest-9", Users: []string{"guest-9"},
			}, r.Story)
			assert.Equal(t, []any{"booking-agent", event.Success, int64(3), int64(3)}, []any{r.Agent, r.Outcome, r.ModelCalls, r.ToolCalls})
			assert.Equal(t, reading.Spend{Tokens: 3150, InputTokens: 3000, OutputTokens: 150, CacheReadTokens: 600, Cost: 8_250_000}, r.Spend)

			calls := map[string]reading.Step{}
			for _, step := range r.Steps {
				calls[step.Name] = step
			}
			assert.Equal(t, "B-7 is on Monday", calls["find_booking"].Output)
			assert.Equal(t, event.Error, calls["free_tables"].Status)
			assert.Equal(t, calls["find_booking"].Turn, calls["free_tables"].Turn)
			assert.JSONEq(t, `{"booking":"B-7","day":"Friday"}`, calls["move_booking"].Input)
		})
	}
}
