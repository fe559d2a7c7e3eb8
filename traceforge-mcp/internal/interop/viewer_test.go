//go:build interop

package interop

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/token"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func recordRefund(t *testing.T, st *catalog.Store, id, task, amount string) {
	in := func(kind event.Kind) event.Event {
		return event.Event{TraceID: id, Kind: kind, Channel: event.MCP, Agent: "refunds"}
	}
	refund, end := in(event.ToolCall), in(event.End)
	refund.Tool, refund.Status, refund.Duration, end.Outcome = "issue_refund", event.OK, time.Second, event.Success
	storetest.Append(t, st,
		event.Draft{Event: in(event.Start), Content: event.Content{Text: task}},
		event.Draft{Event: in(event.Decision), Content: event.Content{Action: "refund", Alternatives: []string{"escalate"}, Confidence: "0.8"}},
		event.Draft{Event: refund, Content: event.Content{Input: `{"amount":` + amount + `}`, Output: "refund re_81 made"}},
		event.Draft{Event: end})
}

func TestChromiumSearchesOpensAndCompares(t *testing.T) {
	st := storetest.New(t)
	recordRefund(t, st, "../a run?#1", "Refund LN-4471, 返金", "12.0")
	recordRefund(t, st, "second", "Refund LN-9000", "249.0")
	c := signedInChromium(t, st)
	assert.Equal(t, 2, c.count(".task"))

	c.load(chromedp.SendKeys(chromedp.CSS("[name=q]"), "ln-4471 返金"+kb.Enter))
	require.Equal(t, 1, c.count(".task"))
	c.follow(".task a")
	assert.Equal(t, "Refund LN-4471, 返金", c.text("h1"))
	assert.Contains(t, c.text("#verdict"), "Verified. All 4 events")
	assert.Regexp(t, `(?s)escalate.*80%`, c.text(".decision"))
	assert.Contains(t, c.text(".step.tool_call"), "re_81")
	c.follow(`.switch a[href*="timeline"]`)
	assert.NotContains(t, c.text(".step.tool_call"), "re_81")
	c.do(chromedp.Focus(chromedp.CSS(".tool_call summary")), chromedp.KeyEvent(kb.Enter))
	assert.Contains(t, c.text(".step.tool_call"), "re_81")

	c.follow(`.actions a[href^="/?a="]`)
	c.follow(`a[href^="/compare"]`)
	assert.Equal(t, "issue_refund  amount: 12.0 -> 249.0", c.text("#root h2"))
	c.load(chromedp.SendKeys(chromedp.CSS("[name=ignore]"), "amount"+kb.Enter))
	assert.Contains(t, c.text("h1"), "No behavioural change")
}

// markup would act in a page that did not keep it as text.
const markup = `"'></title></pre><script>document.title="ran"</script><img src=x onerror="document.title='ran'">` +
	`<a href="javascript:alert(1)">link</a>` + "\u202egnp.exe"

func recordMarkup(t *testing.T, st *catalog.Store, id string) {
	for _, kind := range []event.Kind{
		event.Start, event.Span, event.Prompt, event.ToolCall, event.ModelCall, event.Decision, event.Note, event.Review, event.End,
	} {
		d := event.Draft{
			Event:   event.Event{TraceID: id, Kind: kind, Channel: event.Hook, Agent: markup, Tool: markup, Model: id},
			Content: event.Content{Alternatives: []string{""}},
		}
		for _, field := range d.Content.Fields() {
			*field = id[:1] + markup
		}
		storetest.Append(t, st, d)
	}
}

func TestChromiumKeepsRecordedTextAsText(t *testing.T) {
	st, id := storetest.New(t), "javascript:alert(1)//"+markup
	recordMarkup(t, st, id)
	recordMarkup(t, st, markup)
	c := signedInChromium(t, st)
	check := func(page string) {
		t.Helper()
		inPage[bool](c, `document.querySelectorAll("details").forEach(d => d.open = true), true`)
		shown := inPage[string](c, "document.title + document.body.textContent")
		assert.Contains(t, shown, `<script>document.title="ran"</script>`, page)
		assert.Contains(t, shown, `\u202egnp.exe`, page)
		assert.NotContains(t, shown, "\u202e", page)
		assert.Zero(t, c.count(`script, img, [onerror], a:not([href^="/"], [href^="#"])`), page)
		assert.Zero(t, inPage[int](c, `performance.getEntriesByType("resource").length`), page)
		c.fitsEveryScreen(page)
	}
	check("list")
	c.follow(".task a")
	check("conversation")
	for _, view := range []string{"timeline", "events"} {
		c.follow(`.switch a[href*="` + view + `"]`)
		check(view)
	}
	c.follow(`.actions a[href^="/?a="]`)
	check("choice")
	c.follow(`a[href^="/compare"]`)
	check("comparison")

	c.follow(`.top a[href="/calls"]`)
	check("calls")
	c.follow(`.top a[href="/cost"]`)
	check("cost")
	c.openReport(st.Dir(), id)
	check("report")
}

