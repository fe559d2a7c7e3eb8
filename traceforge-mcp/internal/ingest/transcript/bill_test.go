package transcript_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/transcript"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/agenttest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

const done = `{"type":"text","text":"Done."}`

// billed returns a line of a reply whose usage has 10,000 tokens in and the given members.
func billed(members, model, usage string) string {
	return fmt.Sprintf(`{"type":"assistant",%s"sessionId":"s",TIME,"message":{"id":"m","role":"assistant","model":"claude-%s","content":[],`+
		`"usage":{"input_tokens":10000,%s}}}`, members, model, usage)
}

func TestClaudeCodeBill(t *testing.T) {
	const id, sonnet, opus, whole = `"requestId":"r",`, "sonnet-4-6", "opus-4-8", `"output_tokens":1000`
	const advised = whole + `,"iterations":[{"type":"advisor_message","model":"claude-opus-4-8","input_tokens":10000,"output_tokens":1000}]`
	const totals = `{"type":"cost-state","sessionId":"s","modelUsage":{"claude-sonnet-4-6":{"inputTokens":10000,"outputTokens":1000},` +
		`"claude-opus-4-8":{"inputTokens":10000,"outputTokens":1000}}}`
	for name, c := range map[string]struct {
		lines []string
		calls int64
		usd   float64
	}{
		"fast, as only the last line says": {
			[]string{billed(id, opus, `"output_tokens":1,"service_tier":"standard"`), billed(id, opus, whole+`,"speed":"fast"`)}, 1, 0.15,
		},
		"searches":                {[]string{billed(id, sonnet, whole+`,"server_tool_use":{"web_search_requests":5}`)}, 1, 0.095},
		"an advisor on each line": {[]string{billed(id, sonnet, advised), billed(id, sonnet, advised)}, 1, 0.12},
		"and in the totals":       {[]string{billed(id, sonnet, advised), totals}, 1, 0.12},
		"a fallback":              {[]string{billed(id, opus, `"output_tokens":1,"cache_read_input_tokens":9`), billed(id, sonnet, whole)}, 1, 0.045},
		"a gateway's one reply":   {[]string{billed("", sonnet, `"output_tokens":1`), billed("", sonnet, whole)}, 1, 0.045},
		"a gateway's id again":    {[]string{billed("", sonnet, whole), claudeUser(`"Two"`, ""), billed("", sonnet, whole)}, 2, 0.09},
		"an unknown type":         {[]string{strings.Replace(billed(id, sonnet, whole), `"assistant"`, `"assistant-v2"`, 1)}, 1, 0.045},
	} {
		r := session(t, "s", append([]string{claudeUser(`"One"`, "")}, c.lines...)...)
		assert.Equal(t, []any{c.calls, c.usd, int64(0)}, []any{r.ModelCalls, r.Cost.USD(), r.Unpriced}, name)
	}

	r := session(t, "s", billed(id, sonnet, advised))
	assert.Equal(t, []any{int64(22000), 0.045, 0.075},
		[]any{r.Tokens, r.Models["claude-"+sonnet].Cost.USD(), r.Models["claude-"+opus].Cost.USD()})
}

func TestLineOfAnUnknownTypeIsNamed(t *testing.T) {
	st := agenttest.NewStore(t)
	importer := transcript.NewImporter(st)
	require.NoError(t, importer.File(t.Context(), saved(t, lines(claudeUser(`"One"`, ""), `{"type":"mode","sessionId":"s"}`,
		`{"type":"colour","sessionId":"s"}`, `{"type":"new-call","sessionId":"s","usage":{"units":1}}`))))
	_, err := importer.Close()
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"colour": 1, "new-call": 1}, importer.Unknown)
	shown := map[string]bool{}
	for _, note := range agenttest.Steps(agenttest.Read(t, st, "s"), event.Note) {
		shown[note.Name] = !note.Plumbing
	}
	assert.Equal(t, map[string]bool{"colour": false, "new-call": true}, shown)

	r := session(t, "s", codexLine("session_meta", `"id":"s"`), codexLine("item_v2", `"type":"function_call","name":"ls","call_id":"c"`))
	assert.EqualValues(t, 1, r.ToolCalls)
}

