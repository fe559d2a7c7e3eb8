package viewer_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestAnEmptyStoreSaysHowToRecordIntoIt(t *testing.T) {
	st := storetest.New(t)
	for _, target := range []string{"/", "/changes"} {
		shown := ok(t, st, target)
		assert.Equal(t, shown.count("<pre>"), strings.Count(shown.text(), "traceforge-mcp --home '"+st.Dir()+"' "), target)
		assert.Positive(t, shown.count("<pre>"), target)
		assert.NotContains(t, send(t, st, as(caller.Reader, httptest.NewRequest(http.MethodGet, target, nil)), http.StatusOK).text(), "traceforge-mcp")
	}
	sender := send(t, st, as(caller.Recorder, httptest.NewRequest(http.MethodGet, "https://traces.test/", nil)), http.StatusOK)
	assert.Contains(t, sender.text(), "TRACEFORGE_URL=https://traces.test ")
	assert.NotContains(t, sender.text(), "--home")
	assert.Zero(t, sender.count(`href="/changes"`))
}

func TestListFiltersAndPages(t *testing.T) {
	st := storetest.New(t)
	var drafts []event.Draft
	for i := range 120 {
		run := calls(fmt.Sprintf("run-%03d", i), fmt.Sprintf("Task T%03d", i), i%2)
		run[0].Agent, run[0].Time = fmt.Sprint("agent ", i%2), noon.AddDate(0, 0, i-120)
		drafts = append(drafts, run...)
	}
	storetest.Append(t, st, drafts...)

	for query, want := range map[string]int{
		"": 50, "q=t007": 1, "q=run-007": 1, "q=t00&tool=lookup": 5, "q=t00&agent=agent+0": 5, "status=failure": 0,
		"since=2024-03-08&until=2024-03-09": 2, "q=nowhere": 0, "calls=error": 0, "status=ACTIVE": 50,
	} {
		assert.Equal(t, want, ok(t, st, "/?"+query).count(`<td class="task">`), query)
	}
	last := ok(t, st, "/?agent=agent+1").follow("Older")
	assert.Equal(t, 10, last.count(`<td class="task">`))
	assert.NotContains(t, last.text(), "Older")
	assert.Contains(t, get(t, st, "/?since=soon", http.StatusBadRequest).text(), `"soon" is not a date`)
}

func TestOlderSkipsNothingWhenARunMoves(t *testing.T) {
	var drafts []event.Draft
	for i := range 60 {
		d := span("child", time.Duration(i*10))
		d.TraceID, d.ParentID = traceID(fmt.Sprintf("run-%02d", i)), spanID("root")
		d.Root, d.Outcome = false, ""
		drafts = append(drafts, d)
	}
	st := storeOf(t, drafts...)
	first := ok(t, st, "/")
	root := span("root", -100) // of the last run on the page, which now starts before all the others
	root.TraceID = traceID("run-10")
	storetest.Append(t, st, root)

	older := first.follow("Older").text()
	for i := range 10 {
		assert.Contains(t, older, fmt.Sprintf("run-%02d", i))
	}
	assert.Equal(t, 10, ok(t, st, "/?before=run-11").count(`<td class="task">`)-1, "a link of the released form")
}

func TestAnIDIsFoundInAnyCaseAndByItsStart(t *testing.T) {
	st := storeOf(t, append(calls("4bf92f3577b34da6", "First", 0), calls("4bf9ffff00000000", "Second", 0)...)...)
	for query, want := range map[string]int{
		"q=4BF92F3577B34DA6": 1, "q=+4bf92+": 1, "q=4BF92F": 1, "q=4bf9": 2, "q=4B": 2, "q=4BF92F&status=failure": 1, "q=4bf0": 0,
	} {
		assert.Equal(t, want, ok(t, st, "/?"+query).count(`<td class="task">`), query)
	}
	for _, path := range []string{"/trace", "/report", "/bundle"} {
		assert.Contains(t, ok(t, st, path+"?id=4BF92").Body.String(), "4bf92f3577b34da6", path)
	}
	assert.Contains(t, get(t, st, "/trace?id=4bf9", http.StatusBadRequest).text(), "starts more than one trace id")
}

