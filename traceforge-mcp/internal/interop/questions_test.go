//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

// codingSession returns a transcript of Claude Code in which each tool, given with its
// path, is called once. The instructions of each mention .env.
func codingSession(project string, at time.Time, calls ...[2]string) string {
	session := uuid.NewString()
	var lines strings.Builder
	line := func(kind, members string) {
		at = at.Add(time.Second)
		fmt.Fprintf(&lines, `{"parentUuid":null,"type":%q,"uuid":%q,"sessionId":%q,"cwd":"/home/dev/%s","timestamp":%q,%s}`+"\n",
			kind, uuid.NewString(), session, project, at.Format(time.RFC3339), members)
	}
	line("attachment", `"attachment":{"type":"instructions","content":"Never commit a .env file."}`)
	line("user", `"message":{"role":"user","content":"Mend the checkout"}`)
	for _, call := range calls {
		id := uuid.NewString()
		line("assistant", fmt.Sprintf(`"message":{"id":%q,"model":"claude-sonnet-4-5","usage":{"input_tokens":900,"output_tokens":50},`+
			`"content":[{"type":"tool_use","id":%[1]q,"name":%q,"input":{"file_path":"/home/dev/%s/%s"}}]}`, id, call[0], project, call[1]))
		line("user", fmt.Sprintf(`"message":{"role":"user","content":[{"type":"tool_result","tool_use_id":%q,"content":"done"}]}`, id))
	}
	return lines.String()
}

// supportRun is one run of an instrumented agent, which calls a model and then a tool.
type supportRun struct {
	release, user, model string
	began                time.Time
	took                 time.Duration
	// lookups is how often it looks up the same order.
	lookups int
}

func (r supportRun) request(trace int) string {
	var spans []string
	span := func(parent string, length time.Duration, pairs ...string) {
		var attributes []string
		for i := 0; i < len(pairs); i += 2 {
			attributes = append(attributes, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, pairs[i], pairs[i+1]))
		}
		began := r.began.Add(time.Duration(len(spans)) * 100 * time.Millisecond)
		spans = append(spans, fmt.Sprintf(
			`{"traceId":"%032x","spanId":"%016x","parentSpanId":%q,"name":"s","startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[%s]}`,
			[16]byte(uuid.NewMD5(uuid.Nil, fmt.Append(nil, trace))), len(spans)+1, parent, began.UnixNano(), began.Add(length).UnixNano(),
			strings.Join(attributes, ",")))
	}
	const root = "0000000000000001"
	span("", r.took, "gen_ai.operation.name", "invoke_agent", "gen_ai.agent.name", "support", "user.id", r.user)
	span(root, 50*time.Millisecond, "gen_ai.operation.name", "chat", "gen_ai.provider.name", "openai", "gen_ai.request.model", r.model,
		"gen_ai.usage.input_tokens", "4000", "gen_ai.usage.output_tokens", "200")
	for range r.lookups {
		span(root, 50*time.Millisecond, "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", "lookup_order",
			"gen_ai.tool.call.arguments", `{"order":"A-1"}`)
	}
	return fmt.Sprintf(`{"resourceSpans":[{"resource":{"attributes":[{"key":"service.version","value":{"stringValue":%q}}]},`+
		`"scopeSpans":[{"spans":[%s]}]}]}`+"\n", r.release, strings.Join(spans, ","))
}

// supportRuns returns four people's runs from August to October 2026. On Tuesday 20 October
// came release 1.5, which is slower and uses a dearer model. Two of its runs loop.
func supportRuns() string {
	var requests strings.Builder
	tuesday := time.Date(2026, 10, 20, 0, 0, 0, 0, time.UTC)
	for i := range 4 * 80 {
		r := supportRun{
			release: "1.4", user: []string{"ana", "bo", "cy", "dee"}[i%4], model: "gpt-4o-mini", lookups: 1 + i%2,
			began: time.Date(2026, 8, 4+i/4, 9+i%4, 0, 0, 0, time.UTC), took: 2 * time.Second,
		}
		if r.began.After(tuesday) {
			r.release, r.model, r.took = "1.5", "gpt-4o", 5*time.Second
		}
		if i >= 4*80-2 {
			r.lookups = 9
		}
		requests.WriteString(r.request(i))
	}
	return requests.String()
}