func TestMarkedCopyIsNotStored(t *testing.T) {
	const copied = "the words of another session"
	for id, file := range map[string]string{
		"s": lines(claudeUser(`"`+copied+`"`, ""), claudeReply(1, done, `"requestSessionId":"origin",`),
			claudeUser(`[{"type":"tool_result","tool_use_id":"t","content":"`+copied+`"}]`, ""),
			claudeUser(`"Two"`, ""), claudeReply(2, done, "")),
		"t5": lines(codexLine("session_meta", `"id":"t5"`), codexLine("session_meta", `"id":"t1"`), codexSays("user", copied),
			codexCount(10, 10), codexLine("turn_context", `"turn_id":"t6"`), codexSays("user", "Two"), codexCount(10, 10), codexCount(20, 30)),
	} {
		st := storetest.New(t)
		importFile(t, st, saved(t, file))
		assert.NotContains(t, fmt.Sprint(contents(t, st, id)), copied)
		r := agenttest.Read(t, st, id)
		assert.Equal(t, []any{int64(1), int64(0), "Two"}, []any{r.ModelCalls, r.ToolCalls, r.Task})
	}
}

func TestUnmarkedCopyIsStoredAndBilledOnce(t *testing.T) {
	const copied = "the words of another session"
	history := []string{claudeUser(`"`+copied+`"`, `"uuid":"u1",`), claudeReply(1, done, "")}
	under := func(id string, all ...string) string {
		return saved(t, strings.ReplaceAll(lines(all...), `"sessionId":"s"`, `"sessionId":"`+id+`"`))
	}
	st := agenttest.NewStore(t)
	importFile(t, st, under("first", history...))
	require.NoError(t, st.Erase(t.Context(), "first", "asked", func(_, _ int64) {}))
	importFile(t, st, under("fork", append(history, claudeUser(`"Two"`, `"uuid":"u2",`), claudeReply(2, done, ""), claudeTotals(2))...))
	r := agenttest.Read(t, st, "fork")
	assert.Equal(t, []any{int64(1), "Two", "shop"}, []any{r.ModelCalls, r.Task, r.Project})
	assert.NotContains(t, fmt.Sprint(contents(t, st, "fork")), copied)

	importFile(t, st, under("other", claudeUser(`"`+copied+`"`, `"uuid":"u3",`), strings.Replace(history[1], "req1", "req3", 1)))
	r = agenttest.Read(t, st, "other")
	assert.Equal(t, []any{int64(1), copied}, []any{r.ModelCalls, r.Task}, "the same words are no copy")
}

func TestResultThatSaysItFailed(t *testing.T) {
	all := []string{claudeUser(`"Go"`, "")}
	for i, c := range [][2]string{
		{"Error: no such order", ""}, {`{"error":"no"}`, ""}, {"No Error: all is well", ""}, {"Error: in the log", `"toolUseResult":{"stdout":"x"},`},
	} {
		all = append(all, claudeReply(i, fmt.Sprintf(`{"type":"tool_use","id":"t%d","name":"any","input":{}}`, i), ""),
			claudeUser(fmt.Sprintf(`[{"type":"tool_result","tool_use_id":"t%d","content":%q}]`, i, c[0]), c[1]))
	}
	assert.Equal(t, "error error success success", outcomes(session(t, "s", all...)))
}

func TestCodexSearchesAndRemote(t *testing.T) {
	search := codexLine("response_item", `"type":"web_search_call","status":"completed","action":{"type":"search"}`)
	r := session(t, "s", codexLine("session_meta", `"id":"s","cwd":"/src/shop-2","git":{"repository_url":"git@example.com:acme/shop.git"}`),
		codexSays("user", "One"), search, search, codexRecord(8000))
	assert.Equal(t, []any{"shop", 0.03}, []any{r.Project, r.Cost.USD()})
}

func copilotLine(kind, members string) string {
	return `{"type":"` + kind + `","data":{` + members + `},"id":"x",TIME}`
}

