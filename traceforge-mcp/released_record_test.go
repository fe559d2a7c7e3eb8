//go:build unix

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/recorder"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/pipetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/witnesstest"
)

var keep = flag.String("keep", "", "add the store that TestRecordEveryKind writes to "+releasedDir+", under this `name`")

// TestRecordEveryKind writes a store with an event of every kind and channel,
// and checks it as if it had been released.
func TestRecordEveryKind(t *testing.T) {
	st, err := recorder.Open(releasedHome(t))
	require.NoError(t, err)
	recordByTools(t, st)
	recordByHooks(t, st, "hook-session")
	recordByHooks(t, st, "erased-session")
	command(t, st, "", "erase", "erased-session", "--reason", "request 17", "--yes")
	recordByOTLP(t, st)
	recordConversation(t, st)
	t.Run("proxy", func(t *testing.T) {
		t.Chdir("/") // the proxy records where it runs
		command(t, st, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_file","arguments":{"path":"a.txt"}}}`+"\n",
			"proxy", "--agent", "desktop", "sh", "-c", `read -r call; echo '{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"A"}]}}'`)
	})

	dir := filepath.Join(t.TempDir(), "store")
	if *keep != "" {
		dir = filepath.Join(releasedDir, *keep)
	}
	require.NoError(t, os.Mkdir(dir, 0o755))
	save := func(name string, args ...string) { writeFile(t, filepath.Join(dir, name), command(t, st, "", args...)) }
	witness := witnesstest.Witness(t, "witness.example")
	command(t, st, "", "checkpoint", "--witness", witness.URL)
	writeFile(t, filepath.Join(dir, "witness-key.txt"), []byte(witness.Key+"\n"))
	save("public-key.txt", "key")
	save("checkpoint.txt", "checkpoint")
	save("stats.json", "stats", "--json")
	ids, err := st.IDs("", 100)
	require.NoError(t, err)
	for _, id := range ids {
		save(id+".bundle.json", "export", id)
		save(id+".show.json", "show", id, "--json")
	}
	writeFile(t, filepath.Join(dir, "traces.db"), readFile(t, st.Dir(), "traces.db"))
	checkReleased(t, dir)
}

// recordConversation stores payloads that are packed against each other, by the
// channels and of the kinds that came with format 2.
func recordConversation(t *testing.T, st *catalog.Store) {
	drafts := storetest.Conversation("conversation", 4)
	drafts[0].Channel = event.CLI
	drafts[1].Kind, drafts[1].Channel = event.Note, event.Transcript
	drafts[2].Kind, drafts[2].Channel = event.Note, event.Gateway
	drafts[3].Kind, drafts[3].Channel = event.Comparison, event.CLI
	end := event.Event{TraceID: "conversation", Kind: event.End, Channel: event.CLI, Outcome: event.Success, Final: true}
	for _, line := range storetest.Conversation("conversation", 3) { // format 3 packs these against their whole chain
		line.Kind, line.Channel = event.Note, event.Transcript
		drafts = append(drafts, line)
	}
	storetest.Append(t, st, append(drafts, event.Draft{Event: end})...)
}

