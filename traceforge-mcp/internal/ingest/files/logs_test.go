package files_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// outline returns a line for each step of a conversation.
func outline(r *run.Run) (lines []string) {
	for _, s := range r.Steps {
		switch s.Kind {
		case event.ModelCall:
			lines = append(lines, "assistant: "+s.Model.Reply.Text())
		case event.ToolCall:
			lines = append(lines, fmt.Sprintf("%s(%s%s) %s: %s", s.Name, s.Input, s.Requested, s.Status, s.Output))
		case event.Prompt:
			lines = append(lines, "user: "+s.Text)
		case event.Note:
			lines = append(lines, s.Name+": "+s.Text)
		}
	}
	return lines
}

func TestRealConversationsReadBackMessageForMessage(t *testing.T) {
	path := sharedtest.Path(t, "agent-runs/tau-bench-gpt-4o-airline.json.gz")
	f, err := os.Open(path)
	require.NoError(t, err)
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	require.NoError(t, err)
	text, err := io.ReadAll(unzipped)
	require.NoError(t, err)

	st := storetest.New(t)
	require.Empty(t, importPath(t, st, path).Errors)
	runs, conversations := runsIn(t, st), gjson.GetBytes(text, "#.traj").Array()
	require.Len(t, conversations, 200)
	require.Len(t, runs, 200)
	var total run.Counts
	for i, conversation := range conversations {
		var want []string
		var sent []int // how many messages came before each reply
		messages := conversation.Array()
		for j, m := range messages {
			if role := m.Get("role").Str; role != "tool" {
				want = append(want, role+": "+m.Get("content").Str)
			}
			if m.Get("role").Str == "assistant" {
				sent = append(sent, j)
			}
			for k, call := range m.Get("tool_calls.#.function").Array() {
				result, status := messages[j+1+k].Get("content").Str, event.OK
				if strings.HasPrefix(result, "Error:") {
					status = event.Error
				}
				want = append(want, fmt.Sprintf("%s(%s) %s: %s", call.Get("name").Str, call.Get("arguments").Str, status, result))
			}
		}
		require.Equal(t, want, outline(runs[i]), "conversation %d", i)
		for j, call := range stepsOf(runs[i], event.ModelCall) {
			require.Len(t, call.Model.Messages, sent[j])
		}
		total.Add(+1, runs[i].Counts)
	}
	assert.Equal(t, []int64{1164, 73}, []int64{total.ToolCalls, total.Errors})
	assert.Zero(t, importPath(t, st, path).Spans.Stored, "the second time")
}

func chatLog(members string, messages ...string) string {
	return `{` + members + `"messages":[` + strings.Join(messages, ",") + "]}\n"
}

func user(text string) string      { return `{"role":"user","content":"` + text + `"}` }
func assistant(text string) string { return `{"role":"assistant","content":"` + text + `"}` }

func refund(order string) string {
	return `{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"refund","arguments":{"order":` + order + `}}}]}`
}

func result(text string) string { return `{"role":"tool","tool_call_id":"c","content":"` + text + `"}` }

// importEach imports files one after another, and returns the model calls of each run.
func importEach(t *testing.T, st *catalog.Store, contents ...string) (calls []int64) {
	t.Helper()
	for _, content := range contents {
		require.Empty(t, importPath(t, st, write(t, t.TempDir(), "log", content)).Errors)
	}
	for _, r := range runsIn(t, st) {
		calls = append(calls, r.ModelCalls)
	}
	return slices.Sorted(slices.Values(calls))
}

