package viewer_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// everywhere returns the words of the run t on its page, in its report and in a terminal.
func everywhere(t *testing.T, st *catalog.Store) map[string]string {
	t.Helper()
	r, err := query.Read(t.Context(), st, "t")
	require.NoError(t, err)
	var shown strings.Builder
	require.NoError(t, term.WriteRun(&shown, r, r.Entries(r.Conversation()), term.View{Zone: time.UTC}))
	return map[string]string{"page": ok(t, st, "/trace?id=t").text(), "report": report(t, st, "t").printed(), "terminal": shown.String()}
}

var folded = regexp.MustCompile(`(?s)<details.*?</details>`)

// printed returns the words that show with nothing unfolded.
func (p page) printed() string { return wordsOf(folded.ReplaceAllString(p.Body.String(), "")) }

func chatSpan(second time.Duration, input, output string, more ...string) event.Draft {
	return span("a", second, append(more, "gen_ai.operation.name", "chat", "gen_ai.request.model", "gpt-4o",
		"gen_ai.input.messages", "["+input+"]", "gen_ai.output.messages", "["+output+"]")...)
}

func exchange(status int, response string) event.Draft {
	d := draft("t", event.Note, event.Content{
		Name: "POST https://bank.test/pay", Input: `{"cents":1200}`, Output: response,
		Metadata: fmt.Sprintf(`{"method":"POST","url":"https://bank.test/pay?to=ada","status":%d}`, status),
	})
	d.Channel, d.Status = event.Gateway, event.OK
	if status >= http.StatusBadRequest {
		d.Status = event.Error
	}
	return d
}

func TestTheTerminalThePageAndTheReportAgree(t *testing.T) {
	traceback := "Traceback (most recent call last):\n" + strings.Repeat("  File \"pay.py\", line 9, in pay\n    send()\n", 4000) + "KeyError: iban\n"
	root := span("root", 0, "error.type", "BudgetExceeded")
	inner := span("inner", 1, "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", "fetch", "error.type", "Timeout")
	root.Status, root.Outcome, root.Duration, inner.Status, inner.ParentID = event.Error, event.Failure, time.Minute, event.Error, root.SpanID
	lead := span("lead", 0, "gen_ai.operation.name", "invoke_agent", "gen_ai.agent.name", "lead")
	helper := span("helper", 1, "gen_ai.operation.name", "invoke_agent", "gen_ai.agent.name", "scout")
	helped := span("look", 2, "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", "look")
	helper.ParentID, helped.ParentID = lead.SpanID, helper.SpanID
	first, second := call("pay", "", "", event.OK), call("undo", "", "", event.OK)
	first.Sender, second.Sender = "shop", "stranger"

	for name, c := range map[string]struct {
		drafts      []event.Draft
		want, never string
	}{
		"no JSON":      {[]event.Draft{call("cp", "", `[INFO] copied "C:\temp\new"`, event.OK)}, regexp.QuoteMeta(`[INFO] copied "C:\temp\new"`), "\t"},
		"quoted words": {[]event.Draft{draft("t", event.Prompt, event.Content{Text: `"C:\temp\new"`})}, regexp.QuoteMeta(`"C:\temp\new"`), "\t"},
		"colour":       {[]event.Draft{call("test", "", `{"out":"\u001b[31m1 failed\u001b[0m, 2 passed"}`, event.OK)}, "1 failed, 2 passed", "x1b"},
		"traceback":    {[]event.Draft{call("run", "", traceback, event.Error)}, "Traceback .*KeyError: iban", "\x00"},
		"own error":    {[]event.Draft{root, inner}, "(?s)BudgetExceeded.*Timeout", "\x00"},
		"sub-agent":    {[]event.Draft{lead, helper, helped}, `look sub-agent by scout|sub-agent\] look \(by scout`, "by lead"},
		"two senders":  {[]event.Draft{first, second}, "(?s)pay.*sent by shop.*undo.*sent by stranger", "\x00"},
		"one sender":   {[]event.Draft{first}, "pay", "sent by"},
		"HTTP":         {[]event.Draft{exchange(402, "no funds")}, `POST https://bank.test/pay\?to=ada.*cents.*1200.*402 Payment Required.*no funds`, "\x00"},
		"score": {
			[]event.Draft{span("s", 0, "gen_ai.evaluation.name", "thumbs", "gen_ai.evaluation.score.label", "down", "gen_ai.evaluation.score.value", "0")},
			`(?s)Scores +thumbs down 0.*core thumbs down 0`, "\x00",
		},
	} {
		for where, shown := range everywhere(t, storeOf(t, c.drafts...)) {
			assert.Regexp(t, c.want, shown, "%s, in the %s", name, where)
			assert.NotContains(t, shown, c.never, "%s, in the %s", name, where)
		}
	}
}

