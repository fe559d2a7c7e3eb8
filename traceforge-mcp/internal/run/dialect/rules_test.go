package dialect_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// span is a child span, unless it is a root. Its attributes and more are members of
// JSON objects: of its attributes, and of the rest of its metadata.
type span struct {
	name, scope, attributes, more string
	root                          bool
}

func (s span) read() *dialect.Facts {
	e := &event.Event{
		TraceID: strings.Repeat("a", 32), SpanID: strings.Repeat("b", 16), ParentID: strings.Repeat("c", 16),
		Channel: event.OTLP, Time: time.Unix(9, 0),
	}
	if s.root {
		e.ParentID = ""
	}
	metadata := fmt.Sprintf(`{"scope":{"name":%q},"attributes":{%s}%s}`, s.scope, s.attributes, strings.TrimSuffix(","+s.more, ","))
	return dialect.Read(e, &event.Content{Name: s.name, Metadata: metadata}, new(chat.Pool))
}

// Each rule that goes by a name or a word has a span that it is for, and a near miss.
func TestRules(t *testing.T) {
	const (
		tool     = `"openinference.span.kind":"TOOL"`
		llm      = `"openinference.span.kind":"LLM"`
		execute  = `"gen_ai.operation.name":"execute_tool"`
		generate = `"langfuse.observation.type":"generation","langfuse.observation.input":`
		llama    = "openinference.instrumentation.llama_index"
	)
	failure := func(message string) span { return span{more: fmt.Sprintf(`"status":{"code":2,"message":%q}`, message)} }
	noCall := func(f *dialect.Facts) bool { return f.Kind == event.Span }
	is := func(kind event.Kind) func(*dialect.Facts) bool {
		return func(f *dialect.Facts) bool { return f.Kind == kind }
	}
	status := func(s event.Status) func(*dialect.Facts) bool {
		return func(f *dialect.Facts) bool { return f.Status == s }
	}
	housekeeping := func(f *dialect.Facts) bool { return f.Housekeeping }
	entry := func(f *dialect.Facts) bool { return f.Entry }

	for name, c := range map[string]struct {
		holds  func(*dialect.Facts) bool
		hits   []span
		misses []span
	}{
		"a hand-off is no call": {noCall,
			[]span{{name: "handoff to Refunds", attributes: tool}, {name: "handoff", attributes: tool}},
			[]span{
				{name: "handoff_classifier", attributes: llm}, {name: "handoff", attributes: llm}, {name: "handoff_note", attributes: tool},
				{name: "handoff", attributes: tool + `,"tool.name":"handoff"`},
			}},
		"LlamaIndex prepares a request": {noCall,
			[]span{{name: "OpenAI._prepare_chat_with_tools", scope: llama, attributes: llm}},
			[]span{{name: "Local._chat", scope: llama, attributes: llm}, {name: "OpenAI._prepare_chat_with_tools", attributes: llm}}},
		"ADK merges results": {noCall,
			[]span{{attributes: execute + `,"gen_ai.tool.name":"(merged tools)","gcp.vertex.agent.tool_response":"{}"`}},
			[]span{{attributes: execute + `,"gen_ai.tool.name":"merged tools","gcp.vertex.agent.tool_response":"{}"`}}},
		"a tool's name makes a call": {is(event.ToolCall),
			[]span{{attributes: `"tool.name":"t"`}}, []span{{attributes: `"tool.name":"t","openinference.span.kind":"CHAIN"`}}},
		"a model's name makes a call": {is(event.ModelCall),
			[]span{{attributes: `"gen_ai.request.model":"m"`}},
			[]span{{attributes: `"gen_ai.request.model":"m","gen_ai.operation.name":"invoke_agent"`}}},
		"MCP calls a tool": {is(event.ToolCall),
			[]span{{attributes: `"mcp.method.name":"tools/call"`}}, []span{{attributes: `"mcp.method.name":"tools/list"`}}},
		"MCP's code is a failure": {status(event.Error),
			[]span{{attributes: `"mcp.method.name":"tools/call","rpc.response.status_code":"-32602"`}},
			[]span{{attributes: `"mcp.method.name":"tools/call","rpc.response.status_code":"0"`}, {attributes: `"rpc.response.status_code":"5"`}}},
		"OpenLLMetry's task is no agent": {func(f *dialect.Facts) bool { return !f.IsAgent },
			[]span{{attributes: `"gen_ai.operation.name":"invoke_agent","traceloop.span.kind":"task"`}},
			[]span{{attributes: `"traceloop.span.kind":"workflow"`}}},
		"Pydantic AI's messages make an agent": {func(f *dialect.Facts) bool { return f.IsAgent },
			[]span{{attributes: `"pydantic_ai.all_messages":"[]"`}},
			[]span{{attributes: `"pydantic_ai.all_messages":"[]","gen_ai.operation.name":"chat"`}}},
		"Logfire announces a span": {func(f *dialect.Facts) bool { return f.Phase == event.Request },
			[]span{{attributes: `"logfire.span_type":"pending_span"`}}, []span{{attributes: `"logfire.span_type":"span"`}}},
		"a value is hidden": {func(f *dialect.Facts) bool { return f.Input == "" },
			[]span{{attributes: tool + `,"input.value":"__REDACTED__"`}}, []span{{attributes: tool + `,"input.value":"a __REDACTED__"`}}},
		"Langfuse lists a tool as a message": {func(f *dialect.Facts) bool { return len(f.Messages) == 0 && len(f.Tools) == 1 },
			[]span{{attributes: generate + `[{"role":"tool","content":{"name":"t","parameters":{}}}]`}},
			[]span{
				{attributes: generate + `[{"role":"tool","content":{"name":"Ann"}}]`},
				{attributes: generate + `[{"role":"tool","tool_call_id":"c","content":{"name":"t","parameters":{}}}]`},
			}},
		"a pause is no failure": {status(event.Incomplete),
			[]span{failure("GraphInterrupt((Interrupt(value=1),))"), {attributes: `"error.type":"langgraph.errors.GraphInterrupt"`}},
			[]span{failure("GraphInterruptError: x"), failure("ApprovalRequired but nobody is there")}},
		"a cancellation is no failure": {status(event.Cancelled),
			[]span{failure("asyncio.CancelledError: "), failure("cancelled")}, []span{failure("cancelled by the bank")}},
		"a result is a failure": {status(event.Error),
			[]span{{attributes: tool + `,"output.value":"Error: no seat"`}},
			[]span{{attributes: tool + `,"output.value":"No error: a seat"`}, {attributes: llm + `,"output.value":"Error: no seat"`}}},
		"a span is the top of its process": {entry,
			[]span{{more: `"flags":769`}, {more: `"kind":2`}, {attributes: `"langfuse.internal.as_root":true`}, {attributes: `"langfuse.internal.is_app_root":true`}},
			[]span{{more: `"flags":257`}, {more: `"kind":3`}, {attributes: `"langfuse.internal.is_app_root":false`}}},
		"a model is named in the input": {func(f *dialect.Facts) bool { return f.ModelName == "gpt-4o" },
			[]span{
				{attributes: llm + `,"input.value":{"model":"gpt-4o"}`}, {attributes: llm + `,"input.value":{"args":[],"kwargs":{"model":"gpt-4o"}}`},
				{attributes: llm + `,"gen_ai.input.messages":"Hi","llm.invocation_parameters":{"model_name":"gpt-4o"}`},
			},
			[]span{{attributes: llm + `,"llm.model_name":"o3","input.value":{"model":"gpt-4o"}`}, {attributes: tool + `,"input.value":{"model":"gpt-4o"}`}}},
		"a health check": {housekeeping,
			[]span{
				{root: true, name: "GET /healthz"}, {root: true, attributes: `"http.request.method":"GET","url.path":"/api/health/ready"`},
				{more: `"kind":2`, name: "grpc.health.v1.Health/Check"}, {root: true, attributes: `"user_agent.original":"kube-probe/1.31"`},
			},
			[]span{{root: true, name: "POST /health"}, {root: true, name: "GET /health/advice"}, {root: true, name: "GET /mental-health"}, {name: "GET /health"}}},
		"an unnamed service": {func(f *dialect.Facts) bool { return f.Service == "" },
			[]span{{more: `"resource":{"service.name":"unknown_service:python"}`}}, []span{{more: `"resource":{"service.name":"unknown"}`}}},
	} {
		for _, s := range c.hits {
			assert.True(t, c.holds(s.read()), "%s: %+v", name, s)
		}
		for _, s := range c.misses {
			assert.False(t, c.holds(s.read()), "%s: %+v", name, s)
		}
	}
}

