package files_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// samples has one invented run in each format. A model is asked for a refund, with
// 100 tokens of which 40 were cached, and calls a tool that fails.
var samples = map[string]string{
	"Jaeger": `{"data":[{"traceID":"5b8aa5a2d2c872e8","processes":{"p1":{"serviceName":"refunds","tags":[]}},"spans":[
{"traceID":"5b8aa5a2d2c872e8","spanID":"1","operationName":"run","startTime":1790000000000000,"duration":900,"processID":"p1"},
{"traceID":"5b8aa5a2d2c872e8","spanID":"2","operationName":"chat","startTime":1790000000000100,"duration":100,"processID":"p1",
 "references":[{"refType":"CHILD_OF","traceID":"5b8aa5a2d2c872e8","spanID":"1"}],
 "tags":[{"key":"gen_ai.operation.name","value":"chat"},{"key":"gen_ai.request.model","value":"gpt-4o"},
  {"key":"gen_ai.usage.input_tokens","value":100},{"key":"gen_ai.usage.cache_read.input_tokens","value":40},
  {"key":"gen_ai.usage.output_tokens","value":7}],
 "logs":[{"timestamp":1790000000000100,"fields":[{"key":"event","value":"gen_ai.user.message"},{"key":"content","value":"Refund order 7"}]}]},
{"traceID":"5b8aa5a2d2c872e8","spanID":"3","operationName":"execute_tool","startTime":1790000000000300,"duration":100,"processID":"p1",
 "references":[{"refType":"FOLLOWS_FROM","traceID":"5b8aa5a2d2c872e8","spanID":"1"}],
 "tags":[{"key":"gen_ai.tool.name","value":"refund"},{"key":"gen_ai.tool.call.arguments","value":"{\"order\":7}"},
  {"key":"error","type":"bool","value":true},{"key":"otel.status_description","value":"no such order"}]}]}]}`,

	"console": `Starting {now}
{
    "name": "refund",
    "context": {"trace_id": "0x5b8aa5a2d2c872e85b8aa5a2d2c872e8", "span_id": "0x0000000000000003"},
    "parent_id": "0x0000000000000001", "start_time": "2026-09-22T10:00:02.000000Z", "end_time": "2026-09-22T10:00:03.000000Z",
    "status": {"status_code": "ERROR", "description": "no such order"},
    "attributes": {"openinference.span.kind": "TOOL", "tool.name": "refund", "input.value": "{\"order\":7}"}
}
state={'open': 1} {"name": "chat", "context": {"trace_id": "0x5b8aa5a2d2c872e85b8aa5a2d2c872e8", "span_id": "0x0000000000000002"},
 "parent_id": "0x0000000000000001", "start_time": "2026-09-22T10:00:01Z", "end_time": "2026-09-22T10:00:02Z", "kind": "SpanKind.CLIENT",
 "attributes": {"openinference.span.kind": "LLM", "llm.model_name": "gpt-4o", "llm.token_count.prompt": 100,
  "llm.token_count.prompt_details.cache_read": 40, "llm.token_count.completion": 7,
  "llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Refund order 7"}}
{"name": "run", "context": {"trace_id": "0x5b8aa5a2d2c872e85b8aa5a2d2c872e8", "span_id": "0x0000000000000001"}, "parent_id": null,
 "start_time": "2026-09-22T10:00:00Z", "end_time": "2026-09-22T10:00:04Z", "resource": {"attributes": {"service.name": "refunds"}}}
Done`,

	"Langfuse's SDK, without the top observation": `{"id":"t-1","name":"refunds","timestamp":"2026-09-22 10:00:00+00:00",
"input":{"question":"Refund order 7"},"user_id":"u-1","observations":[
{"id":"o-2","trace_id":"t-1","type":"GENERATION","parent_observation_id":"o-1","name":"chat","model":"gpt-4o",
 "start_time":"2026-09-22 10:00:01+00:00","end_time":"2026-09-22 10:00:02+00:00",
 "usage_details":{"input":60,"input_cached_tokens":40,"output":7},"cost_details":{"total":0}},
{"id":"o-3","trace_id":"t-1","type":"TOOL","parent_observation_id":"o-1","name":"refund","input":"\"{\\\"order\\\":7}\"",
 "start_time":"2026-09-22 10:00:02+00:00","end_time":"2026-09-22 10:00:03+00:00","level":"ERROR","status_message":"no such order"}]}`,

	"LangSmith, nested": `[{"id":"019c5e97-0000-7000-8000-000000000001","name":"refunds","run_type":"chain","prompt_tokens":100,"completion_tokens":7,
"start_time":"2026-09-22T10:00:00","end_time":"2026-09-22T10:00:04","inputs":{"input":"Refund order 7"},"child_runs":[
{"id":"019c5e97-0000-7000-8000-000000000002","name":"ChatOpenAI","run_type":"llm","extra":{"metadata":{"ls_model_name":"gpt-4o"}},
 "start_time":"2026-09-22T10:00:01","end_time":"2026-09-22T10:00:02","total_cost":null,
 "prompt_tokens":100,"completion_tokens":7,"total_tokens":107,"prompt_token_details":{"cache_read":40}},
{"id":"019c5e97-0000-7000-8000-000000000003","name":"refund","run_type":"tool","inputs":{"input":"{'order': 7}"},
 "start_time":"2026-09-22T10:00:02","end_time":"2026-09-22T10:00:03","error":"no such order"}]}]`,

	"LangSmith, in parts": `{"operation":"patch","id":"c","end_time":1790000003000,"error":"no such order"}
{"operation":"post","id":"a","trace_id":"a","name":"refunds","run_type":"chain","start_time":1790000000000,"inputs":{"input":"Refund order 7"}}
{"operation":"post","id":"b","trace_id":"a","parent_run_id":"a","run_type":"llm","start_time":1790000001000,"outputs":{}}
{"operation":"post","id":"c","trace_id":"a","parent_run_id":"a","name":"refund","run_type":"tool","start_time":1790000002000,"inputs":{"order":7}}
{"operation":"patch","id":"b","end_time":1790000002000,"outputs":{"model":"gpt-4o","choices":[{"message":{"role":"assistant","content":"On it."}}],
 "usage":{"prompt_tokens":100,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":40}}}}
{"operation":"patch","id":"a","end_time":1790000004000}`,

	"MLflow 3": `{"info":{"trace_id":"tr-1"},"data":{"spans":[
{"trace_id":"8IKAHhAhAi4HVufQifFVjA==","span_id":"AAAAAAAAAAE=","parent_span_id":null,"name":"refunds","status":{"code":"STATUS_CODE_OK"},
 "start_time_unix_nano":1790000000000000000,"end_time_unix_nano":1790000004000000000,
 "attributes":{"mlflow.spanType":"\"AGENT\"","mlflow.spanInputs":"{\"question\": \"Refund order 7\"}"}},
{"trace_id":"8IKAHhAhAi4HVufQifFVjA==","span_id":"AAAAAAAAAAI=","parent_span_id":"AAAAAAAAAAE=","name":"chat",
 "start_time_unix_nano":1790000001000000000,"end_time_unix_nano":1790000002000000000,
 "attributes":{"mlflow.spanType":"\"LLM\"","mlflow.spanInputs":"{\"model\": \"gpt-4o\"}",
  "mlflow.chat.tokenUsage":"{\"input_tokens\": 100, \"cached_tokens\": 40, \"output_tokens\": 7}"}},
{"trace_id":"8IKAHhAhAi4HVufQifFVjA==","span_id":"AAAAAAAAAAM=","parent_span_id":"AAAAAAAAAAE=","name":"refund",
 "start_time_unix_nano":"1790000002000000000","end_time_unix_nano":"1790000003000000000","status":{"code":"ERROR","message":"no such order"},
 "attributes":{"mlflow.spanType":"\"TOOL\"","mlflow.spanInputs":"{\"order\": 7}"}}]}}`,

	"MLflow 2": `{"info":{"request_id":"1"},"data":{"spans":[
{"context":{"trace_id":"0x5b8aa5a2d2c872e85b8aa5a2d2c872e8","span_id":"0x0000000000000001"},"parent_id":null,"name":"refunds",
 "start_time":1790000000000000000,"end_time":1790000004000000000,"status_code":"OK","attributes":{"mlflow.spanInputs":"\"Refund order 7\""}},
{"context":{"trace_id":"0x5b8aa5a2d2c872e85b8aa5a2d2c872e8","span_id":"0x0000000000000002"},"parent_id":"0x0000000000000001","name":"chat",
 "start_time":1790000001000000000,"end_time":1790000002000000000,"attributes":{"mlflow.spanType":"\"CHAT_MODEL\"",
  "mlflow.spanOutputs":"{\"model\":\"gpt-4o\",\"usage\":{\"prompt_tokens\":100,\"completion_tokens\":7,\"prompt_tokens_details\":{\"cached_tokens\":40}}}"}},
{"context":{"trace_id":"0x5b8aa5a2d2c872e85b8aa5a2d2c872e8","span_id":"0x0000000000000003"},"parent_id":"0x0000000000000001","name":"refund",
 "start_time":1790000002000000000,"end_time":1790000003000000000,"status_code":"ERROR","status_message":"no such order",
 "attributes":{"mlflow.spanType":"\"TOOL\"","mlflow.spanInputs":"{\"order\": 7}"}}]}}`,

	"ATIF": `{"schema_version":"ATIF-v1.7","session_id":"s","agent":{"name":"refunds","model_name":"gpt-4o"},"steps":[
{"step_id":1,"source":"user","message":"Refund order 7"},
{"step_id":2,"source":"agent","message":"I looked before.","is_copied_context":true},
{"step_id":3,"source":"agent","message":"","tool_calls":[{"tool_call_id":"c1","function_name":"refund","arguments":{"order":7}}],
 "observation":{"results":[{"content":"no such order","extra":{"is_error":true}}]},
 "metrics":{"prompt_tokens":100,"completion_tokens":7,"cached_tokens":40}}],"final_metrics":{"total_prompt_tokens":900}}`,

	"chat log": `{"system":"Be brief.","messages":[{"role":"user","content":"Refund order 7"},
{"role":"assistant","model":"gpt-4o","content":[{"type":"tool_use","id":"c1","name":"refund","input":{"order":7}}],
 "usage":{"input_tokens":60,"cache_read_input_tokens":40,"output_tokens":7}},
{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","is_error":true,"content":"no such order"}]}]}`,

	"chat log, a message to a line": `{"role":"user","content":"Refund order 7"}
{"type":"reasoning","summary":[{"type":"summary_text","text":"They want money back."}]}
{"type":"function_call","call_id":"c1","name":"refund","arguments":"{\"order\":7}","model":"gpt-4o",
 "usage":{"input_tokens":100,"input_tokens_details":{"cached_tokens":40},"output_tokens":7}}
{"type":"function_call_output","call_id":"c1","output":"no such order","status":"error"}`,
}

