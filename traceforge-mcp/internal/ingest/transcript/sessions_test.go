package transcript_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/agenttest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func claudeUser(content, members string) string {
	return `{"type":"user",` + members + `"sessionId":"s","cwd":"/src/shop","gitBranch":"main",TIME,"message":{"content":` + content + `}}`
}

// claudeReply returns a line of a reply that costs $0.0078: 100 tokens at $3 a
// million, 1,000 written to the cache for an hour at $6, and 100 of output at $15.
func claudeReply(n int, block, members string) string {
	return fmt.Sprintf(`{"type":"assistant",%s"sessionId":"s","requestId":"req%d",TIME,"message":{"id":"msg%[2]d","model":"claude-sonnet-4-5",`+
		`"content":[%s],"usage":{"input_tokens":100,"output_tokens":100,"cache_creation_input_tokens":1000,`+
		`"cache_creation":{"ephemeral_1h_input_tokens":1000}}}}`, members, n, block)
}

// claudeTotals returns the line with the totals of n such replies.
func claudeTotals(n int) string {
	return fmt.Sprintf(`{"type":"cost-state","sessionId":"s","startTime":1,"modelUsage":{"claude-sonnet-4-5[1m]":{"inputTokens":%d,`+
		`"outputTokens":%[1]d,"cacheCreationInputTokens":%d,"cacheCreationEphemeral1hInputTokens":%[2]d}}}`, 100*n, 1000*n)
}

func session(t *testing.T, id string, all ...string) *run.Run {
	t.Helper()
	st := agenttest.NewStore(t)
	importFile(t, st, saved(t, lines(all...)))
	return agenttest.Read(t, st, id)
}

func outcomes(r *run.Run) string {
	var all []string
	for _, call := range agenttest.Calls(r) {
		all = append(all, string(call.Outcome))
	}
	return strings.Join(all, " ")
}

func TestClaudeCodeCalls(t *testing.T) {
	all := []string{claudeUser(`"Clean up"`, "")}
	for i := range 6 {
		all = append(all, claudeReply(1, fmt.Sprintf(`{"type":"tool_use","id":"t%d","name":"Bash","input":{}}`, i), ""))
	}
	result := func(n int, failed bool, text, members string) string {
		return claudeUser(fmt.Sprintf(`[{"type":"tool_result","tool_use_id":"t%d","is_error":%t,"content":%q}]`, n, failed, text), members)
	}
	r := session(t, "s", append(all,
		result(1, true, "Exit code 1", ""),
		result(0, false, "Permission to use this is hereby given", ""),
		result(2, true, "Not on Fridays", `"permissionDecision":{"decision":"reject"},`),
		result(3, true, "Permission to use Bash has been denied.", ""),
		result(4, true, "The user doesn't want to proceed", `"toolDenialKind":"user-rejected","toolCallEnded":"stopped_during_run",`),
	)...)
	assert.Equal(t, "success error denied denied cancelled ", outcomes(r))
	assert.Equal(t, []any{int64(1), int64(1100), 0.0078}, []any{r.ModelCalls, r.InputTokens, r.Cost.USD()})
	assert.Len(t, agenttest.Steps(r, event.ModelCall)[0].Model.Reply.Parts, 6)
	assert.Equal(t, []any{"shop", "main", event.Ended}, []any{r.Project, r.Branch, r.Outcome})
}

func TestClaudeCodePrompts(t *testing.T) {
	r := session(t, "s",
		claudeUser(`"<command-name>/clear</command-name>"`, ""),
		claudeUser(`[{"type":"text","text":"<ide_opened_file>a.go</ide_opened_file>"},{"type":"text","text":"Fix this"}]`, ""),
		claudeUser(`"A summary"`, `"isCompactSummary":true,`),
		claudeUser(`"<command-message>greet</command-message>\n<command-name>/greet</command-name>\n<command-args>Ada</command-args>"`, ""),
		claudeUser(`"Say hello to Ada"`, `"isMeta":true,`),
		claudeUser(`"Review it"`, `"agentId":"a1",`),
		`{"type":"attachment","sessionId":"s",TIME,"attachment":{"type":"queued_command","commandMode":"prompt","prompt":"And that"}}`,
		claudeUser(`"[Request interrupted by user]"`, ""),
	)
	assert.Equal(t, []string{"Fix this", "/greet Ada", "And that"}, agenttest.Prompts(r))
	assert.Equal(t, "Review it", agenttest.Steps(r, event.Span)[0].Input)
}

