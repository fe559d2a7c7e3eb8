package viewer_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html"
	"image"
	"image/png"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/viewer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/witnesstest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/witness"
	"agent-evidence.example/mcp.git/verify"
)

func TestARunIsToldAsAConversation(t *testing.T) {
	const (
		asked  = `{"role":"system","content":"Be brief."},{"role":"user","content":"Refund the mug."}`
		called = `{"role":"assistant","content":"I will look.","tool_calls":[{"id":"c1","type":"function","function":{"name":"refund","arguments":"{\"amount\":12.0}"}}]}`
		result = `{"role":"tool","tool_call_id":"c1","content":"re_81 made"}`
	)
	chat := func(id string, second time.Duration, input, output string) event.Draft {
		d := span(id, second, "gen_ai.operation.name", "chat", "gen_ai.request.model", "gpt-4o", "gen_ai.input.messages", "["+input+"]", "gen_ai.output.messages", "["+output+"]")
		d.ParentID = spanID("RunnableSequence")
		return d
	}
	plumbing := span("RunnableSequence", 0, "framework.secret_sauce", "only in the events")
	plumbing.Duration = 9 * time.Second
	st := storeOf(t, plumbing, chat("a", 1, asked, called), chat("b", 5, asked+","+called+","+result, `{"role":"assistant","content":"Refunded."}`))

	shown := ok(t, st, "/trace?id=t")
	assert.Regexp(t, `Refund the mug\. .* Answer Refunded\. Cost unpriced Tokens not recorded .* Channels otlp .* Sender this machine.* Witness none`, shown.text())
	assert.Regexp(t, `^User .* gpt-4o asks for refund .* I will look\. Instructions .* refund amount 12\.0 .*inferred .* Result re_81 made gpt-4o `, shown.steps())
	for _, once := range []string{"Be brief.", "Refund the mug.", "I will look.", "re_81 made", "Refunded."} {
		assert.Equal(t, 1, strings.Count(shown.steps(), once), once)
	}
	assert.NotContains(t, shown.steps(), "RunnableSequence")
	assert.Contains(t, shown.follow("Timeline").steps(), "RunnableSequence")
	assert.Contains(t, shown.follow("Events").steps(), "attributes.framework.secret_sauce only in the events")
	assert.Contains(t, shown.follow("Raw").steps(), storetest.Records(t, st, traceID("t"))[1].Hash)
}

func TestAStepSaysWhatReallyHappened(t *testing.T) {
	request, result := call("Bash", `{"command":"ls"}`, "", ""), call("Bash", `{"command":"rm -r build"}`, "gone", event.OK)
	request.CallID, request.Phase, result.CallID, result.Phase = "c", event.Request, "c", event.Result
	failed := span("fetch", 0, "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", "fetch", "gen_ai.tool.call.result", "half a page", "error.type", "ConnectionReset")
	failed.Status = event.Error
	decided := draft("t", event.Decision, event.Content{Action: "approve", Alternatives: []string{"approve", "decline"}, Text: "Income suffices.", Confidence: "0.875"})

	for name, c := range map[string]struct {
		drafts []event.Draft
		want   string
	}{
		"other arguments":  {[]event.Draft{request, result}, "^Bash rm -r build arguments changed .* Ran with command rm -r build Asked for command ls Result gone$"},
		"no result":        {[]event.Draft{request}, "^Bash ls no result seen "},
		"unknown outcome":  {[]event.Draft{call("Bash", "ls", "a b", "")}, "^Bash ls outcome unknown "},
		"error and output": {[]event.Draft{failed}, "^fetch error .* Error .*ConnectionReset.* Result half a page$"},
		"refusal":          {[]event.Draft{call("Bash", "rm", "not allowed", event.Denied)}, "^Bash rm denied .* Refusal not allowed$"},
		"decision":         {[]event.Draft{decided}, "^Decision .* Chosen approve Not chosen decline Reasoning Income suffices. Confidence 87.5%$"},
		"escapes":          {[]event.Draft{call("say", `{"to":"caf\u00e9\nbar","in":"{\"q\":\"\\u8fd4\"}"}`, `"a\tb"`, event.OK)}, "Arguments to café bar in.q 返 Result a b$"},
		"cut-off JSON":     {[]event.Draft{call("say", `{"to":"caf\u00e9","and`, "", event.OK)}, `Arguments {"to":"café","and$`},
		"exact values":     {[]event.Draft{call("pay", `{"id":12345678901234567890,"p":100.10,"p":1e400,"s":"","a":[{},null]}`, "", event.OK)}, `id 12345678901234567890 p 100.10 p 1e400 s "" a\[0\] {} a\[1\] null$`},
	} {
		shown := ok(t, storeOf(t, c.drafts...), "/trace?id=t")
		assert.Regexp(t, c.want, shown.steps(), name)
		assert.Contains(t, shown.text(), "Cost not recorded Tokens not recorded", name)
		assert.Equal(t, c.drafts[len(c.drafts)-1].Status == event.OK, shown.count(`aria-label="success"`) == 1, name)
	}
}