func TestSaysFailed(t *testing.T) {
	for _, result := range []string{
		"Error: no seat", "\nERROR: no seat", "error: pathspec", "KeyError: 'sku'", "requests.HTTPError: 500", "[ERROR] down",
		"Traceback (most recent call last):\n  File", "Error executing tool refund: closed", "An error occurred while running the tool. Please",
		`{"error":"down"}`, `{'error': 'down'}`, `{"error":{"code":5}}`, `{"error":true}`,
		`{"stdout":"","exit_code":1}`, `{"output":"x","metadata":{"exit_code":2}}`, `{"returncode":-9}`,
		"Exit code: 1\nls: no such file", "Exit code 127", "<returncode>1</returncode>\n<output>", "no\n[Command finished with exit code 2]",
		"x\n\n(Command exited with code 1)", "exit status 1",
	} {
		assert.True(t, dialect.SaysFailed(result), result)
	}
	for _, result := range []string{
		"", "Error rates fell", "Errors: 0", "No error: all well", "The log has\nError: disk full", "Error handling: a guide", "TypeError is raised when",
		`{"error":null}`, `{"error":""}`, `{"error":false}`, `{"error":{}}`, `{"error":0.03}`, `{"log":{"error":"old"}}`, `[{"error":"old"}]`,
		`{"success":true,"error":"none"}`, `{"exit_code":0,"error":"a warning"}`, `{"text":"\"error\": \"x\""}`,
		"Exit code: 0\nError: in the log", "<returncode>0</returncode>", "A program gives exit code 1 on failure", "a\nExit code: 1\nb",
	} {
		assert.False(t, dialect.SaysFailed(result), result)
	}
}

func TestAgentIn(t *testing.T) {
	for span, agent := range map[string]string{
		"Triage.run": "Triage", "invoke_agent Triage": "Triage", "agent_run [triage]": "triage", "shop.refunds": "shop.refunds",
		"AgentExecutor": "", "LangGraph": "", "ai.generateText": "", "Agent Smith": "Agent Smith", "aid.run": "aid",
	} {
		assert.Equal(t, agent, dialect.AgentIn(span), span)
	}
}