func TestClaudeCodeCallThatHasNoLineIsFoundInTheTotals(t *testing.T) {
	text := `{"type":"text","text":"Done."}`
	start := []string{claudeUser(`"One"`, ""), claudeReply(1, text, ""), claudeReply(1, text, "")}
	r := session(t, "s", append(start, claudeTotals(1), claudeTotals(2), claudeUser(`"Two"`, ""), claudeReply(2, text, ""), claudeTotals(3))...)
	assert.Equal(t, []any{int64(3), 0.0234}, []any{r.ModelCalls, r.Cost.USD()})

	r = session(t, "s", append(start, strings.Replace(claudeTotals(1), "claude-sonnet-4-5", "an-alias", 1))...)
	assert.EqualValues(t, 1, r.ModelCalls, "totals that name the model otherwise add nothing")
}

func TestClaudeCodeForkCountsOnlyItsOwn(t *testing.T) {
	text := `{"type":"text","text":"Done."}`
	r := session(t, "s", claudeUser(`"One"`, `"promptId":"2","turnPromptId":"1",`), claudeReply(1, text, `"requestSessionId":"origin",`),
		claudeUser(`"Two"`, ""), claudeReply(2, text, ""), claudeTotals(2))
	assert.Equal(t, []any{int64(1), []string{"Two"}, "Two"}, []any{r.ModelCalls, agenttest.Prompts(r), r.Task})
}

func codexLine(kind, members string) string {
	return `{TIME,"type":"` + kind + `","payload":{` + members + `}}`
}

func codexSays(role, text string) string {
	return codexLine("response_item", `"type":"message","role":"`+role+`","content":[{"text":"`+text+`"}]`)
}

func codexCount(last, total int) string {
	return codexLine("event_msg", fmt.Sprintf(`"type":"token_count","info":{"last_token_usage":{"input_tokens":%d},"total_token_usage":{"input_tokens":%d}}`, last, total))
}

func codexRecord(tokens int) string {
	return codexLine("token_usage_record", fmt.Sprintf(`"response_id":"r","model":"gpt-5","usage":{"input_tokens":%d}`, tokens))
}

func TestCodexCallsAreCountedOnceInOldAndNewFiles(t *testing.T) {
	r := session(t, "s",
		codexLine("session_meta", `"id":"s","cwd":"C:\\src\\shop","git":{"branch":"main"}`),
		codexSays("user", "<environment_context>a shell</environment_context>"), codexSays("user", "One"),
		codexLine("turn_context", `"model":"gpt-5"`),
		codexCount(10, 10), codexCount(10, 10), codexCount(10, 20), codexSays("assistant", "Old."),
		codexSays("user", "Two"), codexLine("turn_context", `"model":"gpt-5"`),
		codexSays("assistant", "New."), codexRecord(30), codexCount(10, 20), codexCount(30, 50),
	)
	assert.Equal(t, []int64{3, 50, 0}, []int64{r.Models["gpt-5"].ModelCalls, r.Tokens, r.Unpriced})
	assert.Equal(t, []string{"One", "Two"}, agenttest.Prompts(r))
	assert.Equal(t, []string{"shop", "main", "New."}, []string{r.Project, r.Branch, r.Answer})
	assert.Equal(t, "Old.", agenttest.Steps(r, event.ModelCall)[1].Model.Reply.Text())
}