func TestLogIsKnownByItsMessages(t *testing.T) {
	hi, hello, more, bye := user("Hi"), assistant("Hello"), user("More"), assistant("Bye")
	short, long := chatLog("", hi, hello), chatLog(`"reward":1,`, hi, hello, more, bye)
	fork := chatLog("", hi, hello, user("Other"), bye, more, bye)
	for name, c := range map[string]struct {
		files []string
		calls []int64
	}{
		"it has grown":               {[]string{short, long, short, long}, []int64{2}},
		"it had no reply yet":        {[]string{chatLog("", hi), long}, []int64{2}},
		"its older version is later": {[]string{long, short}, []int64{2}},
		"another that begins alike":  {[]string{long, fork, long, fork}, []int64{2, 3}},
		"two that grew from one":     {[]string{short, long, fork, short}, []int64{2, 3}},
		"both in one file":           {[]string{short + long, long + short}, []int64{1, 2}},
		"both under one id":          {[]string{chatLog(`"session_id":1,`, hi, hello) + chatLog(`"session_id":1,`, hi, hello, more, bye)}, []int64{2}},
		"another id":                 {[]string{chatLog(`"id":1,`, hi, hello), chatLog(`"id":2,`, hi, hello, more, bye)}, []int64{1, 2}},
		"another record":             {[]string{chatLog(`"trial":1,`, hi, hello), chatLog(`"trial":2,`, hi, hello), chatLog(`"trial":2,`, hi, hello)}, []int64{1, 1}},
		"a long number":              {[]string{chatLog("", hi, refund("1234567890123456789")), chatLog("", hi, refund("1234567890123456790"))}, []int64{1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.calls, importEach(t, storetest.New(t), c.files...))
			folder := t.TempDir()
			for i, content := range c.files {
				write(t, folder, fmt.Sprint(i), content)
			}
			st := storetest.New(t)
			require.Empty(t, importPath(t, st, folder).Errors)
			assert.Equal(t, c.calls, importEach(t, st), "in one import")
		})
	}

	st := storetest.New(t)
	importEach(t, st, chatLog(`"usage":{"prompt_tokens":5},`, hi, refund("7")), chatLog(`"usage":{"prompt_tokens":9},`, hi, refund("7"), result("ok"), bye))
	r := runsIn(t, st)[0]
	assert.Equal(t, []string{"user: Hi", "assistant: ", `refund({"order":7}) success: ok`, "assistant: Bye"}, outline(r))
	assert.Equal(t, []any{int64(9), "Bye", event.Ended}, []any{r.Tokens, r.Answer, r.Outcome})
	assert.Len(t, stepsOf(r, event.ModelCall)[1].Model.Messages, 3)
}

func TestMessageIsSealedAsItCame(t *testing.T) {
	const message = `{"role":"user","content":"Hi","mood":null,"n":1.50}`
	st := storetest.New(t)
	records := storetest.Records(t, st, importPath(t, st, write(t, t.TempDir(), "log", chatLog(`"a":null,`, message))).Spans.FirstTrace)
	require.Len(t, records, 2)
	assert.Equal(t, []any{event.Prompt, message}, []any{records[0].Kind, gjson.Get(records[0].Content.Metadata, "message").Raw})
	assert.JSONEq(t, `{"a":null}`, gjson.Get(records[1].Content.Metadata, "record").Raw)
}

func TestEveryMessageIsReadOrNamed(t *testing.T) {
	for _, role := range []string{" assistant ", "Assistant", "planner"} {
		call := strings.Replace(refund("7"), "assistant", role, 1)
		assert.Equal(t, []string{"user: Observation: it is late", "assistant: ", `refund({"order":7}) success: ok`, "critic: Good", "message: odd"},
			outline(read(t, chatLog("", user("Observation: it is late"), call, result("ok"), `{"role":"critic","content":"Good"}`, `"odd"`))[0]), role)
	}
}

