package run_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Each convention tells of the same model call and tool call.
func TestConventions(t *testing.T) {
	const (
		hi    = `[{"role":"user","content":"Hi"}]`
		hello = `{"role":"assistant","content":"Hello"}`
	)
	q := func(text string) string { return fmt.Sprintf("%q", text) }
	for name, c := range map[string]struct{ model, events, tool string }{
		"GenAI": {
			model: gpt + tokens(100, 10) + `,"gen_ai.conversation.id":"s","user.id":"u",` +
				`"gen_ai.input.messages":[{"role":"user","parts":[{"type":"text","content":"Hi"}]}],"gen_ai.output.messages":[` + hello + `]`,
			tool: tool("find", `{"n":1}`) + `,"gen_ai.tool.call.result":"done"`,
		},
		"GenAI in events": {
			model: `"gen_ai.request.model":"gpt-4o","session.id":"s","enduser.id":"u"` + tokens(100, 10),
			events: `"events":[{"name":"gen_ai.user.message","attributes":{"content":"Hi"}},` +
				`{"name":"gen_ai.choice","attributes":{"gen_ai.event.content":` + q(`{"message":`+hello+`}`) + `}}]`,
			tool: `"gen_ai.tool.name":"find","tool_arguments":"{\"n\":1}","tool_response":"done"`,
		},
		"GenAI at first": {
			model: `"gen_ai.request.model":"gpt-4o","gen_ai.usage.prompt_tokens":"100","gen_ai.usage.completion_tokens":10.0,"session.id":"s","user.id":"u"`,
			events: `"events":[{"name":"gen_ai.content.prompt","attributes":{"gen_ai.prompt":` + q(hi) + `}},` +
				`{"name":"gen_ai.content.completion","attributes":{"gen_ai.completion":` + q(hello) + `}}]`,
			tool: `"mcp.method.name":"tools/call","gen_ai.tool.call.arguments":{"n":1},"gen_ai.tool.call.result":[{"type":"text","text":"done"}]`,
		},
		"OpenInference": {
			model: `"openinference.span.kind":"LLM","llm.model_name":"gpt-4o","llm.token_count.prompt":100,"llm.token_count.completion":10,` +
				`"session.id":"s","user.id":"u","llm.input_messages.0.message.role":"user","llm.input_messages.0.message.content":"Hi",` +
				`"llm.output_messages.0.message.role":"assistant","llm.output_messages.0.message.contents.0.message_content.type":"text",` +
				`"llm.output_messages.0.message.contents.0.message_content.text":"Hello"`,
			tool: `"openinference.span.kind":"TOOL","tool.name":"find","input.value":"{\"args\":[],\"kwargs\":{\"n\":1}}","output.value":"done"`,
		},
		"OpenLLMetry": {
			model: `"llm.request.type":"chat","gen_ai.request.model":"gpt-4o","gen_ai.usage.prompt_tokens":100,"gen_ai.usage.completion_tokens":10,` +
				`"traceloop.association.properties.session_id":"s","traceloop.association.properties.user_id":"u",` +
				`"gen_ai.prompt.0.role":"user","gen_ai.prompt.0.content":"Hi","gen_ai.completion.0.content":"Hello"`,
			tool: `"traceloop.span.kind":"tool","traceloop.entity.name":"find","traceloop.entity.input":` +
				q(`{"input_str":"{'n': 1}","tags":[],"inputs":{"n":1},"kwargs":{"color":"green"}}`) +
				`,"traceloop.entity.output":` + q(`{"output":"done","kwargs":{"color":"green"}}`),
		},
		"LangSmith": {
			model: `"langsmith.span.kind":"llm","gen_ai.request.model":"gpt-4o","langsmith.metadata.thread_id":"s","langsmith.metadata.user_id":"u",` +
				`"gen_ai.prompt":` + q(`{"messages":[[{"lc":1,"id":["langchain","HumanMessage"],"kwargs":{"content":"Hi"}}]]}`) + `,"gen_ai.completion":` +
				q(`{"generations":[[{"message":{"lc":1,"id":["AIMessage"],"kwargs":{"content":"Hello","usage_metadata":{"input_tokens":100,"output_tokens":10}}}}]]}`),
			tool: `"langsmith.span.kind":"tool","gen_ai.prompt":"{\"n\":1}","gen_ai.completion":"{\"output\":\"done\"}"`,
		},
		"Langfuse": {
			model: `"langfuse.observation.type":"generation","langfuse.observation.model.name":"gpt-4o","langfuse.session.id":"s","langfuse.user.id":"u",` +
				`"langfuse.observation.usage_details":"{\"input\":100,\"output\":10}","langfuse.observation.input":` + q(hi) + `,"langfuse.observation.output":"Hello"`,
			tool: `"langfuse.observation.type":"tool","langfuse.observation.input":"{'n': 1}","langfuse.observation.output":"done"`,
		},
		"MLflow": {
			model: `"mlflow.spanType":"\"CHAT_MODEL\"","session.id":"\"s\"","user.id":"\"u\"","mlflow.chat.tokenUsage":"{\"input_tokens\":100,\"output_tokens\":10}",` +
				`"mlflow.spanInputs":` + q(`{"model":"gpt-4o","messages":`+hi+`}`) + `,"mlflow.spanOutputs":` + q(`{"choices":[{"message":`+hello+`}]}`),
			tool: `"mlflow.spanType":"\"TOOL\"","mlflow.spanInputs":"{\"n\":1}","mlflow.spanOutputs":"\"done\""`,
		},
		"Vercel AI SDK": {
			model: `"ai.operationId":"ai.streamText.doStream","ai.model.id":"gpt-4o","ai.usage.inputTokens":100,"ai.usage.outputTokens":10,` +
				`"ai.telemetry.metadata.sessionId":"s","ai.telemetry.metadata.userId":"u","ai.prompt.messages":` + q(hi) + `,"ai.response.text":"Hello"`,
			tool: `"ai.operationId":"ai.toolCall","ai.toolCall.name":"find","ai.toolCall.args":"{\"n\":1}","ai.toolCall.result":"done"`,
		},
		"Google ADK": {
			model: `"gen_ai.request.model":"gpt-4o","gcp.vertex.agent.session_id":"s","user.id":"u",` +
				`"gcp.vertex.agent.llm_request":` + q(`{"contents":[{"role":"user","parts":[{"text":"Hi"}]}]}`) + `,"gcp.vertex.agent.llm_response":` +
				q(`{"content":{"role":"model","parts":[{"text":"Hello"}]},"usage_metadata":{"prompt_token_count":100,"candidates_token_count":10}}`),
			tool: `"gen_ai.tool.name":"find","gcp.vertex.agent.tool_call_args":"{\"n\":1}","gcp.vertex.agent.tool_response":"done"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := readSpans(t, span{id: 1, end: 99}, span{id: 2, parent: 1, start: 1, end: 9, attributes: c.model, more: c.events},
				span{id: 3, parent: 1, start: 10, end: 19, name: "find", attributes: c.tool})
			assert.Equal(t, run.Story{Task: "Hi", Answer: "Hello", Session: "s", User: "u", Sessions: []string{"s"}, Users: []string{"u"}}, r.Story)
			assert.Equal(t, run.Spend{Tokens: 110, InputTokens: 100, OutputTokens: 10, Cost: 350_000}, r.Spend)
			calls := stepsOf(r, event.ToolCall)
			require.Len(t, calls, 1)
			assert.JSONEq(t, `{"n":1}`, calls[0].Input)
			assert.Equal(t, []string{"find", "done"}, []string{calls[0].Name, calls[0].Output})
		})
	}
}

func TestCrewAI(t *testing.T) {
	r := readSpans(t,
		span{id: 1, end: 99, name: "Crew.kickoff", attributes: `"crew_tasks":"[{\"description\":\"Plan\"}]"`},
		span{id: 2, parent: 1, start: 1, end: 98, name: "planner._execute_core", attributes: `"openinference.span.kind":"AGENT"`},
		span{id: 3, parent: 2, start: 2, end: 9, attributes: gpt + turnParts(`{"role":"user","content":"Current Task: Plan"}`, "")})
	assert.Equal(t, []string{"planner", "Plan"}, []string{r.Agent, r.Task})
}

func TestLlamaIndex(t *testing.T) {
	const scope, model = "openinference.instrumentation.llama_index", `"openinference.span.kind":"LLM","llm.model_name":"gpt-4o"`
	r := readSpans(t,
		span{id: 1, end: 99, scope: scope, attributes: `"input.value":"{\"ev\":\"AgentInput(current_agent_name='planner')\"}"`},
		span{id: 2, parent: 1, start: 1, end: 2, scope: scope, name: "OpenAI._prepare_chat_with_tools", attributes: model},
		span{id: 3, parent: 1, start: 3, end: 4, scope: scope, name: "OpenAI.achat", attributes: model},
		span{id: 4, parent: 1, start: 5, end: 6, scope: scope, attributes: `"tool.name":"find","input.value":{"kwargs":{"n":1}},` +
			`"output.value":{"blocks":[{"text":"no"}],"tool_name":"find","raw_input":{},"is_error":true}`})
	assert.Equal(t, "planner", r.Agent)
	assert.Equal(t, []string{"model_call gpt-4o success", `tool_call find {"n":1} no error`}, outline(r))
}

func TestEveryNameOfATokenCount(t *testing.T) {
	for want, names := range map[event.Usage][]string{
		{Input: 7}:  {"gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "ai.usage.promptTokens", "ai.usage.tokens"},
		{Output: 7}: {"gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion", "ai.usage.outputTokens"},
		{Input: 7, CacheRead: 7}: {
			"gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens", "gen_ai.usage.cache_read_tokens",
			"gen_ai.usage.details.cache_read_tokens", "gen_ai.usage.input_cached_tokens", "gen_ai.usage.input_tokens.cached",
			"llm.token_count.prompt_details.cache_read", "ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens",
		},
		{Input: 7, CacheWrite: 7}: {
			"gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_creation_input_tokens",
			"gen_ai.usage.cache_write_tokens", "gen_ai.usage.details.cache_write_tokens", "llm.token_count.prompt_details.cache_write",
			"ai.usage.inputTokenDetails.cacheWriteTokens",
		},
		{Input: 7, CacheWrite: 7, CacheWriteHour: 7}: {"gen_ai.usage.cache_creation.ephemeral_1h_input_tokens"},
		{Output: 7, Reasoning: 7}: {
			"gen_ai.usage.reasoning.output_tokens", "llm.token_count.completion_details.reasoning",
			"ai.usage.outputTokenDetails.reasoningTokens", "gen_ai.usage.details.thoughts_tokens",
		},
		{Unsplit: 7}: {"gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens"},
	} {
		for _, name := range names {
			for _, seven := range []string{`7`, `7.0`, `"7"`} {
				assert.Equal(t, want, span{id: 1, attributes: fmt.Sprintf(`"ai.operationId":"x",%q:%s`, name, seven)}.draft(t).Usage, name)
			}
		}
	}
	assert.Zero(t, span{id: 1, attributes: `"input_tokens":1,"gen_ai.usage.input_tokens":-1,"gen_ai.usage.output_tokens":"NaN","llm.token_count.total":1e30`}.draft(t).Usage)
}

func TestHowACallWent(t *testing.T) {
	raised := func(class string) string {
		return failed + `,"events":[{"name":"exception","attributes":{"exception.type":"` + class + `","exception.message":"why"}}]`
	}
	for _, c := range []struct {
		attributes, more string
		status           event.Status
		account          string
	}{
		{"", "", event.OK, ""},
		{"", raised("ValueError"), event.Error, "why"},
		{`,"error.type":"tool_error"`, "", event.Error, "tool_error"},
		{`,"mcp.method.name":"tools/call","rpc.response.status_code":-32602`, "", event.Error, "-32602"},
		{`,"rpc.response.status_code":"NOT_FOUND"`, "", event.OK, ""},
		{`,"langfuse.observation.level":"ERROR","langfuse.observation.status_message":"why"`, "", event.Error, "why"},
		{`,"gen_ai.tool.call.result":{"isError":true}`, "", event.Error, `{"isError":true}`},
		{`,"gen_ai.tool.call.result":{"isError":false,"note":"error"}`, "", event.OK, ""},
		{`,"output.value":{"type":"tool","data":{"content":"why","tool_call_id":"1","status":"error"}}`, "", event.Error, "why"},
		{"", raised("langgraph.errors.GraphInterrupt"), event.Incomplete, ""},
		{"", `"status":{"code":2,"message":"GraphInterrupt((Interrupt(value=1),))"}`, event.Incomplete, ""},
		{"", raised("langgraph.errors.ParentCommand"), event.OK, ""},
		{"", raised("asyncio.exceptions.CancelledError"), event.Cancelled, ""},
		{"", raised("AbortError"), event.Cancelled, ""},
	} {
		r := readSpans(t, span{id: 1, end: 9, attributes: tool("t", "") + c.attributes, more: c.more})
		assert.Equal(t, []any{c.status, c.account}, []any{r.Steps[0].Status, r.Steps[0].Error}, "%s%s", c.attributes, c.more)
		assert.Equal(t, c.status.Failed(), r.Errors == 1)
	}
}