func stepsOf(r *run.Run, kind event.Kind) (steps []run.Step) {
	for _, step := range r.Steps {
		if step.Kind == kind {
			steps = append(steps, step)
		}
	}
	return steps
}

func TestEveryFormatReadsAsTheSameRun(t *testing.T) {
	for name, sample := range samples {
		t.Run(name, func(t *testing.T) {
			runs := read(t, sample)
			require.Len(t, runs, 1)
			r := runs[0]
			assert.Equal(t, "Refund order 7", r.Task)
			assert.NotEmpty(t, r.Outcome)
			if !strings.HasPrefix(name, "chat log") {
				assert.Equal(t, "refunds", r.Agent)
			}
			// At $2.50, $1.25 and $10 for a million.
			assert.Equal(t, run.Spend{Tokens: 107, InputTokens: 100, CacheReadTokens: 40, OutputTokens: 7, Cost: 270_000}, r.Spend)
			assert.EqualValues(t, 1, r.ModelCalls)

			tools := stepsOf(r, event.ToolCall)
			require.Len(t, tools, 1)
			assert.Equal(t, "refund", tools[0].Name)
			assert.JSONEq(t, `{"order":7}`, tools[0].Input)
			assert.Equal(t, event.Error, tools[0].Status)
			assert.Equal(t, "no such order", tools[0].Error)
		})
	}
}

