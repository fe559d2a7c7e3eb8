package hook_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/hook"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/agenttest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// on returns a hook event of the session "s", with more members.
func on(name, members string) string {
	return `{"session_id":"s","cwd":"/src/app","hook_event_name":"` + name + `"` + strings.TrimSuffix(","+members, ",") + "}"
}

func call(id string) string {
	return `"tool_name":"Bash","tool_use_id":"` + id + `","tool_input":{"command":"ls"}`
}

// record returns the reading of the session "s", and its events as sealed.
func record(t *testing.T, events ...string) (*run.Run, []*ledger.StoredEvent) {
	t.Helper()
	st := storetest.New(t)
	agenttest.Hook(t, st, events...)
	return agenttest.Read(t, st, "s"), storetest.Records(t, st, "s")
}

func TestSessionIsOneTrace(t *testing.T) {
	before := time.Now()
	session, steps := record(t,
		on("SessionStart", `"source":"startup","model":"claude-sonnet-4-5[1m]"`),
		on("UserPromptSubmit", `"prompt":"list the files"`),
		on("PreToolUse", call("1")),
		on("PermissionRequest", `"tool_name":"Bash","tool_input":{"command":"ls"}`),
		on("PostToolUse", call("1")+`,"tool_response":{"stdout":"a.go"},"duration_ms":12.5`),
		on("Stop", `"last_assistant_message":"There is one."`),
		on("SessionEnd", `"reason":"logout"`),
	)
	assert.Equal(t, "claude-code", session.Agent)
	assert.Equal(t, "list the files", session.Task)
	assert.Equal(t, event.Ended, session.Outcome)
	assert.EqualValues(t, 1, session.ToolCalls)

	require.Len(t, steps, 7)
	for i, kind := range []event.Kind{event.Start, event.Prompt, event.ToolCall, event.Note, event.ToolCall, event.Note, event.End} {
		assert.Equal(t, kind, steps[i].Kind)
		assert.Equal(t, event.Hook, steps[i].Channel)
		assert.Equal(t, "/src/app", steps[i].Content.Dir)
		assert.WithinRange(t, steps[i].Time, before, time.Now())
	}
	assert.Equal(t, "claude-sonnet-4-5[1m]", steps[0].Model)
	assert.JSONEq(t, `{"command":"ls"}`, steps[2].Content.Input)
	assert.JSONEq(t, `{"stdout":"a.go"}`, steps[4].Content.Output)
	assert.Equal(t, 12500*time.Microsecond, steps[4].Duration)
	assert.Equal(t, "There is one.", steps[5].Content.Text)
	assert.Equal(t, "There is one.", session.Answer)
}