func toolCallOf(id, tool, input, output string) event.Draft {
	return event.Draft{
		Event:   event.Event{TraceID: id, Kind: event.ToolCall, Channel: event.Hook, Tool: tool, Status: event.OK},
		Content: event.Content{Input: input, Output: output},
	}
}

func TestChromiumShowsLongNamesImagesAndOtherScripts(t *testing.T) {
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 40, 30))))
	name := strings.Repeat("mcp__a_very_long_name", 9) + "_end"
	review := event.Draft{Event: event.Event{TraceID: "t", Kind: event.Review, Channel: event.CLI, Status: event.Approved}, Content: event.Content{Person: name}}
	st := storetest.New(t)
	storetest.Append(t, st,
		toolCallOf("t", "שלח", `{"שם":"דוד","amount":12}`, "data:image/png;base64,"+base64.StdEncoding.EncodeToString(picture.Bytes())),
		toolCallOf("t", name, `{"a":1}`, ""), review)
	c := signedInChromium(t, st)
	c.follow(".task a")

	assert.Equal(t, 40, inPage[int](c, `document.querySelector(".step img").naturalWidth`))
	const leftEdges = `[...document.querySelectorAll(%q)].map(e => e.getBoundingClientRect().left)`
	for _, inOrder := range []string{"#step-1 .head > :not(.measures), #step-1 .gist", "#step-1 .arguments .row:first-child bdi"} {
		assert.IsIncreasing(t, inPage[[]float64](c, fmt.Sprintf(leftEdges, inOrder)), inOrder)
	}
	for _, width := range []int64{360, 1280} {
		c.do(chromedp.EmulateViewport(width, 900))
		for _, step := range []string{"#step-2", "#step-3"} {
			assert.Contains(t, c.text(step+" .name"), name)
			assert.True(t, inPage[bool](c, fmt.Sprintf(`(e => e.scrollWidth <= e.clientWidth && e.getBoundingClientRect().right <= innerWidth)(document.querySelector(%q))`,
				step+" .name")), "%s is cut at a width of %d", step, width)
		}
	}
}

func TestChromiumFindsAFailureInALongRun(t *testing.T) {
	st, drafts := storetest.New(t), make([]event.Draft, 10_000)
	for i := range drafts {
		drafts[i] = toolCallOf("long", fmt.Sprint("call_", i+1), `{"n":1}`, "done")
	}
	drafts[7349].Status = event.Error
	storetest.Append(t, st, drafts...)
	c := signedInChromium(t, st)
	c.follow(".task a")
	assert.Less(t, c.count("*"), 20_000)
	assert.True(t, c.inSight(".pager a"), "the pager is at the top too")
	c.follow(".pager a:last-child")
	assert.Contains(t, c.text(".step:last-child"), "call_10000")

	c.follow(`.told a[href*="problems"]`)
	assert.Contains(t, c.text("#verdict"), "All 10,000 events")
	c.follow(".troubles a")
	assert.Contains(t, c.text(".focus"), "call_7350")
	assert.True(t, c.inSight(".focus .name"))
}

func TestChromiumPrintsEightStepsOnThreePages(t *testing.T) {
	st := storetest.New(t)
	prose, listing := strings.Repeat("The order was delivered nine days late. ", 2000), strings.Repeat("a line of a file\n", 5000)
	start := event.Draft{Event: event.Event{TraceID: "t", Kind: event.Start, Channel: event.Hook}, Content: event.Content{Text: prose}}
	end := start
	end.Kind, end.Outcome, end.Final = event.End, event.Success, true
	storetest.Append(t, st, start)
	for range 8 {
		storetest.Append(t, st, toolCallOf("t", "read", fmt.Sprintf(`{"why":%q}`, prose), listing))
	}
	storetest.Append(t, st, end)
	c := startChromium(t)
	c.openReport(st.Dir(), "t")
	assert.Contains(t, []int{2, 3}, c.printedPages())
}

