package tools

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
)

// searches are the calls that open traces.
var searches = map[string]string{
	"list_traces":      `{"agent":"booking-agent"}`,
	"list_model_diffs": `{}`,
	"get_model_diff":   `{"change_id":"upgrade-to-atlas-2"}`,
}

func TestTheNewestTracesAndTheBaselinesAreOpenedOnce(t *testing.T) {
	account := standin.Fleet(1100, time.Minute)
	account.Baselines = []standin.Baseline{{TraceID: "trace-1099"}, {TraceID: "trace-1099"}, {TraceID: "trace-0003"}}
	h := start(t, account, standin.Options{})

	r := h.call("list_model_diffs", "")
	assert.Equal(t, 101, r.Total)
	assert.Equal(t, 101, h.opened("/model-diffs"))
	assert.Regexp(t, `(?s)newest 100 traces.*raise max_traces.*3 baselines`, r.notes())

	r = h.call("list_model_diffs", `{"max_traces":5000}`)
	assert.Equal(t, 1001, r.Total)
	assert.Contains(t, r.notes(), "1000 was used")
	assert.LessOrEqual(t, h.Traffic().Connections, 8)

	assert.Regexp(t, `found no comparison "mdr_0500".*newest 100 traces`, h.try("get_model_diff", `{"diff_id":"mdr_0500"}`).Error)
	assert.Len(t, h.call("get_model_diff", `{"diff_id":"mdr_1099"}`).Roots, 1)
}

func TestASearchForOneIDStopsWhenItIsFound(t *testing.T) {
	h := start(t, standin.Fleet(100, time.Minute), standin.Options{})
	h.Fail("/trace-0002/model-diffs", 1, standin.Body(200, `[{"run_id":"sought"}]`))
	h.Fail("/model-diffs", standin.Always, standin.Hang)

	r := h.call("get_model_diff", `{"diff_id":"sought"}`)
	assert.Equal(t, []string{"Found after opening 1 trace. Passing trace_id skips the search."}, r.Notes)
	assert.LessOrEqual(t, h.opened("/model-diffs"), 8)
}

func TestUnreadableTracesAreNamed(t *testing.T) {
	for tool, arguments := range searches {
		h := sample(t)
		for _, route := range []string{"", "/model-diffs"} {
			h.Fail("/trip-osaka"+route, standin.Always, standin.Status(500, "boom"))
			h.Fail("/trip-quito"+route, standin.Always, standin.HTML(502))
		}
		r := h.call(tool, arguments)
		assert.Contains(t, r.Text, "trip-lisbon", tool)
		assert.Regexp(t, "2 traces could not be read: trip-osaka, trip-quito. Why: .*500.*502", r.notes(), tool)

		for _, route := range []string{"/trip-lisbon", "/visa-handoff", "/model-diffs"} {
			h.Fail(route, standin.Always, standin.Status(500, "boom"))
		}
		assert.Contains(t, h.try(tool, arguments).Error, "no trace could be read", tool)
	}
}

func TestUnreadableBaselinesAreNoted(t *testing.T) {
	h := sample(t)
	h.Fail("/baselines", 1, standin.Status(500, "boom"))
	r := h.call("list_model_diffs", "")
	assert.Equal(t, 5, r.Total)
	assert.Contains(t, r.notes(), "baselines could not be listed")
}

func TestACallAnswersByItsDeadlineWithWhatItHas(t *testing.T) {
	for tool, arguments := range searches {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			h := sample(t).with(standin.Key, 2*time.Second)
			h.Fail("/trip-osaka", standin.Always, standin.Hang)
			h.Fail("/trip-osaka/model-diffs", standin.Always, standin.Hang)
			r := h.call(tool, arguments)
			assert.Contains(t, r.Text, "trip-lisbon")
			assert.Regexp(t, `(?s)could not be read: trip-osaka.*Time ran out`, r.notes())
		})
	}
}

func TestEveryToolReportsAFailingAPI(t *testing.T) {
	calls := map[string]string{
		"list_traces": "", "get_trace": `{"trace_id":"trip-osaka"}`, "list_model_diffs": "", "get_model_diff": `{"diff_id":"x"}`,
	}
	for want, test := range map[string]struct {
		key   string
		fault http.HandlerFunc
	}{
		"PRAMANA_API_KEY is not set; create a key": {key: ""},
		"Bearer [API key]":                         {key: "a-mistaken-key"},
		"an HTML page":                             {standin.Key, standin.HTML(200)},
		"cannot reach":                             {standin.Key, standin.Drop},
	} {
		h := sample(t).with(test.key, 0)
		if test.fault != nil {
			h.Fail("", standin.Always, test.fault)
		}
		for tool, arguments := range calls {
			assert.Contains(t, h.try(tool, arguments).Error, want, tool)
		}
	}
}