func counting(turns int) string {
	messages := []string{`{"role":"system","content":"Be brief."}`, `{"role":"user","content":"Count."}`}
	for i := range turns {
		messages = append(messages, fmt.Sprintf(`{"role":"assistant","content":"%d"}`, i), `{"role":"user","content":"Go on."}`)
	}
	return `{"tools":[{"name":"add"}],"messages":[` + strings.Join(messages, ",") + `]}`
}

func TestEachCallOfAChatLogHasItsWholeHistory(t *testing.T) {
	r := read(t, counting(3))[0]
	assert.Equal(t, "Count.", r.Task)
	assert.Equal(t, "2", r.Answer)
	assert.Equal(t, event.Ended, r.Outcome, "a log does not say whether the run succeeded")
	assert.EqualValues(t, 4, r.Prompts)
	assert.EqualValues(t, 3, r.Unpriced)

	last := stepsOf(r, event.ModelCall)[2].Model
	var history []string
	for _, m := range last.Messages {
		history = append(history, m.Text())
	}
	assert.Equal(t, []string{"Be brief.", "Count.", "0", "Go on.", "1", "Go on."}, history)
	assert.Len(t, last.Tools, 1)
}

func TestChatLogIsStoredInLinearSpace(t *testing.T) {
	size := func(turns int) (n int) {
		st := storetest.New(t)
		id := importPath(t, st, write(t, t.TempDir(), "log", counting(turns))).Spans.FirstTrace
		for _, r := range storetest.Records(t, st, id) {
			n += r.Content.Size()
		}
		return n
	}
	assert.Less(t, size(200), 11*size(20))
}