func TestHowACallWent(t *testing.T) {
	pre := on("PreToolUse", call("1"))
	post := func(name, members string) string { return on(name, call("1")+","+members) }
	done := post("PostToolUse", `"tool_response":"a.go\n"`)
	batch := func(response string) string {
		return on("PostToolBatch", `"tool_calls":[{`+call("1")+`,"tool_response":"`+response+`"}]`)
	}
	const refusal, invalid = "Permission to use Bash has been denied.", "<tool_use_error>InputValidationError</tool_use_error>"
	codex := func(response string) []string {
		return []string{pre, post("PostToolUse", `"turn_id":"t","transcript_path":null,"tool_response":`+response)}
	}
	for name, c := range map[string]struct {
		events []string
		status event.Status
		output string
	}{
		"done":             {[]string{pre, done}, event.OK, "a.go\n"},
		"post first":       {[]string{done, pre}, event.OK, "a.go\n"},
		"post alone":       {[]string{done}, event.OK, "a.go\n"},
		"installed twice":  {[]string{pre, pre, done, done}, event.OK, "a.go\n"},
		"pre alone":        {[]string{pre}, "", ""},
		"failed":           {[]string{pre, post("PostToolUseFailure", `"error":"exit 1"`)}, event.Error, "exit 1"},
		"interrupted":      {[]string{pre, post("PostToolUseFailure", `"error":"x","is_interrupt":true`)}, event.Cancelled, "x"},
		"shell stopped":    {[]string{pre, post("PostToolUse", `"tool_response":{"interrupted":true}`)}, event.Cancelled, `{"interrupted":true}`},
		"MCP error":        {[]string{pre, post("PostToolUse", `"tool_response":{"isError":true}`)}, event.Error, `{"isError":true}`},
		"says so":          {[]string{pre, post("PostToolUse", `"tool_response":"Error: no"`)}, event.Error, "Error: no"},
		"exit code":        {[]string{pre, post("PostToolUse", `"tool_response":{"exit_code":1}`)}, event.Error, `{"exit_code":1}`},
		"prints one":       {[]string{pre, post("PostToolUse", `"tool_response":{"stdout":"Error: no"}`)}, event.OK, `{"stdout":"Error: no"}`},
		"denied":           {[]string{pre, post("PermissionDenied", `"reason":"risky"`)}, event.Denied, "risky"},
		"refused":          {[]string{pre, batch(refusal)}, event.Denied, refusal},
		"invalid":          {[]string{batch(invalid)}, event.Error, invalid},
		"prints a refusal": {[]string{pre, done, batch(refusal)}, event.OK, "a.go\n"},
		"odd duration":     {[]string{pre, post("PostToolUse", `"duration_ms":-1e400`)}, event.OK, ""},
		"Codex, unknown":   {codex(`"not found"`), "", "not found"},
		"Codex, failed":    {codex(`{"exit_code":2}`), event.Error, `{"exit_code":2}`},
		"Codex, done":      {codex(`{"exit_code":0}`), event.OK, `{"exit_code":0}`},
	} {
		t.Run(name, func(t *testing.T) {
			session, _ := record(t, c.events...)
			steps := agenttest.Steps(session, event.ToolCall)
			require.Len(t, steps, 1)
			assert.Equal(t, c.status, steps[0].Status)
			assert.Equal(t, c.output, steps[0].Output)
			assert.JSONEq(t, `{"command":"ls"}`, steps[0].Input)
		})
	}
}

func TestCallIDUsedAgainLosesNothing(t *testing.T) {
	pre := on("PreToolUse", call("1"))
	_, steps := record(t, pre, strings.Replace(pre, "ls", "rm", 1))
	require.Len(t, steps, 2)
	assert.JSONEq(t, `{"command":"rm"}`, steps[1].Content.Input)
}

func TestSubagentIsASpan(t *testing.T) {
	const sub = `"agent_id":"a1","agent_type":"Explore"`
	session, _ := record(t,
		on("PreToolUse", call("1")+","+sub), // hooks run in parallel, so this may come first
		on("SubagentStart", sub),
		on("SubagentStop", sub+`,"last_assistant_message":"Found it."`),
		on("SubagentStart", sub),
		on("PreToolUse", call("2")),
	)
	assert.EqualValues(t, 1, session.Spans)
	var outline []string
	for _, step := range session.Steps {
		outline = append(outline, step.ParentID+"/"+step.Name)
	}
	assert.Equal(t, []string{"a1/Bash", "/Explore", "a1/SubagentStop", "/Bash"}, outline)
}

func TestSessionGoesOn(t *testing.T) {
	events := []string{on("SessionStart", ""), on("Stop", ""), on("StopFailure", `"error":"rate_limit"`)}
	session, steps := record(t, events...)
	assert.Empty(t, session.Outcome, "a turn's end is not the session's")
	assert.Equal(t, event.Error, steps[2].Status)

	session, steps = record(t, append(events, on("SessionEnd", ""), on("SessionStart", `"source":"resume"`), on("PreToolUse", call("1")))...)
	assert.Empty(t, session.Outcome)
	assert.False(t, steps[5].Late)
}