func TestAnEditIsADiff(t *testing.T) {
	changed := regexp.MustCompile(`class="row diff (?:added|removed)"><bdi>([^<]*)`)
	for _, input := range []string{
		`{"file_path":"calc.py","old_string":"def add:\n  a - b\nend","new_string":"def add:\n  a + b\nend"}`,
		`{"path":"calc.py","edits":[{"newText":"  a + b\n","oldText":"  a - b\n"}]}`,
		`{"command":"*** Begin Patch\n*** Update File: calc.py\n@@\n-  a - b\n+  a + b\n*** End Patch\n"}`,
		"diff --git a/calc.py b/calc.py\n--- a/calc.py\n+++ b/calc.py\n@@ -1 +1 @@\n-  a - b\n+  a + b\n",
	} {
		shown := ok(t, storeOf(t, call("edit", input, "done", event.OK)), "/trace?id=t")
		var lines []string
		for _, line := range changed.FindAllStringSubmatch(shown.Body.String(), -1) {
			lines = append(lines, html.UnescapeString(line[1]))
		}
		assert.Equal(t, []string{"-  a - b", "+  a + b"}, lines, input)
		assert.Regexp(t, `^edit [^:]*:? ?calc.py `, shown.steps(), input)
	}
	var before []string
	for i := range 12 {
		before = append(before, fmt.Sprint("line ", i))
	}
	long := fmt.Sprintf(`{"a":1,"b":2,"c":3,"d":4,"old_str":%q,"new_str":%q}`, strings.Join(before, "\n"), strings.Join(before[:6], "\n"))
	assert.Zero(t, ok(t, storeOf(t, call("edit", long, "", event.OK)), "/trace?id=t").count("Show all"), "a short change is not folded")
	same := ok(t, storeOf(t, call("edit", `{"old_string":"a","new_string":"a"}`, "", event.OK)), "/trace?id=t")
	assert.Contains(t, same.steps(), "old_string a new_string a")
}

func TestOnlyHarmlessImagesAreShown(t *testing.T) {
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
	encoded := base64.StdEncoding.EncodeToString(picture.Bytes())
	drawing := base64.StdEncoding.EncodeToString([]byte(`<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>`))
	for output, images := range map[string]int{
		"data:image/png;base64," + encoded:                                               1,
		`{"content":[{"type":"image","mimeType":"text/html","data":"` + encoded + `"}]}`: 1,
		"data:image/svg+xml;base64," + drawing:                                           0,
		"data:image/png;base64," + drawing:                                               0,
		"data:image/png;base64," + encoded + `"onerror="alert`:                           0,
		`{"type":"image_url","url":"https://example.com/a.png"}`:                         0,
	} {
		shown := ok(t, storeOf(t, call("look", "", output, event.OK)), "/trace?id=t")
		assert.Equal(t, images, shown.count("<img"), output)
		assert.Equal(t, images, shown.count(`<img src="data:image/png;base64,`), output)
	}

	asked := `[{"role":"user","content":[{"type":"text","text":"What is this?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,` + encoded + `"}}]}]`
	twice := storeOf(t, span("a", 0, "gen_ai.operation.name", "chat", "gen_ai.input.messages", asked), span("b", 5, "gen_ai.operation.name", "chat", "gen_ai.input.messages", asked))
	assert.Equal(t, 1, ok(t, twice, "/trace?id=t").count("<img"))
}

func TestBarsShareOneAxis(t *testing.T) {
	open, inside, last, review := span("open-ended", 0), span("inside", 1), span("last", 9), draft(traceID("t"), event.Review, event.Content{})
	open.Duration, inside.Duration, inside.ParentID, review.Time = 0, 3*time.Second, open.SpanID, noon.Add(time.Hour)
	var bars []string
	drawn := ok(t, storeOf(t, open, inside, last, review), "/trace?id=t&view=timeline").Body.String()
	for _, bar := range regexp.MustCompile(`<rect x="(\d+)\.00%" width="(\d+)\.00%"`).FindAllStringSubmatch(drawn, -1) {
		bars = append(bars, bar[1]+"+"+bar[2])
	}
	assert.Equal(t, []string{"0+40", "10+30", "90+10"}, bars)
}

func TestLongContentIsCutAndSaysSo(t *testing.T) {
	for _, long := range []string{
		strings.Repeat("x", 5000) + "the middle" + strings.Repeat("x", 500),
		strings.Repeat("line\n", 5000) + "the middle\nthe end",
		`{"rows":[` + strings.Repeat("1,", 5000) + `"the middle"]}`,
	} {
		drafts := calls("t", "Task", 300)
		drafts[250].Content.Output = long
		second := ok(t, storeOf(t, drafts...), "/trace?id=t").follow("2<")
		assert.NotContains(t, second.text(), "the middle")
		assert.Equal(t, 1, second.count("Show all"))
		whole := second.follow("Show all")
		assert.Contains(t, whole.text(), "the middle")
		assert.Equal(t, 1, whole.count(`<details class="fold" open>`))
	}
}