func TestChromiumShowsRealRuns(t *testing.T) {
	home := t.TempDir()
	output(t, traceforge, "--home", home, "import", sharedtest.Path(t, "agent-runs/smol_deep_research_agent.json"))
	for _, agent := range []string{"claude-code", "codex", "gemini-cli"} {
		output(t, traceforge, "--home", home, "import", filepath.Join(sharedtest.Path(t, "coding-agents"), agent, "transcript"))
	}
	c := signedInChromium(t, catalog.New(home))
	list := inPage[string](c, "location.origin")
	for _, agent := range []string{"claude-code", "codex", "gemini-cli"} {
		c.load(chromedp.Navigate(list + "/?agent=" + agent))
		c.follow(".task a")
		assert.Equal(t, "Fix the failing test in calc.py", c.text("h1"), agent)
		assert.Regexp(t, `(?s)^error.*test_calc.py.*denied.*rm -r`, c.text(".troubles"), agent)
		assert.Regexp(t, `^-.*a - b$`, c.text(".diff.removed"), agent)
		assert.Regexp(t, `^\+.*a \+ b$`, c.text(".diff.added"), agent)
		c.fitsEveryScreen(agent)
	}
	c.openReport(home, "ba8ab01b") // of eight spans, with long conversations
	assert.Contains(t, []int{2, 3}, c.printedPages())
}

func TestChromiumFoldsTextAndRendersMarkdown(t *testing.T) {
	const answer = "**Total** [pay](https://bank.test) ![](https://bank.test/a.png)\n\n| item | price |\n|---|--:|\n| a mug | 1200 |\n| tea | 3 |"
	listing := strings.Repeat("a line\n", 20) + "the middle\n" + strings.Repeat("a line\n", 20) + "\x1b[31mthe end\x1b[0m"
	end := event.Draft{Event: event.Event{TraceID: "t", Kind: event.End, Channel: event.Hook, Outcome: event.Success, Final: true}}
	end.Content.Text = answer
	st := storetest.New(t)
	storetest.Append(t, st, toolCallOf("t", "Bash", fmt.Sprintf(`{"command":%q}`, strings.Repeat("ls -l; ", 11)), listing),
		toolCallOf("t", "Read", "", strings.Repeat("another line\n", 900)+listing), end)
	c := signedInChromium(t, st)
	c.follow(".task a")
	press := func(selector string) { c.do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(kb.Enter)) }

	assert.Equal(t, "Total", c.text(".told .markdown strong"))
	assert.Zero(t, c.count(".markdown :is(a, img)"))
	assert.Len(t, slices.Compact(inPage[[]float64](c, `[...document.querySelectorAll(".markdown td:last-child")].map(e => e.getBoundingClientRect().right)`)), 1)
	press(".exact summary")
	assert.Equal(t, answer, c.text(".exact pre"))

	for _, unfolded := range []bool{false, true, false} {
		assert.Equal(t, unfolded, strings.Contains(c.text("#step-1"), "the middle"))
		assert.Equal(t, 1, strings.Count(c.text("#step-1"), "\nthe end"))
		press("#step-1 .fold summary")
	}
	c.do(chromedp.EmulateViewport(360, 900))
	assert.Equal(t, 1, inPage[int](c, `Math.round(document.querySelector("#step-1 .name").getBoundingClientRect().height / 21)`), "lines of a short name")

	c.do(chromedp.EmulateViewport(1280, 400))
	c.follow("#step-2 .cut a")
	assert.Contains(t, c.text("#step-2"), "the middle")
	inPage[bool](c, `scrollBy(0, document.querySelector("#step-1 .links a").getBoundingClientRect().top - 10), true`)
	require.False(t, c.inSight("#step-1 .links a"), "it lies under the bar of views")
	c.do(chromedp.Focus(chromedp.CSS("#step-1 .links a")))
	assert.True(t, c.inSight("#step-1 .links a"))
}