// teamStore returns a store with those runs, some coding sessions and a comparison.
func teamStore(t *testing.T) string {
	home, inputs := t.TempDir(), t.TempDir()
	yesterday := time.Now().UTC().Truncate(24 * time.Hour).Add(-12 * time.Hour)
	var edits [][2]string
	for i := range 12 {
		edits = append(edits, [2]string{"Read", "README.md"}, [2]string{[]string{"Edit", "Write"}[i%2], fmt.Sprintf("internal/cart/step%d.go", i)})
	}
	for i, content := range []string{
		supportRuns(),
		codingSession("shop", yesterday, edits...),
		codingSession("shop", yesterday.Add(time.Hour), [2]string{"Read", ".env"}, [2]string{"Edit", "main.go"}),
		codingSession("shop", yesterday.AddDate(0, 0, -1), [2]string{"Edit", "earlier.go"}),
		codingSession("blog", yesterday, [2]string{"Edit", "elsewhere.go"}),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(inputs, fmt.Sprint(i, ".jsonl")), []byte(content), 0o600))
	}
	output(t, traceforge, "--home", home, "import", inputs)

	st := catalog.New(home)
	found, err := st.Search(t.Context(), catalog.Filter{Agent: "support"}, "", 20)
	require.NoError(t, err)
	for _, id := range []string{"mdr_first", "mdr_last"} {
		r := &comparison.Result{Heading: comparison.Heading{ID: id, Completed: time.Now()}, Verdict: comparison.Changed}
		for _, run := range found.Runs {
			call := comparison.Call{Number: 1, Class: comparison.Behavioural, Label: "issue_refund", Detail: "amount: 12 -> 120"}
			r.Traces = append(r.Traces, comparison.Trace{TraceID: run.ID, Calls: []comparison.Call{call}})
			r.Counts.Add(call)
		}
		require.NoError(t, comparison.Save(t.Context(), st, r))
	}
	return home
}

// askClient returns the official client's reply to each call and then its list of tools,
// with the tokens of each.
func askClient(t *testing.T, home string, calls ...string) (texts []string, tokens []int) {
	printed := output(t, tool(t, "venv/bin/python"), "testdata/mcp_questions.py", traceforge, home, "["+strings.Join(calls, ",")+"]")
	require.NoError(t, json.Unmarshal([]byte(printed), &texts))
	count := exec.CommandContext(t.Context(), tool(t, "providers/bin/python"), "testdata/count_tokens.py")
	count.Stdin, count.Stderr = strings.NewReader(printed), t.Output()
	counted, err := count.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(counted, &tokens))
	return texts, tokens
}

func TestAnAssistantAnswersEachQuestionInOneCall(t *testing.T) {
	questions := []struct {
		question, call string
		// Each is a regular expression.
		has    []string
		hasNot string
	}{
		{
			"What did agents change in this project yesterday?",
			`["search_calls",{"kind":"edit","project":"shop","since":"yesterday","until":"yesterday"}]`,
			[]string{`main\.go`, `step0\.go`, `step11\.go`, `"next_cursor": null`}, `README|earlier|elsewhere`,
		},
		{
			"Did any read .env?", `["search_calls",{"query":".env"}]`,
			[]string{`"rows": \[\n.*"Read","/home/dev/shop/\.env".*\n  \]`}, `main\.go`,
		},
		{
			"What did each person cost by month?", `["get_stats",{"by":"user,month","agent_id":"support"}]`,
			[]string{`\["ana","2026-08",28,.*,0\.02016,`, `\["dee","2026-10",22,`, `"next_cursor": null`}, `claude`,
		},
		{
			"Why did cost go up on Tuesday?", `["get_stats",{"by":"day,model","since":"2026-10-14","until":"2026-10-20"}]`,
			[]string{`\["2026-10-19","gpt-4o-mini",.*,0\.00288\]`, `\["2026-10-20","gpt-4o",.*,0\.048\]`}, `2026-10-21`,
		},
		{
			"Which runs looped?", `["search_traces",{"repeats":5,"agent_id":"support"}]`,
			[]string{`\A\[\n(.*"loop: lookup_order ×9".*\n){2}\]\z`}, `More traces`,
		},
		{
			"Is release 1.5 slower than 1.4?", `["get_stats",{"by":"release","agent_id":"support"}]`,
			[]string{`"p50_ms","p95_ms"\]`, `\["1\.4",.*,2000\.0,2000\.0\]`, `\["1\.5",.*,5000\.0,5000\.0\]`}, `claude`,
		},
		{
			"What did the last comparison find?", `["get_model_diff",{}]`,
			[]string{`"diff_id": "mdr_last"`, `changed in 20 of 20 traces`, `amount: 12 -> 120`, `12 more findings`}, `"verdict": "passed"`,
		},
	}
	var calls []string
	for _, q := range questions {
		calls = append(calls, q.call)
	}
	texts, tokens := askClient(t, teamStore(t), calls...)
	for i, q := range questions {
		t.Logf("%d tokens: %s", tokens[i], q.question)
		assert.Less(t, tokens[i], 2000, q.question)
		for _, want := range q.has {
			assert.Regexp(t, want, texts[i], q.question)
		}
		assert.NotRegexp(t, q.hasNot, texts[i], q.question)
	}
	t.Logf("%d tokens: the list of tools", tokens[len(questions)])
	assert.Less(t, tokens[len(questions)], 3500, "the list of tools")
}

func TestARealSessionIsReadInFewTokens(t *testing.T) {
	home := t.TempDir()
	output(t, traceforge, "--home", home, "import", sharedtest.Path(t, "coding-agents/claude-code/transcript"))
	whole := output(t, traceforge, "--home", home, "show", "d626", "--json")
	texts, tokens := askClient(t, home, `["get_trace",{"trace_id":"d626"}]`, `["get_trace",{"trace_id":"d626","view":"outline"}]`)
	t.Logf("%d tokens, and %d as an outline", tokens[0], tokens[1])
	assert.Contains(t, texts[0], `"next_cursor": null`)
	assert.Less(t, len(texts[0]), len(whole)/2)
}
