package tools

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
)

// These are the ways in which real clients differ from a tidy one. Those that
// concern the process are tested in package main.

func TestArgumentsAreReadAsTheirCleanForm(t *testing.T) {
	h := sample(t)
	for _, test := range []struct{ tool, sent, clean string }{
		{"list_traces", `{"limit":"2"}`, `{"limit":2}`},
		{"list_traces", `{"limit":2.0}`, `{"limit":2}`},
		{"list_traces", `{"limit":null,"status":"","agent":" ","since":null,"cursor":"","max_traces":""}`, `{}`},
		{"list_traces", `{"limit":0}`, `{}`},
		{"list_traces", `null`, `{}`},
		{"list_traces", ``, `{}`},
		{"list_traces", `{"status":"Not Diverged"}`, `{"status":"not_diverged"}`},
		{"list_traces", `{"since":"2026-09-22T18:00:00+09:00"}`, `{"since":"2026-09-22 09:00"}`},
		{"get_trace", `{"trace_id":" trip-osaka\n","event_id":null}`, `{"trace_id":"trip-osaka"}`},
	} {
		assert.Equal(t, h.call(test.tool, test.clean).Text, h.call(test.tool, test.sent).Text, test.sent)
	}
}

func TestADeclaredStringIsNeverDecoded(t *testing.T) {
	var account standin.Account
	for _, id := range []string{`"null"`, "12345678901234567890"} {
		account.Add(standin.Trace{ID: id, Steps: []standin.Step{{}}})
	}
	h := start(t, &account, standin.Options{})
	assert.Equal(t, `"null"-e0`, h.call("get_trace", `{"trace_id":"\"null\""}`).Events[0].EventID)
	assert.Equal(t, "12345678901234567890-e0", h.call("get_trace", `{"trace_id":12345678901234567890}`).Events[0].EventID)
}

func TestTheLimitIsClamped(t *testing.T) {
	h := start(t, standin.Fleet(120, 1), standin.Options{})
	for arguments, want := range map[string]int{`{}`: 20, `{"limit":-5}`: 1, `{"limit":1e30}`: 100} {
		assert.Equal(t, want, h.call("list_traces", arguments).Count, arguments)
	}
}

func TestFailuresSayWhatToDo(t *testing.T) {
	h := sample(t)
	h.Fail("/hollow", standin.Always, standin.Body(200, `{"trace_id":"hollow","events":[]}`))
	cursor := h.call("list_traces", `{"limit":1}`).NextCursor
	for _, test := range []struct{ tool, arguments, want string }{
		{"list_traces", `{"limit":"NaN"}`, "limit must be a whole number"},
		{"list_traces", `{"limit":"Infinity"}`, "limit must be a whole number"},
		{"list_traces", `{"limit":2.5}`, "limit must be a whole number"},
		{"list_traces", `{"status":"failed"}`, "status must be diverged or not_diverged"},
		{"list_traces", `{"agent":["a"]}`, "agent must be one string"},
		{"list_traces", `{"since":"last Tuesday"}`, "write it like 2026-09-22"},
		{"list_traces", `[]`, "must be a JSON object"},
		{"list_traces", `{"cursor":"page 2"}`, "leave cursor out"},
		{"list_traces", `{"cursor":"` + cursor + `","status":"diverged"}`, "another status"},
		{"list_model_diffs", `{"cursor":"` + cursor + `"}`, "not a next_cursor of this tool"},
		{"list_model_diffs", `{"until":"22/09/2026"}`, `until: "22/09/2026" is not a date`},
		{"get_trace", ``, "trace_id is required"},
		{"get_trace", `{"trace_id":"nope"}`, "list_traces gives the ids"},
		{"get_trace", `{"trace_id":"hollow"}`, "list_traces gives the ids"},
		{"get_trace", `{"trace_id":"\ud83d"}`, "no trace \"\ufffd\""},
		{"get_trace", `{"trace_id":"` + strings.Repeat("x", 5<<20) + `"}`, "over the limit of 4096 bytes"},
		{"get_trace", `{"trace_id":"trip-osaka","event_id":"nope"}`, "without event_id"},
		{"get_model_diff", `{}`, "give diff_id"},
		{"get_model_diff", `{"change_id":"nope"}`, "list_model_diffs gives the ids"},
		{"get_model_diff", `{"diff_id":"mdr_osaka","trace_id":"nope"}`, "list_traces gives the ids"},
		{"get_model_diff", `{"diff_id":"mdr_osaka","trace_id":"trip-quito"}`, "Searched trace trip-quito only"},
		{"verify_bundle", `{"bundle_path":"x"}`, "public_key_path is required"},
	} {
		assert.Contains(t, h.try(test.tool, test.arguments).Error, test.want, "%.80s", test.arguments)
	}
}

func TestACursorWorksBesideItsArgumentsOrAnotherLimit(t *testing.T) {
	h := sample(t)
	cursor := h.call("list_traces", `{"limit":1,"status":"not_diverged"}`).NextCursor
	r := h.call("list_traces", `{"limit":5,"status":"Not_Diverged","cursor":"`+cursor+`"}`)
	assert.Equal(t, []string{"trip-osaka", "trip-lisbon"}, traceIDs(t, r))
}

func TestAnUnknownArgumentIsNamed(t *testing.T) {
	h := sample(t)
	refused := h.try("list_traces", `{"sort":"cost"}`)
	assert.True(t, refused.IsError)
	assert.Contains(t, refused.Text, "unknown arguments: sort. list_traces takes: agent, ")
	assert.Contains(t, h.try("get_trace", `{"id":"trip-osaka"}`).Text, "unknown arguments: id.")
}

func TestEmptyResultsAreNotNull(t *testing.T) {
	h := start(t, &standin.Account{}, standin.Options{})
	assert.Contains(t, h.call("list_traces", "").Text, `{"traces":[],"count":0,`)
	assert.Contains(t, h.call("list_model_diffs", "").Text, `{"model_diffs":[],"count":0,"total":0,"changes":[],`)
	assert.Contains(t, oneTrace(t, standin.Step{}).call("get_trace", `{"trace_id":"t"}`).Text, `"divergences":[],"unrecorded_calls":0,"gaps":[]`)
	assert.Contains(t, withRuns(t, standin.Run{ID: "r"}).call("get_model_diff", `{"diff_id":"r"}`).Text, `"bucket_counts":{}`)
}

func TestOddContentSurvives(t *testing.T) {
	r := oneTrace(t,
		standin.Step{Payload: `{"acct":12345678901234567890,"amt":100.10}`},
		standin.Step{Payload: `["\ud83d","` + "\xff" + `"]`},
		standin.Step{Payload: `"` + strings.Repeat("a", 1999) + `🍵` + strings.Repeat("b", 5<<20) + `"`},
	).call("get_trace", `{"trace_id":"t"}`)

	assert.Contains(t, r.Text, `{"acct":12345678901234567890,"amt":100.10}`)
	assert.Equal(t, "[\"\ufffd\",\"\ufffd\"]", string(r.Events[1].Payload))
	assert.Contains(t, string(r.Events[2].Payload), "a🍵… [5242880 more characters]")
}

func TestAPanicStaysOutOfTheReply(t *testing.T) {
	h := sample(t)
	var log strings.Builder
	config := Config{Log: slog.New(slog.NewTextHandler(&log, nil)), Timeout: CallTimeout}
	h.mcp.AddTools(bind(config, listTracesTool, func(context.Context, *call, listTracesArgs) (any, error) { panic("private") }))
	assert.Equal(t, "internal error; the server's log has the details", h.try("list_traces", "").Error)
	assert.Contains(t, log.String(), "private")
}
