package tools

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
)

func withRuns(t *testing.T, runs ...standin.Run) *harness {
	t.Helper()
	var account standin.Account
	account.Add(standin.Trace{ID: "t", Runs: runs})
	return start(t, &account, standin.Options{})
}

func TestComparisonsAreListedNewestFirst(t *testing.T) {
	h := sample(t)
	r := h.call("list_model_diffs", "")
	assert.Equal(t, []string{"mdr_lisbon_control", "mdr_lisbon", "mdr_osaka_control", "mdr_osaka", "mdr_quito"}, pluck(r.ModelDiffs, diffID))
	require.Len(t, r.Changes, 1)
	assert.JSONEq(t, `{"change_id":"upgrade-to-atlas-2","comparisons":3,"traces":3,"compared_models":["atlas-2"],
		"first_created_at":"2026-09-24T10:01:00+00:00","last_created_at":"2026-09-24T10:04:00+00:00",
		"call_sites_compared":8,"bucket_counts":{"behavioural":2,"consequent":2,"cosmetic":1,"unchanged":3},
		"root_count":2,"standing_findings":1,"errored_roots":0}`, string(r.Changes[0]))
	assert.Contains(t, r.notes(), "Searched the whole account: 4 traces")

	r = h.call("list_model_diffs", `{"since":"2026-09-24 10:02","until":"2026-09-24 10:02"}`)
	assert.Equal(t, []string{"mdr_osaka"}, pluck(r.ModelDiffs, diffID))
	assert.Contains(t, string(r.Changes[0]), `"standing_findings":0`, "a control counts though it is outside the period")
	assert.Empty(t, h.call("list_model_diffs", `{"change_id":"other"}`).ModelDiffs)
}

func TestComparisonsAreOrderedByInstant(t *testing.T) {
	r := withRuns(t,
		standin.Run{ID: "undated", CreatedAt: "yesterday"},
		standin.Run{ID: "tokyo", CreatedAt: "2026-09-24T18:00:00+09:00"},
		standin.Run{ID: "london", CreatedAt: "2026-09-24 10:00:00.5+00:00"},
	).call("list_model_diffs", `{"since":"2026-09-24"}`)
	assert.Equal(t, []string{"london", "tokyo", "undated"}, pluck(r.ModelDiffs, diffID))
	assert.Contains(t, r.notes(), "not a time")
}

func TestComparisonsAndChangesComeInPages(t *testing.T) {
	var runs []standin.Run
	for i := range 230 {
		runs = append(runs, standin.Run{ID: fmt.Sprint("mdr_", i), ChangeID: fmt.Sprint("change-", i), CreatedAt: "2026-09-24"})
	}
	var ids []string
	changes := 0
	for _, page := range withRuns(t, runs...).pages("list_model_diffs", `{"limit":100}`) {
		assert.Equal(t, 230, page.Total)
		ids, changes = append(ids, pluck(page.ModelDiffs, diffID)...), changes+len(page.Changes)
	}
	assert.IsIncreasing(t, ids)
	assert.Len(t, ids, 230)
	assert.Equal(t, 230, changes)
}

func TestOneComparison(t *testing.T) {
	h := sample(t)
	r := h.call("get_model_diff", `{"diff_id":"mdr_osaka","trace_id":"trip-osaka"}`)
	assert.Regexp(t, `^\{"diff_id":"mdr_osaka","trace_id":"trip-osaka","change_id":"upgrade-to-atlas-2","is_control_run":false,`+
		`"call_sites_compared":3,"bucket_counts":.*"root_findings":.*"consequent_findings":.*"cosmetic_findings":\[\],`+
		`"other_findings":\[\],.*"reading_this":`, r.Text)
	assert.Equal(t, []entry{{
		CallSiteID: "site-1", Classification: "BEHAVIOURAL", Bucket: "behavioural", Label: "Choose a fare.",
		Detail: "seat: aisle -> window", Verdict: "noise",
	}}, r.Roots)
	assert.Equal(t, new(0), r.Standing)
	assert.Len(t, h.Traffic().Requests, 1)

	control := h.call("get_model_diff", `{"diff_id":"mdr_osaka_control"}`)
	assert.Empty(t, control.Roots[0].Verdict)
	assert.Nil(t, control.Standing)
	assert.Contains(t, control.notes(), "It checks mdr_osaka.")
}