func TestWhatIsUnknownIsKept(t *testing.T) {
	const odd = `"acct":12345678901234567890,"n":1.0,"n":1e400,"model":{"id":"m"},"half":"\ud83d"`
	_, steps := record(t, on("NextYearsEvent", odd), on("UserPromptSubmit", `"prompt":"a\ud83d b`+"\xff"+`c\ud83d"`))
	assert.Equal(t, "NextYearsEvent", steps[0].Content.Name)
	assert.Equal(t, `{"hook_event_name":"NextYearsEvent",`+odd+`}`, steps[0].Content.Metadata) //nolint:testifylint // byte for byte
	assert.Equal(t, "a\uFFFD b\uFFFDc\uFFFD", steps[1].Content.Text)
}

func TestAgentIsKnownByItsEvent(t *testing.T) {
	for agent, e := range map[string]string{
		"codex":      on("SessionStart", `"transcript_path":"/home/a/.codex/sessions/r.jsonl"`),
		"gemini-cli": on("BeforeAgent", `"prompt":"hello"`),
		"cursor":     `{"conversation_id":"s","hook_event_name":"sessionStart"}`,
		"copilot":    `{"sessionId":"s","timestamp":1,"source":"new"}`,
	} {
		session, _ := record(t, e)
		assert.Equal(t, agent, session.Agent)
	}
}

func TestAProjectsNameSaysNothingOfItsAgent(t *testing.T) {
	const file = "0d626a9e-f04b-4a94-9f84-449db43e4a7d.jsonl"
	for _, folder := range []string{"-home-a-rollout-2026", "-home-a-.codex", "-home-a-.copilot-chats"} {
		path := `"transcript_path":"/home/a/.claude/projects/` + folder + "/" + file + `"`
		session, sealed := record(t, on("PostToolUse", call("1")+`,"tool_response":"ok",`+path))
		assert.Equal(t, []string{"claude-code", "claude-code"}, []string{session.Agent, sealed[0].Harness})
		assert.Equal(t, []agenttest.Call{{Name: "Bash", Outcome: event.OK}}, agenttest.Calls(session))

		// Store format 2 has such an event as Codex's, with no outcome.
		st := storetest.New(t)
		old := event.Draft{Event: sealed[0].Event, Content: sealed[0].Content}
		old.Agent, old.Harness, old.Status = "codex", "", ""
		storetest.Append(t, st, old)
		again := agenttest.Read(t, st, "s")
		assert.Equal(t, "claude-code", again.Agent)
		assert.Equal(t, agenttest.Calls(session), agenttest.Calls(again))
	}
	session, _ := record(t, on("SessionStart", `"transcript_path":"D:\\codex\\sessions\\rollout-2026-01-02T03-04-05-`+file+`"`))
	assert.Equal(t, "codex", session.Agent)
}

func TestResultWithoutAnIDIsOfTheLatestRequest(t *testing.T) {
	const ls = `"tool_name":"run_shell_command","tool_input":{"command":"ls"}`
	session, _ := record(t, on("BeforeTool", ls), on("BeforeTool", ls), on("AfterTool", ls+`,"tool_response":{"llmContent":"Output: no\nExit Code: 2"}`))
	assert.Equal(t, []agenttest.Call{{Name: "run_shell_command"}, {Name: "run_shell_command", Outcome: event.Error}}, agenttest.Calls(session))

	const view = `{"sessionId":"s","toolName":"view","toolArgs":"{\"path\":\"a\"}"`
	session, _ = record(t, view+"}", view+`,"toolResult":{"resultType":"denied"}}`)
	assert.Equal(t, []agenttest.Call{{Name: "view", Outcome: event.Denied}}, agenttest.Calls(session))
}