func TestARecordTokenFindsItsOwnRunsByTheStartOfAnID(t *testing.T) {
	own, other := calls("4bf92f3577b34da6", "Mine", 0), calls("4bf9ffff00000000", "Theirs", 0)
	own[0].Sender, other[0].Sender = string(caller.Recorder), "other"
	st := storeOf(t, own[0], other[0])
	for target, status := range map[string]int{"/trace?id=4bf9": http.StatusOK, "/?q=4bf9": http.StatusOK, "/trace?id=4bf9f": http.StatusNotFound} {
		shown := send(t, st, as(caller.Recorder, httptest.NewRequest(http.MethodGet, target, nil)), status).text()
		assert.Equal(t, status == http.StatusOK, strings.Contains(shown, "Mine"), target)
		assert.NotContains(t, shown, "Theirs", target)
	}
}

func TestTheFormKeepsEveryFilterInForce(t *testing.T) {
	shown := ok(t, storeOf(t, calls("t", "Task", 1)...), "/?project=shop&since=2024-03-10T11:00&tool=gone")
	assert.Contains(t, shown.text(), "Tool gone Since 2024-03-10T11:00 Project shop Clear")
	for _, field := range []string{`type="text" name="project" value="shop"`, `<details class="more" open>`, `type="text" name="since"`, `value="gone" selected`} {
		assert.Equal(t, 1, shown.count(field), field)
	}
}

// spending returns runs on three days: one priced, one part priced, and one whose
// only call reported no usage.
func spending(t *testing.T) *catalog.Store {
	var drafts []event.Draft
	for i, daysAgo := range []int{0, 1, 1, 2, 30} {
		usage := []string{"gen_ai.usage.input_tokens", "10", "gen_ai.usage.cost", "1.25"}
		if i == 2 || i == 3 {
			usage = nil
		}
		d := span("chat", time.Duration(-daysAgo*24*3600), append(usage, "gen_ai.operation.name", "chat", "gen_ai.request.model", fmt.Sprint("model-", i%2),
			"user.id", fmt.Sprint("=user-", i%2), "session.id", fmt.Sprint("talk-", daysAgo), "gen_ai.agent.name", "clerk",
			"gen_ai.input.messages", fmt.Sprintf(`[{"role":"user","content":"Question %d"}]`, i),
			"gen_ai.output.messages", fmt.Sprintf(`[{"role":"assistant","content":"Answer %d"}]`, i))...)
		d.TraceID, d.Time = traceID(fmt.Sprint("run-", i)), d.Time.Add(time.Duration(i)*time.Second)
		drafts = append(drafts, d)
	}
	return storeOf(t, drafts...)
}

func TestNoDayLooksFreeAndNoneNeedsAPointer(t *testing.T) {
	shown := ok(t, spending(t), "/")
	assert.Contains(t, shown.text(), "Runs, 30 days 4 ")
	assert.Contains(t, shown.text(), "Cost, 30 days $2.50 + 2 unpriced")
	assert.Contains(t, shown.text(), "Day Runs Failures Cost 2024-03-10 1 0 $1.25 2024-03-09 2 0 $1.25 + 1 unpriced 2024-03-08 1 0 unpriced Search")
	assert.Equal(t, 2, shown.count(`<rect class="unpriced"`))
	assert.NotContains(t, shown.text(), "$0")
}

func TestChoosingADayKeepsTheLaterOnesInTheChart(t *testing.T) {
	st := spending(t)
	shown := ok(t, st, "/").follow("2024-03-08<")
	assert.Contains(t, shown.text(), "Runs, 30 days 4 ")
	assert.Equal(t, 1, shown.count(`<td class="task">`))
	assert.Equal(t, 4, shown.count(`class="outside"`), "two days, in the charts of runs and of cost")
	assert.Contains(t, ok(t, st, "/?until=2024-02-09").text(), "Runs, 30 days 1 ")
}

func TestCostIsDividedEveryWayWithItsCSV(t *testing.T) {
	st := spending(t)
	for label, want := range map[string]string{
		"Agent":   "clerk 5 5 30 $3.75 + 2 unpriced",
		"Model":   "model-0 3 20 $2.50 + 1 unpriced model-1 2 10 $1.25 + 1 unpriced",
		"Project": "none recorded 5 5 30 $3.75 + 2 unpriced",
		"Person":  "=user-0 3 3 20 $2.50 + 1 unpriced",
		"Day":     "2024-03-08 1 1 not recorded unpriced 2024-02-09",
	} {
		assert.Contains(t, ok(t, st, "/cost").follow(label).text(), want, label)
	}
	byPerson := ok(t, st, "/cost?by=user&since=2024-03-09")
	assert.Equal(t, 2, byPerson.follow("=user-0").count(`<td class="task">`))
	sheet := byPerson.follow("CSV")
	assert.Equal(t, "attachment; filename=cost-by-user.csv", sheet.Header().Get("Content-Disposition"))
	assert.Regexp(t, `^user,traces,.*\n'=user-0,2,.*,1,1.25,0,0,1000.0,1000.0\n'=user-1,1,.*,0,1.25,0,0,1000.0,1000.0\n$`, sheet.Body.String())
}