func TestChromiumKeepsAReviewWhenItsSignInHasEnded(t *testing.T) {
	st := storetest.New(t)
	recordRefund(t, st, "refund-1", "Refund LN-4471", "12.0")
	tokens := token.In(st.Dir())
	secret, err := tokens.Add("dana", caller.Reviewer)
	require.NoError(t, err)
	base, _ := startServe(t, st.Dir())
	c := startChromium(t)
	form := base + "/signin?next=" + url.QueryEscape("/trace?id=refund-1&step=3")
	c.loadWith(http.StatusUnauthorized, chromedp.Navigate(form))
	c.load(chromedp.SendKeys(chromedp.CSS("#token"), secret+kb.Enter))
	c.load(chromedp.Navigate(form)) // which asks for nothing now
	c.do(chromedp.SendKeys(chromedp.CSS(".focus [name=reason]"), "Ask first."))

	require.NoError(t, tokens.Revoke("dana"))
	secret, err = tokens.Add("dana", caller.Reviewer)
	require.NoError(t, err)
	c.loadWith(http.StatusUnauthorized, chromedp.Focus(chromedp.CSS(".focus [value=rejected]")), chromedp.KeyEvent(kb.Enter))
	assert.Contains(t, c.text("main"), "rejected: Ask first.")
	c.load(chromedp.SendKeys(chromedp.CSS("#token"), secret+kb.Enter))
	assert.Regexp(t, `(?s)rejected by a person.*Ruling by dana: Ask first\.`, c.text("#step-3"))
	assert.Contains(t, c.text(".byline"), "a step was rejected by a person")
}

func TestChromiumGoesBackToTheRightFilters(t *testing.T) {
	st := storetest.New(t)
	recordRefund(t, st, "first", "Refund LN-4471", "12.0")
	recordRefund(t, st, "second", "Refund LN-9000", "249.0")
	c := signedInChromium(t, st)
	for _, page := range []string{"/", "/cost"} {
		c.load(chromedp.Navigate(inPage[string](c, "location.origin") + page + "?q=refund"))
		c.load(chromedp.SendKeys(chromedp.CSS("[name=status]"), "failure"), chromedp.SendKeys(chromedp.CSS("[name=q]"), " 9000"+kb.Enter))
		require.Contains(t, c.text(".applied"), "failure")
		inPage[bool](c, "history.back(), true")
		require.Eventually(t, func() bool {
			search, _ := chromedp.Run(c.ctx, chromedp.Evaluate[string](`document.readyState == "complete" ? location.search : ""`))
			return search == "?q=refund"
		}, time.Minute, 50*time.Millisecond)
		assert.Equal(t, []string{"refund", ""}, inPage[[]string](c, `["q", "status"].map(name => document.querySelector(".filters").elements[name].value)`), page)
	}
}

func TestChromiumSignsInReviewsAndSignsOutBehindAProxy(t *testing.T) {
	st := storetest.New(t)
	recordRefund(t, st, "refund-1", "Refund LN-4471", "12.0")
	secret, err := token.In(st.Dir()).Add("duty-manager", caller.Reviewer)
	require.NoError(t, err)
	behindProxy := func(flags ...string) string {
		base, _ := startServe(t, st.Dir(), flags...)
		target, err := url.Parse(base)
		require.NoError(t, err)
		proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(target))
		t.Cleanup(proxy.Close)
		return strings.Replace(proxy.URL, "127.0.0.1", otherName, 1)
	}
	c := startChromium(t)
	c.loadWith(http.StatusForbidden, chromedp.Navigate(behindProxy()))
	assert.Contains(t, c.text("main"), "--allow-host "+otherName)

	link := behindProxy("--allow-host", otherName) + "/trace?id=refund-1&step=3#step-3"
	c.loadWith(http.StatusUnauthorized, chromedp.Navigate(link))
	c.load(chromedp.SendKeys(chromedp.CSS("#token"), secret+kb.Enter))
	require.Equal(t, link, inPage[string](c, "location.href"))

	// Enter in a field must not choose a verdict.
	c.do(chromedp.SendKeys(chromedp.CSS(".focus [name=reason]"), "Ask first."), chromedp.SendKeys(chromedp.CSS(".focus [name=reviewer]"), kb.Enter))
	c.follow(".focus [value=rejected]")
	assert.Contains(t, c.text("#step-3 .head"), "rejected by a person")
	assert.Equal(t, 1, c.count(".step.review"))
	assert.Regexp(t, `(?s)^Review by duty-manager\s.*Ask first\.`, c.text(".step.review"))

	c.loadWith(http.StatusUnauthorized, chromedp.Focus(chromedp.CSS(".who button")), chromedp.KeyEvent(kb.Enter))
	c.loadWith(http.StatusUnauthorized, chromedp.Navigate(link))
}