func TestResultsFindTheirCalls(t *testing.T) {
	const two = `{"role":"assistant","tool_calls":[{"id":"%s","function":{"name":"a","arguments":"1"}},{"id":"%s","function":{"name":"b","arguments":"2"}}]}`
	by := func(member, text string) string { return `{"role":"tool",` + member + `"content":"` + text + `"}` }
	for name, messages := range map[string][]string{
		"by id":       {fmt.Sprintf(two, "x", "y"), by(`"tool_call_id":"y",`, "B"), by(`"tool_call_id":"x",`, "A")},
		"by name":     {fmt.Sprintf(two, "", ""), by(`"name":"b",`, "B"), by(`"name":"a",`, "A")},
		"by place":    {fmt.Sprintf(two, "x", "y"), by("", "A"), by("", "B")},
		"with one id": {fmt.Sprintf(two, "c", "c"), result("A"), result("B")},
	} {
		assert.Equal(t, []string{"assistant: ", "a(1) success: A", "b(2) success: B"}, outline(read(t, chatLog("", messages...))[0]), name)
	}
	assert.Equal(t, []string{"assistant: ", `refund({"order":1}) : `, "assistant: ", `refund({"order":2}) success: ok`},
		outline(read(t, chatLog("", refund("1"), refund("2"), result("ok")))[0]), "the first was never answered")
}

func TestTimeThatWasNotRecordedIsUnknown(t *testing.T) {
	r := read(t, chatLog("", user("Hi"), assistant("Hello")))[0]
	assert.True(t, r.Undated)
	assert.False(t, slices.ContainsFunc(r.Steps, func(s run.Step) bool { return !s.Undated || s.Duration != 0 }))
	assert.False(t, slices.ContainsFunc(r.Subtotals, func(s run.Subtotal) bool { return !s.Time.IsZero() }))

	r = read(t, chatLog("", `{"role":"user","content":"Hi","timestamp":"2026-09-22T10:00:00Z"}`, assistant("Hello")))[0]
	assert.Equal(t, []bool{false, false, true}, []bool{r.Undated, r.Steps[1].Undated, r.Steps[2].Undated})
	assert.Equal(t, 22, r.Subtotals[0].Time.Day())
}

// The file holds the spans that format 2's first release made of this log.
func TestLogThatWasStoredAsSpans(t *testing.T) {
	messages := []string{user("Refund both"), refund("1234567890123456789"), result("Error: no such order"), refund("8"), result("done"), user("Thanks")}
	want := []string{
		"user: Refund both", "assistant: ", `refund({"order":1234567890123456789}) error: Error: no such order`,
		"assistant: ", `refund({"order":8}) success: done`, "user: Thanks",
	}
	log := chatLog(`"id":"old",`, messages...)
	st := storetest.New(t)
	id := importPath(t, st, "testdata/chat-log-as-spans.json").Spans.FirstTrace
	assert.Equal(t, []int64{2}, importEach(t, st, log))
	r := runsIn(t, st)[0]
	assert.Equal(t, want, outline(r))
	assert.Equal(t, []any{"Refund both", true}, []any{r.Task, r.Undated})

	grown := chatLog(`"id":"old",`, append(messages, assistant("Bye"), user("Wait"))...)
	assert.Equal(t, []int64{3}, importEach(t, st, grown, grown, log))
	r = runsIn(t, st)[0]
	assert.Equal(t, append(want, "assistant: Bye", "user: Wait"), outline(r))
	assert.Equal(t, "Refund both", r.Task)
	assert.Len(t, stepsOf(r, event.ModelCall)[2].Model.Messages, len(messages))

	assert.Equal(t, []int64{2, 3}, importEach(t, st, strings.Replace(log, "789", "790", 1)), "which had the same id")

	st = storetest.New(t)
	importPath(t, st, "testdata/chat-log-as-spans.json")
	require.NoError(t, st.Erase(t.Context(), id, "asked", nil))
	assert.Zero(t, importPath(t, st, write(t, t.TempDir(), "log", log)).Spans.Stored, "after its erasure")
}

func TestRealTraceOfMLflow(t *testing.T) {
	st := storetest.New(t)
	result := importPath(t, st, sharedtest.Path(t, "transcripts/real-mlflow/input"))
	require.Empty(t, result.Errors)
	assert.Equal(t, "f082801e1021022e0756e7d089f1558c", result.Spans.FirstTrace)
	r := runsIn(t, st)[0]
	assert.Equal(t, []int64{7, 5, 3310, 315, 0}, []int64{r.ModelCalls, r.ToolCalls, r.InputTokens, r.OutputTokens, r.Unpriced})
	assert.Contains(t, r.Task, "How many years older is Python")
}