func TestEachRowOfCostOpensItsRuns(t *testing.T) {
	nobodys := span("chat", 0, "gen_ai.operation.name", "chat", "gen_ai.request.model", "large")
	padded := calls("padded", "Padded", 1)
	padded[0].Agent = " clerk"
	st := spending(t)
	storetest.Append(t, st, append(padded, nobodys)...)
	for _, c := range []struct {
		by, row, want string
	}{
		{"model", "model-1", "2 runs found"}, {"agent", "clerk", "5 runs found"}, {"agent", " clerk", "1 run found"},
		{"user", "none recorded", "2 runs found"}, {"session", "none recorded", "2 runs found"}, {"month", "2024-02", "1 run found"},
		{"model", "calls to tools", "lookup"}, {"tool", "calls to models", "large"},
	} {
		assert.Contains(t, ok(t, st, "/cost?by="+c.by).follow(c.row).text(), c.want, c)
	}
}

func TestTheListIsSortedCountedAndMarked(t *testing.T) {
	var drafts []event.Draft
	for i := range 60 {
		run := calls(fmt.Sprintf("run-%02d", i), fmt.Sprintf("Task T%02d", i), 3)
		for j := 1; i == 7 && j <= 3; j++ {
			run[j].Status, run[j].Content.Input = event.Error, `{"n":0}`
		}
		drafts = append(drafts, run...)
	}
	st := storeOf(t, drafts...)
	ok(t, st, "/trace?id=run-30&step=2").rule(caller.Admin, "rejected", "admin", "No.", http.StatusSeeOther)

	sorted := ok(t, st, "/?q=task").follow("Calls, failed")
	assert.Regexp(t, `60 runs found Task Status [^0-9]* Task T07 run-07 loop: lookup ×3 `, sorted.text())
	rest := sorted.follow("Next")
	assert.Contains(t, rest.text(), "60 runs found")
	assert.Equal(t, 10, rest.count(`<td class="task">`))
	assert.Regexp(t, `1 run found .* Task T30 run-30 rejected `, ok(t, st, "/?review=rejected").text())
	assert.Regexp(t, `1 run found .* Task T07 `, ok(t, st, "/?repeats=3").text())
	assert.Contains(t, get(t, st, "/?sort=size", http.StatusBadRequest).text(), "sort must be one of")
}

func TestCallsAreListedAcrossRuns(t *testing.T) {
	const asks = `{"role":"assistant","tool_calls":[{"id":"c1","function":{"name":"refund","arguments":"{\"order\":7}"}}]}`
	drafts := append(calls("a", "First", 30), calls("b", "Second", 30)...)
	drafts[40].Status = event.Denied
	st := storeOf(t, append(drafts, chatSpan(5, `{"role":"user","content":"Refund it."}`, asks))...)

	first := ok(t, st, "/").follow("Calls<")
	assert.Equal(t, 50, first.count(`<td class="task">`))
	assert.Equal(t, 12, first.follow("Older").count(`<td class="task">`))
	assert.Equal(t, 1, first.follow("refund<").count(`<li id="step-1-3" class="step tool_call indent0 focus"`), "an inferred call")

	denied := ok(t, st, "/calls?status=denied&kind=tool")
	assert.Regexp(t, `Cost lookup {"n":8} Second denied 2024-03-10 12:00$`, denied.text())
	assert.Equal(t, 2, denied.follow("CSV").count("\n"))
	for _, bad := range []string{"/calls?status=failure", "/calls?before=x", "/calls.csv?kind=x"} {
		get(t, st, bad, http.StatusBadRequest)
	}
}

func TestASessionShowsItsRunsInOrder(t *testing.T) {
	st := spending(t)
	session := ok(t, st, "/trace?id=run-2").follow("All its runs").text()
	assert.Regexp(t, `A session of 2 runs talk-1 .* Cost \$1.25 \+ 1 unpriced .* Question 1 Answer 1 .* Question 2 Answer 2 .* unpriced`, session)
	assert.NotContains(t, ok(t, st, "/trace?id=run-0").text(), "All its runs")
}
