package viewer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestALongComparisonShowsItsRootOnEveryPage(t *testing.T) {
	st := storetest.New(t)
	changed := calls("b", "Task", 450)
	changed[300].Content.Input = `{"n":-1}`
	storetest.Append(t, st, append(calls("a", "Task", 450), changed...)...)
	differences := ok(t, st, "/compare?a=a&b=b")
	assert.Equal(t, 1, differences.count(`<li class="pair`))
	last := differences.follow("All steps").follow("3<")
	assert.Equal(t, 51, last.count(`<li class="pair`))
	assert.Regexp(t, "451 steps compared 1 behavioural 0 world 0 cosmetic 450 unchanged .* Root finding .* 401 unchanged", last.text())
	assert.Regexp(t, `<li id="step-301" class="[^"]* focus"`, differences.follow("lookup").Body.String())
	assert.Contains(t, last.follow("Swap").text(), "lookup n : -1 -> 299")
}

func TestARootFindingKeepsItsSidesApart(t *testing.T) {
	a, b := calls("a", "Task", 1), calls("b", "Task", 1)
	a[1].Content.Input, b[1].Content.Input = `{"to":"דוד"}`, `{"to":"שרה"}`
	st := storeOf(t, append(append(a, b...), calls("c", "Task", 0)...)...)
	assert.Regexp(t, `<h2>.*<bdi>[^<]*דוד[^<]*</bdi> -> <bdi>[^<]*שרה[^<]*</bdi></h2>`, ok(t, st, "/compare?a=a&b=b").Body.String())
	assert.Contains(t, ok(t, st, "/compare?a=c&b=b").text(), "Root finding · only in B lookup only in B")
}

// compared stores a result of model-diff on the runs a and b, and returns its id.
func compared(t *testing.T, st *catalog.Store, a, b, words string) string {
	r := &comparison.Result{
		Heading: comparison.Heading{ID: "0123456789abcdef", ChangeID: "try " + words, Change: comparison.Change{Model: words}, Completed: noon, Judge: words},
		Verdict: comparison.Changed, Requests: 21, SpentUSD: 0.02, CostUSD: &comparison.Shift{Recorded: 0.5, New: 0.25, Calls: 3},
		Excluded: []comparison.Excluded{{TraceID: "c", Reason: "it has no model calls"}},
		Traces: []comparison.Trace{{TraceID: a, Calls: []comparison.Call{
			{Number: 1, Class: comparison.Unchanged},
			{
				Number: 2, Class: comparison.Behavioural, Label: "refund", EventID: storetest.Records(t, st, a)[1].ID, RecordedModel: "large", Model: words,
				Changes: []compare.Change{{Field: "amount", A: "12.0", B: "249.0"}}, NewOutput: words, Why: "It pays " + words,
				Control: comparison.Confirmed, Old: comparison.Departures{Asked: 9}, New: comparison.Departures{Departed: 8, Asked: 9},
			},
		}}, {TraceID: b, Calls: []comparison.Call{{Number: 1, Class: comparison.Errored, Detail: "no answer from " + words}}}},
	}
	for _, trace := range r.Traces {
		for _, c := range trace.Calls {
			r.Counts.Add(c)
		}
	}
	require.NoError(t, comparison.Save(t.Context(), st, r))
	return r.ID
}

func TestAChangeShowsItsVerdictAndFindings(t *testing.T) {
	st := storeOf(t, append(calls("a", "Task", 1), calls("b", "Task", 1)...)...)
	id := compared(t, st, "a", "b", "small")
	shown := ok(t, st, "/changes").follow("try small")
	for name, p := range map[string]page{"page": shown, "report": shown.follow("Report"), "export": report(t, st, id[:6])} {
		for _, want := range []string{
			"Behaviour changed in 1 of 2 traces. Could not evaluate 1 of 3 calls. 3 calls in 2 runs 1 behavioural",
			"Cost, 3 calls $0.5000 → $0.2500 -50% Median latency not known for both Spent on 21 requests $0.0200",
			"refund behavioural call 2 of a The judge: It pays small Recorded large amount 12.0 0 of 9 departed from the record when asked New small amount 249.0 small 8 of 9 departed",
			"errored call 1 of b no answer from small",
			"Runs left out c it has no model calls",
		} {
			assert.Contains(t, p.text(), want, name)
		}
		if name != "page" {
			p.standsAlone()
		}
	}
	stored, err := comparison.Load(t.Context(), st, id)
	require.NoError(t, err)
	var signed strings.Builder
	require.NoError(t, comparison.Sign(&signed, st, stored))
	assert.Equal(t, signed.String(), shown.follow("Signed result").Body.String())

	run := shown.follow("a<")
	assert.Regexp(t, `<li id="step-2" class="[^"]* focus"`, run.Body.String())
	assert.Equal(t, shown.text(), run.follow("try small").text())
	assert.Equal(t, 2, ok(t, st, "/").count(`<td class="task">`), "a comparison is no run")

	require.NoError(t, st.Erase(t.Context(), "a", "The customer asked.", nil))
	erased := ok(t, st, "/change?id="+id).text()
	assert.Contains(t, erased, "Erased since 1 run")
	assert.NotContains(t, erased, "249.0")
}

func TestARunLinksToAllItsComparisonsAndTellsOfNone(t *testing.T) {
	for _, length := range []int{1, 2100} {
		st := storeOf(t, calls("a", "Task", length)...)
		steps := ok(t, st, "/trace?id=a").count(`<li id="step-`)
		for i := range 7 {
			r := &comparison.Result{Heading: comparison.Heading{ID: fmt.Sprint("mdr_", i)}, Traces: []comparison.Trace{{TraceID: "a"}}}
			require.NoError(t, comparison.Save(t.Context(), st, r))
		}
		run := ok(t, st, "/trace?id=a")
		assert.Equal(t, 7, run.count(`href="/change?id=mdr_`), length)
		assert.Equal(t, steps, run.count(`<li id="step-`), length)
	}
}
