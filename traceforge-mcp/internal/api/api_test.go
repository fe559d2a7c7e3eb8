package api_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/api"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/verify"
)

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

func get(ctx context.Context, st *catalog.Store, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	api.Handler(st).ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, api.Base+path, nil))
	return w
}

func read[T any](t *testing.T, st *catalog.Store, path string) (reply T) {
	t.Helper()
	w := get(t.Context(), st, path)
	require.Equal(t, http.StatusOK, w.Code, w.Body)
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &reply))
	return reply
}

type row struct {
	ID      string `json:"trace_id"`
	Events  int    `json:"event_count"`
	Started int64  `json:"started_at_ns"`
	Ended   *int64 `json:"ended_at_ns"`
}

func draft(id string, second time.Duration, e event.Event, c event.Content) event.Draft {
	e.TraceID, e.Time, e.Channel, e.Sender = id, noon.Add(second*time.Second), event.Gateway, "sender-of-"+id
	return event.Draft{Event: e, Content: c}
}

// recordRefund records what a gateway sees of an agent that calls one tool.
func recordRefund(t *testing.T, st *catalog.Store, id string, start time.Duration) []ledger.Receipt {
	const (
		asked  = `{"role":"user","content":"Refund order 7"}`
		called = `{"role":"assistant","tool_calls":[{"id":"c1","type":"function","function":{"name":"refund","arguments":"{\"order\":9007199254740993}"}}]}`
	)
	call := event.Event{Kind: event.ModelCall, Model: "gpt-4o", Status: event.OK, Duration: time.Second}
	return storetest.Append(t, st,
		draft(id, start, event.Event{Kind: event.Start, Agent: "support"}, event.Content{}),
		draft(id, start+1, call, event.Content{
			Input: `{"model":"gpt-4o","messages":[` + asked + `]}`, Output: `{"choices":[{"message":` + called + `}]}`,
		}),
		draft(id, start+3, call, event.Content{
			Input:  `{"model":"gpt-4o","messages":[` + asked + "," + called + `,{"role":"tool","tool_call_id":"c1","content":"1e400"}]}`,
			Output: `{"choices":[{"message":{"role":"assistant","content":"Refunded."}}]}`,
		}),
		draft(id, start+5, event.Event{Kind: event.End, Outcome: event.Success}, event.Content{}),
	)
}

func TestARunIsOneChainWithEachStepOnce(t *testing.T) {
	const id = "a/b c?"
	st := storetest.New(t)
	sealed := recordRefund(t, st, id, 0)
	path := "/v1/traces/" + url.PathEscape(id)
	events := read[struct {
		Events []jsontext.Value `json:"events"`
	}](t, st, path).Events
	payloads := read[map[string]jsontext.Value](t, st, path+"/payloads")

	var kinds []string
	var chain []verify.Event
	previous := ""
	for _, text := range events {
		e, err := verify.OpenEvent(text)
		require.NoError(t, err)
		assert.Equal(t, previous, e.PrevHash)
		assert.Equal(t, "support", e.AgentID)
		kinds, chain, previous = append(kinds, e.Kind), append(chain, e), e.ThisHash
	}
	require.Equal(t, []string{"TRACE_START", "PROMPT", "LLM_CALL", "TOOL_EXEC", "LLM_CALL", "TRACE_END"}, kinds)
	assert.Equal(t, []row{{id, len(events), noon.UnixNano(), new(noon.Add(5 * time.Second).UnixNano())}}, read[[]row](t, st, "/v1/traces"))
	assert.Len(t, payloads, len(events))

	model, tool := chain[2], chain[3]
	assert.Equal(t, sealed[1].Event.ID, model.CallSiteID, "which is how a comparison names the call")
	assert.Equal(t, "gpt-4o", model.Attrs["model"])
	assert.NotContains(t, model.Attrs, "cost_usd", "unknown is not zero")
	assert.Contains(t, string(payloads[model.EventID]), `"arguments":{"order":9007199254740993}`)
	assert.Equal(t, "refund", tool.Attrs["tool"])
	assert.Contains(t, string(payloads[tool.EventID]), `"input":{"order":9007199254740993},"output":1e400`, "with every digit")

	require.NoError(t, st.Erase(t.Context(), id, "asked", nil))
	assert.Equal(t, "{}", get(t.Context(), st, path+"/payloads").Body.String())
	assert.Contains(t, get(t.Context(), st, path).Body.String(), `"erased":"true"`)
}

func TestTheListPages(t *testing.T) {
	st := storetest.New(t)
	assert.Equal(t, "[]", get(t.Context(), st, "/v1/traces").Body.String())
	for i := range time.Duration(4) {
		storetest.Append(t, st, draft(fmt.Sprint(int(i)), i, event.Event{Kind: event.Start}, event.Content{}))
	}
	second := noon.Add(2 * time.Second).UnixNano()
	for query, want := range map[string]string{
		"": "3210", "limit=2": "32", "limit=0": "", "limit=99999&before=": "3210", "before=0": "",
		fmt.Sprint("before=", second): "10", fmt.Sprint("limit=2&before=", second+1): "21",
	} {
		var got strings.Builder
		for _, r := range read[[]row](t, st, "/v1/traces?"+query) {
			got.WriteString(r.ID)
			assert.Nil(t, r.Ended, "it is active")
		}
		assert.Equal(t, want, got.String(), query)
	}
	for _, query := range []string{"limit=-1", "limit=many", "before=2026-03-02"} {
		w := get(t.Context(), st, "/v1/traces?"+query)
		assert.Equal(t, http.StatusBadRequest, w.Code)
		assert.Regexp(t, `^{"error":"\w+ must be a whole number`, w.Body.String())
	}
}