func TestCodexOutcomes(t *testing.T) {
	all := []string{codexLine("session_meta", `"id":"s"`)}
	for i, output := range []string{
		"Wall time: 1 s\nProcess exited with code 0\nOutput:\nExit code: 1",
		"Chunk ID: 1\nWall time: 1 s\nProcess exited with code 2\nOutput:\n",
		`{"output":"no","metadata":{"exit_code":1}}`,
		"apply_patch verification failed: no such line",
		`exec_command failed: CreateProcess { message: "Rejected(\"no\")" }`,
		"Wall time: 0.3 seconds\naborted by user",
		"Wall time: 1 s\nProcess running with session ID 7",
	} {
		all = append(all, codexLine("response_item", fmt.Sprintf(`"type":"function_call","name":"exec_command","call_id":"c%d","arguments":"{}"`, i)),
			codexLine("response_item", fmt.Sprintf(`"type":"function_call_output","call_id":"c%d","output":%q`, i, output)))
	}
	late := codexLine("event_msg", `"type":"item_completed","item":{"type":"CommandExecution","id":"c6","status":"failed"}`)
	assert.Equal(t, "success error error error denied cancelled error", outcomes(session(t, "s", append(all, late)...)))
}

func TestCodexForkCountsOnlyItsOwn(t *testing.T) {
	r := session(t, "t5", codexLine("session_meta", `"id":"t5"`), codexLine("session_meta", `"id":"t1"`),
		codexSays("user", "One"), codexCount(10, 10),
		codexLine("turn_context", `"turn_id":"t6","model":"gpt-5"`), codexSays("user", "Two"), codexCount(20, 30))
	assert.Equal(t, []any{int64(20), []string{"Two"}}, []any{r.Tokens, agenttest.Prompts(r)})
}

// importLogs records log records, each given as the names and values of its attributes.
func importLogs(t *testing.T, st *catalog.Store, records ...[]string) {
	t.Helper()
	var all []string
	for i, record := range records {
		var attributes []string
		for j := 0; j < len(record); j += 2 {
			attributes = append(attributes, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, record[j], record[j+1]))
		}
		all = append(all, fmt.Sprintf(`{"timeUnixNano":"%d","attributes":[%s]}`, int64(1780304400+i)*1e9, strings.Join(attributes, ",")))
	}
	request := `{"resourceLogs":[{"scopeLogs":[{"logRecords":[` + strings.Join(all, ",") + `]}]}]}`
	_, err := otlp.Import(st, strings.NewReader(request), func(_, _ int64) {})
	require.NoError(t, err)
}

func TestCodexSubagentJoinsItsSessionByEitherChannel(t *testing.T) {
	child := [][]string{
		{"event.name", "codex.user_prompt", "conversation.id", "s", "prompt", "Check it"},
		{"event.name", "codex.user_prompt", "conversation.id", "child", "prompt", "Review it"},
		{"event.name", "codex.sse_event", "conversation.id", "child", "model", "gpt-5", "input_token_count", "30"},
	}
	byLogs, byFile := storetest.New(t), storetest.New(t)
	importLogs(t, byLogs, append(child, []string{
		"event.name", "codex.tool_result", "conversation.id", "s", "tool_name", "spawn_agent", "call_id", "c", "output", `{"agent_id":"child"}`,
	})...)
	importLogs(t, byFile, child...)
	importFile(t, byFile, saved(t, lines(codexLine("session_meta", `"id":"child","session_id":"s"`), codexSays("user", "Review it"), codexRecord(30))))
	for _, st := range []*catalog.Store{byLogs, byFile} {
		assert.Equal(t, []string{"s"}, agenttest.Listed(t, st))
		r := agenttest.Read(t, st, "s")
		assert.Equal(t, []any{int64(30), []string{"Check it"}}, []any{r.Tokens, agenttest.Prompts(r)})
	}
}

const (
	geminiHeader = `{"sessionId":"s","projectHash":"h"}`
	geminiReply  = `{"id":"m1",TIME,"type":"gemini","model":"gemini-2.5-pro","tokens":{"input":100,"output":10,"thoughts":5,"total":115}`
)

