package tools

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
)

func traceIDs(t *testing.T, pages ...reply) []string {
	t.Helper()
	return pluck(gather(pages, func(page reply) (rows []entry) {
		require.NoError(t, json.Unmarshal(page.Traces, &rows))
		require.Len(t, rows, page.Count)
		return rows
	}), traceID)
}

func TestListTracesFiltersBeforeTheLimit(t *testing.T) {
	h := sample(t)
	for arguments, want := range map[string][]string{
		`{}`: {"visa-handoff", "trip-quito", "trip-osaka", "trip-lisbon"},
		`{"since":"2026-09-22","until":"2026-09-22"}`:     {"trip-quito", "trip-osaka"},
		`{"until":"2026-09-22T17:00:00+09:00","limit":1}`: {"trip-osaka"},
		`{"since":"2026-09-22 23:00"}`:                    {"visa-handoff", "trip-quito"},
		`{"status":"diverged","limit":1}`:                 {"trip-quito"},
		`{"status":"not_diverged","until":"2026-09-22"}`:  {"trip-osaka", "trip-lisbon"},
		`{"agent":"Visa-Agent"}`:                          {"visa-handoff"},
		`{"agent":"booking-agent","status":"diverged"}`:   {"trip-quito"},
		`{"since":"2027-01-01"}`:                          {},
	} {
		assert.Equal(t, want, traceIDs(t, h.call("list_traces", arguments)), arguments)
	}
}

func TestTraceRowsKeepTheAPIsFieldsAndGainTimes(t *testing.T) {
	account := standin.Fleet(1, 0)
	account.Traces[0].Others = []byte(`{"cost":1.50}`)
	r := start(t, account, standin.Options{}).call("list_traces", "")
	assert.Contains(t, r.Text, `[{"trace_id":"trace-0000","event_count":1,"agent_count":1,`+
		`"started_at_ns":1790078400000000001,"ended_at_ns":1790078400001000001,"diverged":false,"cost":1.50,`+
		`"started_at":"2026-09-22T12:00:00.000Z","ended_at":"2026-09-22T12:00:00.001Z"}]`)
	assert.Empty(t, r.NextCursor)
}

func TestCursorsVisitEveryTraceOnce(t *testing.T) {
	var account standin.Account
	var want []string
	for i := range 250 {
		// Five share each start, and the API lists them in the reverse of our order.
		account.Add(standin.Trace{ID: fmt.Sprintf("%03d", i/5*5+4-i%5), Start: time.Unix(1_790_000_000, -int64(i/5))})
		want = append(want, fmt.Sprintf("%03d", i))
	}
	for _, options := range []standin.Options{{}, {PageCap: 7}, {IgnoreBefore: true}} {
		assert.Equal(t, want, traceIDs(t, start(t, &account, options).pages("list_traces", `{"limit":33}`)...), "%+v", options)
	}
}

func TestAFullReplyOfTracesGoesOn(t *testing.T) {
	account := standin.Fleet(100, time.Minute)
	for i := range account.Traces {
		account.Traces[i].Others = fmt.Appendf(nil, `{"tags":"%01000d"}`, 0)
	}
	pages := start(t, account, standin.Options{}).pages("list_traces", `{"limit":100}`)
	assert.Greater(t, len(pages), 2)
	assert.Len(t, traceIDs(t, pages...), 100)
}

func TestTheAgentFilterSaysHowFarItWent(t *testing.T) {
	h := start(t, standin.Fleet(150, time.Minute), standin.Options{})
	pages := h.pages("list_traces", `{"agent":"agent-9"}`)
	require.Len(t, pages, 2)
	assert.Equal(t, 10, pages[0].Count)
	assert.Regexp(t, `(?s)were not searched.*Opened 100 traces`, pages[0].notes())
	assert.Equal(t, 5, pages[1].Count)

	assert.Equal(t, 15, h.call("list_traces", `{"agent":"agent-9","max_traces":1000}`).Count)
	assert.Len(t, traceIDs(t, h.pages("list_traces", `{"agent":"agent-9","limit":4}`)...), 15)
	assert.Contains(t, h.call("list_traces", `{"agent":"agent"}`).notes(), "include: agent-0, agent-1")
}

func TestABrokenListIsNotTheEndOfTheList(t *testing.T) {
	h := start(t, standin.Fleet(30, time.Minute), standin.Options{PageCap: 10})
	h.Fail("/traces", 1, standin.Body(200, `[{"trace_id":"b","started_at_ns":1890000000000000001},{"trace_id":"a","started_at_ns":1890000000000000000}]`))
	h.Fail("/traces", 1, standin.Status(500, "boom"))
	pages := h.pages("list_traces", "")
	assert.Contains(t, pages[0].notes(), "broke off")
	assert.Len(t, traceIDs(t, pages...), 31)
}