func recordByTools(t *testing.T, st *catalog.Store) {
	server := pipetest.Start(t, "traceforge-mcp", "--home", st.Dir())
	var ids struct {
		Trace string `json:"trace_id"`
		Span  string `json:"span_id"`
		Event string `json:"event_id"`
	}
	call := func(tool, arguments string) {
		reply, err := server.Call(tool, strings.NewReplacer("TRACE", ids.Trace, "SPAN", ids.Span, "EVENT", ids.Event).Replace(arguments))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal([]byte(reply), &ids))
	}
	call("trace_start", releasedStart)
	call("trace_span", `{"trace_id":"TRACE","span_name":"Settle it"}`)
	call("trace_tool_call", `{"trace_id":"TRACE","span_id":"SPAN","tool_name":"issue_refund","args":{"amount":12.10,"password":"not a real one"},`+
		`"result_preview":"accepted\u001b[0m","tokens_used":520,"duration_ms":41.5,"status":"success","undeclared":true}`)
	call("trace_decision", `{"trace_id":"TRACE","span_id":"SPAN","reasoning":"Policy covers it.","alternatives_considered":["replace"],`+
		`"chosen_action":"refund","confidence":0.90}`)
	call("trace_review", `{"trace_id":"TRACE","event_id":"EVENT","reviewer":"the duty manager","verdict":"approved","reason":"Within policy."}`)
	call("trace_end", `{"trace_id":"TRACE","outcome":"success","summary":"Refunded."}`)
	call("trace_tool_call", `{"trace_id":"TRACE","tool_name":"email","args":{},"result_preview":"","tokens_used":9,`+
		`"duration_ms":2000,"model":"home-made","status":"timeout"}`)
	command(t, st, "", "review", ids.Trace, "--verdict", "rejected", "--reviewer", "the auditor", "--reason", "No email went out.")
}

func recordByHooks(t *testing.T, st *catalog.Store, session string) {
	for _, fields := range []string{
		`"SessionStart","source":"startup"`,
		`"UserPromptSubmit","prompt":"List the files."`,
		`"SubagentStart","agent_id":"helper-1","agent_type":"Explore"`,
		`"PreToolUse","agent_id":"helper-1","tool_use_id":"1","tool_name":"Bash","tool_input":{"command":"ls"}`,
		`"PostToolUse","agent_id":"helper-1","tool_use_id":"1","tool_name":"Bash","tool_input":{"command":"ls"},"tool_response":"a.txt"`,
		`"PreToolUse","tool_use_id":"2","tool_name":"Write","tool_input":{"file_path":"a.txt"}`,
		`"Stop","last_assistant_message":"There is one."`,
		`"SessionEnd","reason":"other"`,
	} {
		command(t, st, fmt.Sprintf(`{"session_id":%q,"cwd":"/project","hook_event_name":%s}`, session, fields), "hook")
	}
}

// recordByOTLP stores one run as it is sent, and one from a file.
func recordByOTLP(t *testing.T, st *catalog.Store) {
	const spans = `{"resourceSpans":[{"scopeSpans":[{"spans":[
		{"traceId":"%032[1]x","spanId":"00000000000000c1","parentSpanId":"00000000000000a1","name":"chat",
		 "startTimeUnixNano":"1780000001000000000","endTimeUnixNano":"1780000002000000000","attributes":[
			{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},
			{"key":"gen_ai.request.model","value":{"stringValue":"claude-sonnet-4-5"}},
			{"key":"gen_ai.usage.input_tokens","value":{"intValue":"900"}},
			{"key":"gen_ai.usage.output_tokens","value":{"intValue":"100"}},
			{"key":"gen_ai.usage.cache_read.input_tokens","value":{"intValue":"400"}},
			{"key":"gen_ai.usage.cache_creation.input_tokens","value":{"intValue":"200"}}]},
		{"traceId":"%032[1]x","spanId":"00000000000000a1","name":"plan","status":{"code":2,"message":"gave up"},
		 "startTimeUnixNano":"1780000000000000000","endTimeUnixNano":"1780000003000000000","attributes":[
			{"key":"gen_ai.operation.name","value":{"stringValue":"invoke_agent"}},
			{"key":"gen_ai.agent.name","value":{"stringValue":"planner"}},
			{"key":"gen_ai.usage.input_tokens","value":{"intValue":"900"}}]}]}]}]}`
	request := httptest.NewRequest(http.MethodPost, otlp.Path, strings.NewReader(fmt.Sprintf(spans, 1)))
	request.Header.Set("Content-Type", "application/json")
	reply := httptest.NewRecorder()
	otlp.Handler(st, slog.New(slog.DiscardHandler)).ServeHTTP(reply, request)
	require.Equal(t, http.StatusOK, reply.Code, reply.Body.String())
	command(t, st, fmt.Sprintf(spans, 2), "import", "-")
}