func TestChatLogsAreToldApart(t *testing.T) {
	const one, other = `[{"role":"user","content":"One"}]`, `[{"role":"user","content":"Other"}]`
	for _, content := range []string{
		one + "\n" + other,
		"[" + one + "," + other + "]",
		`[{"traj":` + one + `},{"traj":` + other + `}]`,
		`{"request":{"messages":` + one + `}}{"body":{"messages":` + other + `}}`,
	} {
		runs := read(t, content)
		require.Len(t, runs, 2, content)
		assert.Equal(t, []string{"One", "Other"}, []string{runs[0].Task, runs[1].Task})
	}
}

func TestResponseBesideARequestIsItsLastCall(t *testing.T) {
	r := read(t, `{"request":{"model":"gpt-4o","messages":[{"role":"user","content":"Hello"}]},
"response":{"choices":[{"message":{"role":"assistant","content":"Hi"}}],"usage":{"prompt_tokens":9,"completion_tokens":2}}}`)[0]
	assert.Equal(t, "Hi", r.Answer)
	assert.EqualValues(t, 11, r.Models["gpt-4o"].Tokens)
}

func TestTrajectoryWithASubagentAndOnlyTotals(t *testing.T) {
	r := read(t, `{"schema_version":"ATIF-v1.7","agent":{"name":"lead"},"final_metrics":{"total_prompt_tokens":30,"total_cost_usd":0.5},"steps":[
{"step_id":1,"source":"user","message":"Find it"},
{"step_id":2,"source":"agent","llm_call_count":0,"tool_calls":[{"tool_call_id":"c1","function_name":"ls","arguments":{}}],
 "observation":{"results":[{"source_call_id":"c1","content":"a.txt"}]}},
{"step_id":3,"source":"agent","message":"Found"}],
"subagent_trajectories":[{"agent":{"name":"helper"},"steps":[{"source":"user","message":"Look"},{"source":"agent","message":"Here"}]}]}`)[0]
	assert.Equal(t, "lead", r.Agent)
	assert.Equal(t, [3]int64{2, 1, 30}, [3]int64{r.ModelCalls, r.ToolCalls, r.InputTokens})
	assert.Equal(t, 0.5, r.Cost.USD())
	helped := stepsOf(r, event.ModelCall)[1]
	assert.Equal(t, []any{"helper", true, int64(1)}, []any{helped.Agent, helped.Delegated, r.Prompts})
	assert.Equal(t, "Found", r.Answer)
}