func TestAPrintedReportKeepsEveryArgument(t *testing.T) {
	memo, rows := strings.Repeat("A long memo. ", 9000), strings.Repeat(`{"n":1},`, 500)
	input := fmt.Sprintf(`{"a":1,"b":2,"c":3,"d":4,"e":5,"rows":[%s{}],"transfer":{"memo":%q,"to":"DE89","amount":9000}}`, rows, memo)
	st := storeOf(t, call("transfer", input, "", event.OK))
	for _, shown := range []page{report(t, st, "t"), ok(t, st, "/trace?id=t")} {
		assert.Regexp(t, `rows 476 more items transfer.memo A long .* more bytes .* transfer.to DE89 transfer.amount 9000`, shown.printed())
	}
}

func TestARulingBelongsToOneStep(t *testing.T) {
	const asks = `{"role":"assistant","tool_calls":[{"id":"c1","function":{"name":"refund","arguments":"{}"}},{"id":"c2","function":{"name":"mail","arguments":"{}"}}]}`
	st := storeOf(t, chatSpan(0, `{"role":"user","content":"Refund it."}`, asks))
	ok(t, st, "/trace?id=t&step=1-3").rule(caller.Admin, "rejected", "admin", "Too much.", http.StatusSeeOther)
	ok(t, st, "/trace?id=t&step=1").rule(caller.Admin, "approved", "admin", "Well put.", http.StatusSeeOther)
	ok(t, st, "/trace?id=t").rule(caller.Admin, "approved", "admin", "All fine.", http.StatusSeeOther)

	assert.Regexp(t, `gpt-4o asks for refund, mail approved by a person .* Ruling by admin : Well put\. `+
		`refund {} inferred outcome unknown rejected by a person .* Ruling by admin : Too much\. mail {} inferred outcome unknown \d.* `+
		`Too much\. About refund .* Well put\. About gpt-4o`, ok(t, st, "/trace?id=t").steps())
	for where, shown := range everywhere(t, st) {
		assert.Regexp(t, `(?s)a step was rejected by a person.*admin ?: Too much`, shown, where)
	}
}

func TestAPartialCheckIsNotVerifiedAndAFaultIsNotForgotten(t *testing.T) {
	st := catalog.New(t.TempDir())
	storetest.Append(t, st, calls("t", "Task", 2100)...)
	assert.Contains(t, ok(t, st, "/trace?id=t").follow("Check all").text(), "Verified. All 2,101")
	storetest.Replace(t, st, "payloads", "result-1900.", "result-9999.")

	first := ok(t, st, "/trace?id=t")
	assert.Contains(t, first.text(), "Partly checked.")
	assert.NotContains(t, first.text(), "Verified")
	assert.Contains(t, first.follow("Check all").text(), "Tampered.")
	assert.Contains(t, ok(t, st, "/trace?id=t").text(), "Tampered.")
	assert.Contains(t, ok(t, st, "/").text(), "tampered")
}

func TestAnAnswerIsMarkdownWithItsExactText(t *testing.T) {
	long := strings.Repeat("And **more**. ", 200) + "The end."
	st := storeOf(t, chatSpan(0, `{"role":"user","content":"Add **it** up."}`, `{"role":"assistant","content":"`+long+`"}`, "session.id", "talk"))
	shown := ok(t, st, "/trace?id=t")
	assert.Contains(t, shown.steps(), "Add **it** up.", "what a person typed stays as it is")
	assert.Contains(t, shown.Body.String(), "<p>And <strong>more</strong>.")
	assert.Contains(t, shown.steps(), "Exact text "+long)

	session := ok(t, st, "/session?id=talk")
	assert.Contains(t, session.text(), "This is cut short.")
	assert.Contains(t, session.follow("Show all").text(), "The end.")
}

func TestARunIsSavedAsACase(t *testing.T) {
	st := storeOf(t, chatSpan(0, `{"role":"user","content":"Refund Ann Lee at ann@shop.test"}`, `{"role":"assistant","content":"Done."}`))
	preview := ok(t, st, "/trace?id=t").follow("Save as a case").text()
	assert.Contains(t, preview, "Refund Ann Lee at")
	assert.Contains(t, preview, "people's names are replaced only if you give them above")

	post := func(replace string, status int) page {
		form := url.Values{"id": {"t"}, "replace": {replace}, "download": {"yes"}}
		r := httptest.NewRequest(http.MethodPost, "/case", strings.NewReader(form.Encode()))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		return send(t, st, r, status)
	}
	file := post(" Ann Lee\r\n\r\n", http.StatusOK)
	assert.Regexp(t, `^attachment; filename=.*\.yaml$`, file.Header().Get("Content-Disposition"))
	assert.Contains(t, file.Body.String(), "Done.")
	assert.NotRegexp(t, "Ann Lee|ann@", file.Body.String())
	assert.Contains(t, post("Bo", http.StatusBadRequest).text(), `"Bo": the run does not hold that`)

	empty := storeOf(t, calls("t", "Task", 0)...)
	assert.NotContains(t, ok(t, empty, "/trace?id=t").text(), "Save as a case")
	assert.Contains(t, get(t, empty, "/case?id=t", http.StatusUnprocessableEntity).text(), "has no calls")
}