func TestCursorsShellAndMCPEventsAreCalls(t *testing.T) {
	cursor := func(name, members string) string {
		return `{"conversation_id":"s","generation_id":"g","model":"claude-sonnet-4-5","hook_event_name":"` + name + `",` + members + "}"
	}
	const lookUp = `"tool_name":"look_up","tool_input":"{\"id\": 1}"`
	own := []string{
		cursor("beforeShellExecution", `"command":"make"`), cursor("afterShellExecution", `"command":"make","output":"no","duration":5`),
		cursor("beforeMCPExecution", lookUp), cursor("afterMCPExecution", lookUp+`,"result_json":"{\"isError\":true}"`),
	}
	session, _ := record(t, own...)
	assert.Equal(t, []agenttest.Call{{Name: "Shell"}, {Name: "look_up", Outcome: event.Error}}, agenttest.Calls(session))
	assert.Equal(t, "no", agenttest.Steps(session, event.ToolCall)[0].Output)

	shell := func(id, code string) string {
		return cursor("postToolUse", `"tool_use_id":"`+id+`","tool_name":"Shell","tool_input":{"command":"make","cwd":""},"tool_output":"{\"exitCode\":`+code+`}"`)
	}
	session, _ = record(t, append(own, shell("1", "2"), own[0], own[1], shell("2", "0"),
		cursor("postToolUse", `"tool_use_id":"3","tool_name":"MCP:look_up","tool_input":{"id":1},"tool_output":"{}"`))...)
	assert.Equal(t, []agenttest.Call{
		{Name: "Shell", Outcome: event.Error}, {Name: "MCP:look_up", Outcome: event.Error}, {Name: "Shell", Outcome: event.OK},
	}, agenttest.Calls(session), "each is reported twice")

	const tokens = `"input_tokens":300000,"output_tokens":1000,"cache_read_tokens":200000,"cache_write_tokens":0`
	session, _ = record(t, cursor("afterAgentResponse", `"text":"Done.",`+tokens), cursor("stop", tokens))
	assert.Equal(t, []any{int64(301_000), 0.375, "Done."}, []any{session.Tokens, session.Cost.USD(), session.Answer},
		"a turn's sum is no long context")
}

func TestCopilotsCommandFailsByItsExitCode(t *testing.T) {
	for output, want := range map[string]event.Status{
		`no\n<shellId: 1 completed with exit code 3>`:                        event.Error,
		`<exited with exit code 1>`:                                          event.Error,
		`<exited with exit code 1>\n<shellId: 1 completed with exit code 0>`: event.OK,
		`Error: in the log\n<shellId: 1 completed with exit code 0>`:         event.OK,
	} {
		own := `{"sessionId":"s","timestamp":1,"toolName":"bash","toolArgs":{"command":"ls"},` +
			`"toolResult":{"resultType":"success","textResultForLlm":"` + output + `"}}`
		byClaudes := on("PostToolUse", `"timestamp":"2026-01-01T00:00:00Z","tool_name":"Bash","tool_input":{"command":"ls"},`+
			`"tool_result":{"result_type":"success","text_result_for_llm":"`+output+`"}`)
		session, _ := record(t, byClaudes)
		assert.Equal(t, []any{"copilot", []agenttest.Call{{Name: "Bash", Outcome: want}}}, []any{session.Agent, agenttest.Calls(session)})
		session, _ = record(t, byClaudes, own)
		assert.Equal(t, []agenttest.Call{{Name: "bash", Outcome: want}}, agenttest.Calls(session))
	}
}

func TestOnlyTheUsersOwnPromptsCount(t *testing.T) {
	prompt := func(text string) string { return on("UserPromptSubmit", `"prompt_id":"p","prompt":"`+text+`"`) }
	session, _ := record(t, prompt("one"), prompt("one"), prompt("two"), prompt("<task-notification>done"),
		on("UserPromptSubmit", `"agent_id":"a1","prompt":"a sub-agent's"`))
	assert.Equal(t, []string{"one", "two"}, agenttest.Prompts(session))
}