func TestAFailureIsAClickAwayInARunOfAnyLength(t *testing.T) {
	for _, n := range []int{250, 2050} {
		drafts := calls("t", "Task", n)
		drafts[n-20].Status, drafts[n-20].Content.Output = event.Error, "disk full"
		drafts[n-10].Status = event.Denied
		first := ok(t, storeOf(t, drafts...), "/trace?id=t")
		assert.Equal(t, 2, first.count(`<nav class="pager"`), "above the steps and below")
		assert.NotContains(t, first.steps(), "disk full")

		problems := first.follow("Problems")
		assert.Equal(t, 2, problems.count(`<li id="step-`))
		assert.Contains(t, problems.text(), "events are as signed")
		for _, at := range []page{problems.follow("In context"), problems.follow("error")} {
			assert.Regexp(t, fmt.Sprintf(`result-%d\. lookup n %d error .* disk full`, n-22, n-21), at.steps())
			assert.Equal(t, 1, at.count(fmt.Sprintf(`<li id="step-%d" class="step tool_call indent0 failed focus"`, n-19)))
		}
		if n > 2000 {
			assert.Contains(t, first.text(), "See all in this run: 1 failed 1 refused")
			assert.Contains(t, first.text(), "The events on this page are as signed. Check all 2,051")
		} else {
			assert.Contains(t, first.follow("denied").steps(), "Refusal")
		}
	}
}

func TestTamperingOffThePageStillShows(t *testing.T) {
	st := catalog.New(t.TempDir())
	storetest.Append(t, st, calls("t", "Task", 450)...)
	assert.Contains(t, ok(t, st, "/trace?id=t").text(), "Verified. All 451 events")
	storetest.Replace(t, st, "payloads", "result-420.", "result-999.")

	first := ok(t, st, "/trace?id=t")
	assert.Contains(t, first.text(), "Tampered.")
	assert.NotContains(t, first.text(), "Verified")
	assert.Contains(t, first.follow("Event 422").text(), "lookup n 420 tampered")
	for _, offer := range []string{"/bundle", "/report", "/review", "/?a="} {
		assert.Zero(t, first.count(offer), offer)
	}

	for _, target := range []string{"/bundle?id=t", "/report?id=t", "/compare?a=t&b=t"} {
		refused := get(t, st, target, http.StatusConflict)
		assert.Contains(t, refused.text(), "event 422")
		assert.Empty(t, refused.Header().Get("Content-Disposition"))
	}
	var report bytes.Buffer
	assert.ErrorAs(t, viewer.WriteReport(t.Context(), &report, st, "t", "test"), new(*ledger.TamperError))
	assert.Zero(t, report.Len())
}

func TestTheOpeningSaysWhoVouchesForTheRun(t *testing.T) {
	drafts := calls("t", "Task", 1)
	drafts[0].Sender, drafts[1].Sender, drafts[1].Channel = "build-bot", "build-bot", event.Hook
	st, notary := storeOf(t, drafts...), witnesstest.Witness(t, "notary.example")
	party, err := witness.NewParty(verify.Cosignature, notary.URL, []verify.Attester{notary.Attester})
	require.NoError(t, err)
	_, err = witness.Ask(t.Context(), st, []witness.Party{party})
	require.NoError(t, err)
	storetest.Append(t, st, calls("later", "Task", 1)...)

	for _, shown := range []page{ok(t, st, "/trace?id=t"), report(t, st, "t")} {
		assert.Regexp(t, "Channels hook seen by the agent's harness mcp reported by the model itself "+
			`Sender build-bot , by token Witness existed by \S+, says notary.example`, shown.text())
		assert.NotContains(t, shown.text(), "behind")
		assert.Contains(t, shown.steps(), "by hook")
	}
	assert.Regexp(t, "Witness none, so this rests on the store's key alone witness .* is 2 events behind", ok(t, st, "/trace?id=later").text())
}

func TestAnErasedTrace(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st, calls("t", "A private task", 2)...)
	require.NoError(t, st.Erase(t.Context(), "t", "The customer asked.", nil))
	shown := ok(t, st, "/").follow("Content erased")
	assert.Contains(t, shown.text(), "Verified. All 4 events are as signed. Content was erased")
	assert.Contains(t, shown.text(), "The customer asked.")
	assert.Contains(t, shown.follow("Report").text(), "1 event, from the latest erasure on")
	assert.Contains(t, get(t, st, "/compare?a=t&b=t", http.StatusUnprocessableEntity).text(), "was erased")
}