func TestEveryRowButTheUnchangedIsNamed(t *testing.T) {
	r := withRuns(t, standin.Run{ID: "r", Rows: []standin.Row{
		{Classification: "NEWFANGLED"},
		{Classification: "NO_CHANGE", Consequent: true, Superseded: true},
		{Classification: "COSMETIC"},
		{Classification: "COSMETIC", Consequent: true},
		{Classification: "NO_CHANGE"},
		{Classification: "NOT_CALLED"},
		{Classification: "ERRORED"},
	}}).call("get_model_diff", `{"diff_id":"r"}`)

	bucket := func(e entry) string { return e.Bucket }
	assert.Equal(t, [][]string{{"errored"}, {"consequent"}, {"cosmetic"}, {"unclassified", "superseded", "not_called"}},
		[][]string{pluck(r.Roots, bucket), pluck(r.Consequent, bucket), pluck(r.Cosmetic, bucket), pluck(r.Other, bucket)})
	assert.Contains(t, r.Text, `"standing_findings":0,"errored_roots":1`)
	assert.Contains(t, r.Text, `"change_id":null`)
}

func TestAWholeChange(t *testing.T) {
	r := sample(t).call("get_model_diff", `{"change_id":"upgrade-to-atlas-2"}`)
	assert.Equal(t, []string{"trip-lisbon confirmed", "trip-osaka noise"},
		pluck(r.Roots, func(e entry) string { return e.TraceID + " " + e.Verdict }))
	assert.Equal(t, []string{"mdr_quito"}, pluck(r.Cosmetic, diffID))
	assert.Equal(t, 8, r.CallSites)
	assert.Equal(t, new(1), r.Standing)
}

func TestAReusedChangeID(t *testing.T) {
	root := []standin.Row{{Classification: "HALTED"}}
	h := withRuns(t,
		standin.Run{ID: "second", ChangeID: "c", CreatedAt: "2026-09-25", Rows: root},
		standin.Run{ID: "first", ChangeID: "c", CreatedAt: "2026-09-24", Rows: root})
	both := h.call("get_model_diff", `{"change_id":"c"}`)
	assert.Equal(t, []string{"second", "first"}, pluck(both.Roots, diffID))
	assert.Contains(t, both.notes(), "compared more than once")
	assert.Equal(t, []string{"second"}, pluck(h.call("get_model_diff", `{"change_id":"c","since":"2026-09-25"}`).Roots, diffID))
}

func TestManyFindingsComeRootsFirstAndLongOnesInFull(t *testing.T) {
	long := strings.Repeat("急須", 20_000)
	rows := slices.Repeat([]standin.Row{{Classification: "COSMETIC", Detail: strings.Repeat("c", 3000)}, {Classification: "HALTED"}}, 60)
	rows[1].Detail = long
	h := withRuns(t, standin.Run{ID: "r", Rows: rows})
	pages := h.pages("get_model_diff", `{"diff_id":"r"}`)

	assert.Equal(t, 1, h.opened("/baselines"), "only the first page searches")
	require.Len(t, pages[0].Roots, 60)
	assert.Contains(t, pages[0].Roots[0].Detail, "… [38000 more characters]")
	cosmetic := gather(pages, func(r reply) []entry { return r.Cosmetic })
	require.Len(t, cosmetic, 60)
	assert.Len(t, cosmetic[59].Detail, 3000)
	assert.Equal(t, map[string]int{"cosmetic": 60, "halted": 60}, pages[len(pages)-1].Buckets)

	var whole []entry
	parts := slices.DeleteFunc(pages, func(r reply) bool { return r.Part.Text == "" })
	require.NoError(t, json.Unmarshal(joinParts(t, parts), &whole))
	assert.Equal(t, []string{long}, pluck(whole, func(e entry) string { return e.Detail }))
}

func TestACursorIsRefusedOnceTheChangeDiffers(t *testing.T) {
	h := start(t, standin.Fleet(300, time.Minute), standin.Options{})
	first := h.call("get_model_diff", `{"change_id":"rollout","max_traces":300}`)
	next := `{"cursor":"` + first.NextCursor + `"}`
	second := h.call("get_model_diff", next)
	assert.Equal(t, second.Roots, h.with(standin.Key, 0).call("get_model_diff", next).Roots, "a cursor outlives its server")

	h.Fail("/trace-0007/model-diffs", 1, standin.Status(500, "boom"))
	assert.Contains(t, h.with(standin.Key, 0).try("get_model_diff", next).Error, "have changed")
}