func geminiCall(id, status, response string) string {
	return `{"id":"` + id + `","name":"run_shell_command","args":{"command":"make"},"status":"` + status + `","result":[{"functionResponse":{"response":{` + response + `}}}]}`
}

func TestGeminiCallsAreCountedOnceWithPrivateTelemetry(t *testing.T) {
	st := agenttest.NewStore(t)
	dir := filepath.Join(t.TempDir(), "chats")
	write(t, filepath.Join(dir, "s", "sub.jsonl"), lines(`{"sessionId":"sub","projectHash":"h","kind":"subagent"}`,
		`{"id":"u",TIME,"type":"user","content":"Review it"}`, strings.Replace(geminiReply, "m1", "m2", 1)+"}"))
	importFile(t, st, write(t, filepath.Join(dir, "session.jsonl"), lines(geminiHeader,
		`{"id":"u1",TIME,"type":"user","content":[{"text":"Build it"}]}`,
		geminiReply+"}",
		geminiReply+`,"toolCalls":[`+geminiCall("a", "scheduled", "")+`]}`,
		geminiReply+`,"toolCalls":[`+geminiCall("a", "success", `"output":"Output: no\nExit Code: 2\nProcess Group PGID: 1"`)+","+
			geminiCall("b", "error", `"error":"Tool execution denied by policy."`)+","+geminiCall("c", "cancelled", "")+`]}`,
		`{"id":"u2","timestamp":"2026-06-01T10:00:00Z","type":"user","content":[{"text":"A summary"}]}`,
		`{"id":"m3","timestamp":"2026-06-01T10:00:00Z","type":"gemini","content":[{"text":"Got it."}]}`,
	)))
	importLogs(t, st,
		[]string{"event.name", "gemini_cli.user_prompt", "session.id", "s"},
		[]string{"event.name", "gemini_cli.api_response", "session.id", "s", "input_token_count", "100", "output_token_count", "10", "thoughts_token_count", "5"},
		[]string{"event.name", "gemini_cli.tool_call", "session.id", "s", "function_name", "run_shell_command", "success", "true"},
	)
	r := agenttest.Read(t, st, "s")
	assert.Equal(t, []any{int64(2), int64(230), []string{"Build it"}}, []any{r.ModelCalls, r.Tokens, agenttest.Prompts(r)})
	assert.Equal(t, "error denied cancelled", outcomes(r))
}

func TestGeminiFileOfAnOlderVersion(t *testing.T) {
	r := session(t, "s", "{", `  "sessionId": "s", "projectHash": "h", "messages": [`,
		`    {"id":"u",TIME,"type":"user","content":"Build it"},`, "    "+geminiReply+"}]", "}")
	assert.Equal(t, []any{"Build it", int64(115)}, []any{r.Task, r.Tokens})
}

func TestSessionWithNothingInItIsHousekeeping(t *testing.T) {
	st := storetest.New(t)
	importFile(t, st, saved(t, lines(geminiHeader)))
	assert.Empty(t, agenttest.Listed(t, st))
	assert.True(t, agenttest.Read(t, st, "s").Housekeeping)
}

func TestCodexTurnCountsWhereItsCallsWereNotSent(t *testing.T) {
	st := agenttest.NewStore(t)
	const span = `{"traceId":"%032d","spanId":"0000000000000001","name":%q,"startTimeUnixNano":"1","endTimeUnixNano":"2","attributes":[%s]}`
	spans := fmt.Sprintf(span+","+span, 1, "auth", "", 2, "session_task.turn", `{"key":"codex.turn.token_usage.input_tokens","value":{"intValue":20}}`)
	_, err := otlp.Import(st, strings.NewReader(`{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"codex_exec"}}]},
		"scopeSpans":[{"scope":{"name":"codex_exec"},"spans":[`+spans+`]}]}]}`), func(_, _ int64) {})
	require.NoError(t, err)
	listed := agenttest.Listed(t, st)
	require.Len(t, listed, 1, "the other trace is housekeeping")
	assert.EqualValues(t, 20, agenttest.Read(t, st, listed[0]).Tokens)
}