func TestProjectBranchAndPerson(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"shop/.git/HEAD":                  "ref: refs/heads/main\n",
		"shop/.git/worktrees/w/HEAD":      "ref: refs/heads/fix/cart\n",
		"shop/.git/worktrees/w/commondir": "../..\n",
		"elsewhere/.git":                  "gitdir: ../shop/.git/worktrees/w\n",
		"shop-2/.git/HEAD":                "ref: refs/heads/main\n",
		"shop-2/.git/config": "[submodule \"a\"]\n\turl = ../a\n[remote \"mine\"]\n\turl = /src/fork\n" +
			"[remote \"origin\"]\r\n\turl = https://ada:secret@example.com/acme/shop.git/\r\n",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	story := func(cwd, members string) string {
		session, _ := record(t, on("SessionStart", members+`"cwd":"`+filepath.ToSlash(filepath.Join(dir, cwd))+`"`))
		return session.Project + " " + session.Branch + " " + session.User
	}
	t.Setenv("USER", "login")
	t.Setenv("TRACEFORGE_USER", "")
	assert.Equal(t, "shop main login", story("shop/src", ""))
	assert.Equal(t, "shop main login", story("shop-2", ""), "a clone is named by its remote")
	assert.Equal(t, "shop fix/cart ada@example.com", story("elsewhere", `"user_email":"ada@example.com",`))
	t.Setenv("TRACEFORGE_USER", "Ada")
	assert.Equal(t, "shop main Ada", story("shop", `"user_email":"ada@example.com",`))
}

// The first release sealed the events of agents that it did not know as notes.
func TestSessionOfAnOlderVersionIsReadAnewAndGoesOn(t *testing.T) {
	st := storetest.New(t)
	note := func(name, tool, input, members string) event.Draft {
		return event.Draft{
			Event:   event.Event{TraceID: "s", Kind: event.Note, Channel: event.Hook, Agent: "claude-code", Tool: tool},
			Content: event.Content{Name: name, Input: input, Metadata: `{"hook_event_name":"` + name + `"` + members + "}"},
		}
	}
	storetest.Append(t, st, note("BeforeAgent", "", "", `,"prompt":"read it"`), note("BeforeTool", "read_file", `{"file_path":"a"}`, ""))
	agenttest.Hook(t, st, on("AfterTool", `"tool_name":"read_file","tool_input":{"file_path":"a"},"tool_response":{"llmContent":"A"}`))
	session := agenttest.Read(t, st, "s")
	assert.Equal(t, []string{"gemini-cli", "read it"}, []string{session.Agent, session.Task})
	assert.Equal(t, []agenttest.Call{{Name: "read_file", Outcome: event.OK}}, agenttest.Calls(session))
}

func TestOnlyOurOwnToolsAreSkipped(t *testing.T) {
	events := []string{on("SessionStart", "")}
	kept := []string{"mcp__jaeger__get_trace", "mcp__traceforge-files__write_file", "traceforge__trace_start"}
	for _, tool := range append(kept, "mcp__traceforge__trace_decision", "mcp__Trace-Forge-MCP__health_check") {
		events = append(events, on("PreToolUse", `"tool_name":"`+tool+`"`))
	}
	_, steps := record(t, events...)
	var tools []string
	for _, step := range steps[1:] {
		tools = append(tools, step.Tool)
	}
	assert.Equal(t, kept, tools)
}

func TestEncodings(t *testing.T) {
	clean := on("UserPromptSubmit", `"prompt":"é語"`)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	_, steps := record(t, "\uFEFF"+clean, utf16, "\r\n "+strings.ReplaceAll(clean, ",", " ,\r\n\t")+"\r\n")
	require.Len(t, steps, 3)
	for _, step := range steps {
		assert.Equal(t, "é語", step.Content.Text)
	}
}

func TestBadInput(t *testing.T) {
	stop := on("Stop", "")
	for cause, input := range map[string]io.Reader{
		"the input is empty":   strings.NewReader("\n"),
		"not a JSON object":    strings.NewReader("[" + stop + "]"),
		"not valid JSON":       strings.NewReader(stop[:len(stop)-1]),
		"one at a time":        strings.NewReader(stop + stop),
		`no "session_id"`:      strings.NewReader(`{"hook_event_name":"Stop","session_id":null}`),
		`no "hook_event_name"`: strings.NewReader(`{"session_id":"s"}`),
		"limit of 64 MiB":      strings.NewReader(strings.Repeat(" ", event.MaxContent+1)),
		"closed pipe":          iotest.ErrReader(io.ErrClosedPipe),
	} {
		st := storetest.New(t)
		_, err := hook.Record(sink.Store{Store: st}, input, "")
		assert.ErrorContains(t, err, cause)
		assert.NoFileExists(t, storetest.Path(st))
	}
}