func TestCopilotBill(t *testing.T) {
	start := []string{
		copilotLine("session.start", `"sessionId":"s","selectedModel":"claude-sonnet-4.6","context":{"cwd":"/a","repository":"acme/shop"}`),
		copilotLine("user.message", `"content":"One"`),
	}
	reply := func(id string) string {
		return copilotLine("assistant.message", `"messageId":"`+id+`","content":"Done.","outputTokens":1000`)
	}
	totals := func(calls int) string {
		return copilotLine("session.shutdown",
			fmt.Sprintf(`"modelMetrics":{"claude-sonnet-4.6":{"usage":{"inputTokens":%d,"outputTokens":%d}}}`, 10_000*calls, 1000*calls))
	}
	recorded := []string{
		copilotLine("session.usage_record", `"usage":{"model":"claude-sonnet-4.6","inputTokens":10000,"outputTokens":1000,"apiCallId":"c"}`),
		copilotLine("assistant.message", `"messageId":"m","apiCallId":"c","content":"Done."`),
	}
	for name, c := range map[string]struct {
		lines           []string
		calls, unpriced int64
		usd             float64
	}{
		"a record of each call":   {recorded, 1, 0, 0.045},
		"and totals too":          {append(recorded, totals(1)), 1, 0, 0.045},
		"totals alone":            {[]string{reply("a"), reply("b"), totals(2)}, 2, 0, 0.09},
		"totals that go on":       {[]string{reply("a"), totals(1), reply("b"), totals(2)}, 2, 0, 0.09},
		"totals that start again": {[]string{reply("a"), totals(1), reply("b"), totals(1)}, 2, 0, 0.09},
		"no totals yet":           {[]string{reply("a"), totals(1), reply("b")}, 2, 1, 0.045},
	} {
		r := session(t, "s", append(start, c.lines...)...)
		assert.Equal(t, []any{c.calls, c.unpriced, c.usd}, []any{r.ModelCalls, r.Unpriced, r.Cost.USD()}, name)
		assert.Equal(t, []string{"copilot", "shop", "One", "Done."}, []string{r.Agent, r.Project, r.Task, r.Answer})
	}
}

// A long session is summed up through a window, which must not lose sight of the totals.
func TestLongSessionHasTheSameBill(t *testing.T) {
	const calls = 900
	copilot := []string{copilotLine("session.start", `"sessionId":"s","selectedModel":"claude-sonnet-4.6"`)}
	var claude []string
	for n := 1; n <= calls; n++ {
		copilot = append(copilot, copilotLine("assistant.message", fmt.Sprintf(`"messageId":"%d","outputTokens":100`, n)))
		claude = append(claude, claudeReply(n, done, ""))
		if n%450 == 0 {
			copilot = append(copilot, copilotLine("session.shutdown",
				fmt.Sprintf(`"modelMetrics":{"claude-sonnet-4.6":{"usage":{"inputTokens":%d,"outputTokens":%d}}}`, 1100*n, 100*n)))
			claude = append(claude, claudeTotals(n))
		}
	}
	for _, all := range [][]string{copilot, claude} {
		st := agenttest.NewStore(t)
		importFile(t, st, saved(t, lines(all...)))
		summary, err := st.Find(t.Context(), "s")
		require.NoError(t, err)
		assert.Equal(t, []int64{calls, calls * 1200, 0}, []int64{summary.ModelCalls, summary.Tokens, summary.Unpriced})
		assert.Equal(t, agenttest.Read(t, st, "s").Spend, summary.Spend)
	}
}

func TestUnchangedFileIsNotOpened(t *testing.T) {
	st, path := storetest.New(t), saved(t, turns(2))
	unchanged := func() bool {
		info, err := os.Stat(path)
		require.NoError(t, err)
		return transcript.NewImporter(st).Unchanged(path, info)
	}
	require.NoError(t, os.Chtimes(path, began, began))
	assert.False(t, unchanged())
	importFile(t, st, path)
	assert.True(t, unchanged())
	write(t, path, strings.ReplaceAll(turns(2), "Done.", "Over."))
	assert.False(t, unchanged())

	kept, err := filepath.Glob(filepath.Join(st.Dir(), "bookmarks", "*"))
	require.NoError(t, err)
	assert.Len(t, kept, 1)
}