func TestAnotherSendersRunIsNotThere(t *testing.T) {
	st := storetest.New(t)
	recordRefund(t, st, "mine", 0)
	recordRefund(t, st, "theirs", 10)
	ctx := caller.With(t.Context(), caller.Caller{Name: "sender-of-mine", Role: caller.Recorder})
	assert.Contains(t, get(ctx, st, "/v1/traces?limit=1").Body.String(), `"mine"`)
	for _, route := range []string{"", "/payloads", "/model-diffs", "/divergences"} {
		assert.Equal(t, http.StatusOK, get(ctx, st, "/v1/traces/mine"+route).Code)
		for _, id := range []string{"theirs", "nobodys", "min"} {
			w := get(ctx, st, "/v1/traces/"+id+route)
			assert.Equal(t, http.StatusNotFound, w.Code)
			assert.JSONEq(t, `{"error":"trace \"`+id+`\" not found"}`, w.Body.String())
		}
	}
}

func TestAnEditedRunIsAnError(t *testing.T) {
	st := catalog.New(t.TempDir())
	recordRefund(t, st, "t", 0)
	storetest.Replace(t, st, "events", "gpt-4o", "gpt-4x")
	for _, route := range []string{"", "/payloads", "/model-diffs"} {
		w := get(t.Context(), st, "/v1/traces/t"+route)
		assert.Equal(t, http.StatusInternalServerError, w.Code)
		assert.Contains(t, w.Body.String(), "tampered")
	}
}

func TestAComparisonIsARunAndItsControlForEachTrace(t *testing.T) {
	st := storetest.New(t)
	result := &comparison.Result{Heading: comparison.Heading{ID: "mdr_1", Change: comparison.Change{Model: "new"}, Completed: noon}}
	for id, calls := range map[string][]comparison.Call{
		"steady": {{Number: 1, Class: comparison.Unchanged}},
		"changed": {
			{Number: 1, Class: comparison.Behavioural, Control: comparison.Confirmed, Old: comparison.Departures{Departed: 1, Asked: 9}, RecordedModel: "old"},
			{Number: 2, Class: comparison.Unstable, Control: comparison.Noise, Old: comparison.Departures{Departed: 2, Asked: 4}},
			{Number: 3, Class: comparison.Cosmetic},
		},
	} {
		recordRefund(t, st, id, 0)
		result.Traces = append(result.Traces, comparison.Trace{TraceID: id, Calls: calls})
	}
	require.NoError(t, comparison.Save(t.Context(), st, result))
	type found struct {
		Classification string `json:"classification"`
	}
	type run struct {
		ID        string  `json:"run_id"`
		ChangeID  string  `json:"change_id"`
		Model     string  `json:"compared_model"`
		ControlOf string  `json:"control_of_run_id"`
		Results   []found `json:"results"`
	}
	steady, changed := read[[]run](t, st, "/v1/traces/steady/model-diffs"), read[[]run](t, st, "/v1/traces/changed/model-diffs")
	require.Len(t, steady, 1)
	require.Len(t, changed, 2)
	id := changed[1].ID
	assert.NotEqual(t, steady[0].ID, id)
	assert.Equal(t, []run{
		{id + "_control", "mdr_1", "old", id, []found{{"NO_CHANGE"}, {"BEHAVIOURAL"}}},
		{id, "mdr_1", "new", "", []found{{"BEHAVIOURAL"}, {"UNSTABLE"}, {"COSMETIC"}}},
	}, changed)
	assert.Equal(t, changed[1:], read[[]run](t, st, "/v1/traces/changed/model-diffs?run_id="+id))

	rows := read[[]row](t, st, "/v1/traces")
	require.Len(t, rows, 2, "a comparison is no run")
	assert.Equal(t, 6, rows[0].Events, "nor an event of one")
}

func TestTheKeyAndTheTenantAreThoseOfBundles(t *testing.T) {
	st := storetest.New(t)
	w := httptest.NewRecorder()
	api.KeyHandler(st).ServeHTTP(w, httptest.NewRequest(http.MethodGet, api.KeyPath, nil))
	key, err := verify.ReadPublicKey(w.Body)
	require.NoError(t, err)

	recordRefund(t, st, "t", 0)
	var bundle strings.Builder
	_, err = st.Export(&bundle, "t", ledger.ExportOptions{})
	require.NoError(t, err)
	summary, err := verify.Bundle(strings.NewReader(bundle.String()), key)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"tenant_id": summary.TenantID, "role": "admin"}, read[map[string]string](t, st, "/v1/whoami"))
}
