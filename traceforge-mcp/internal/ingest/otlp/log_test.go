package otlp

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// said returns a log record of span 1 of someTrace, in which the user says something.
func said(words string) string {
	return fmt.Sprintf(`{"traceId":%q,"spanId":"0000000000000001","eventName":"gen_ai.user.message","severityNumber":9,
		"observedTimeUnixNano":"1700000001000000000","attributes":[{"key":"n","value":{"intValue":"7"}}],
		"body":{"kvlistValue":{"values":[{"key":"content","value":{"stringValue":%q}}]}}}`, someTrace, words)
}

func logsOf(records ...string) []byte {
	return []byte(`{"resourceLogs":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}}]},
		"scopeLogs":[{"scope":{"name":"lib"},"logRecords":[` + strings.Join(records, ",") + `]}]}]}`)
}

func logsAsProtobuf(t testing.TB, request []byte) []byte {
	t.Helper()
	logs, err := new(plog.JSONUnmarshaler).UnmarshalLogs(request)
	require.NoError(t, err)
	encoded, err := new(plog.ProtoMarshaler).MarshalLogs(logs)
	require.NoError(t, err)
	return encoded
}

func postLogs(st *catalog.Store, encoding wire.Encoding, body []byte) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, "/v1/logs", bytes.NewReader(body))
	r.Header.Set("Content-Type", string(encoding))
	return serve(st, r)
}

func TestLogRecordIsANoteInItsSpan(t *testing.T) {
	text := logsOf(said("yes"))
	for _, saved := range [][]byte{text, logsAsProtobuf(t, text)} {
		drafts, err := Drafts(bytes.NewReader(saved), event.OTLP)
		require.NoError(t, err)
		require.Len(t, drafts, 1)
		d := drafts[0]
		assert.Equal(t, []any{event.Note, someTrace, "0000000000000001", "", "gen_ai.user.message", int64(1700000001)},
			[]any{d.Kind, d.TraceID, d.ParentID, d.SpanID, d.Content.Name, d.Time.Unix()})
		assert.JSONEq(t, `{"log":true,"body":{"content":"yes"},"severity":"INFO","attributes":{"n":7},
			"resource":{"service.name":"shop"},"scope":{"name":"lib"},
			"eventName":"gen_ai.user.message","severityNumber":9,"observedTimeUnixNano":"1700000001000000000"}`, d.Content.Metadata)
	}
}

func TestLogsSentAgainAreStoredOnceAndRealRepeatsTwice(t *testing.T) {
	st := storetest.New(t)
	text := logsOf(said("yes"), said("sure?"), said("yes"))
	require.Equal(t, "{}", postLogs(st, wire.JSON, text).Body.String())
	require.Equal(t, http.StatusOK, postLogs(st, wire.Protobuf, logsAsProtobuf(t, text)).Code)
	imported, err := importPath(t, st, saved(t, bytes.Repeat(text, 2)))
	require.NoError(t, err)
	assert.Equal(t, RecordCounts{Duplicates: 6}, imported.RecordCounts)
	assert.Len(t, storetest.Records(t, st, someTrace), 3)
}

func TestLogWithoutATraceGoesToItsSession(t *testing.T) {
	st := storetest.New(t)
	w := postLogs(st, wire.JSON, logsOf(`{"body":{"stringValue":"starting"}}`,
		`{"eventName":"event at main.rs:7","severityNumber":"SEVERITY_NUMBER_WARN","body":null,"attributes":[
			{"key":"conversation.id","value":{"stringValue":"c-1"}},{"key":"event.name","value":{"stringValue":"prompt"}}]}`))
	assert.JSONEq(t, `{"partialSuccess":{"rejectedLogRecords":"1","errorMessage":"`+errStray.Error()+`"}}`, w.Body.String())
	note := storetest.Records(t, st, "c-1")[0]
	assert.Equal(t, "prompt", note.Content.Name)
	assert.Contains(t, note.Content.Metadata, `"severity":"WARN"`)
}

func TestEvaluationFindsItsRunByTheResponse(t *testing.T) {
	attribute := func(key, value string) string {
		return fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
	}
	call := func(trace, key string) string {
		return fmt.Sprintf(`{"traceId":%q,"spanId":"0000000000000001","startTimeUnixNano":"5","endTimeUnixNano":"6","attributes":[%s,%s]}`,
			trace, attribute("gen_ai.request.model", "m"), attribute(key, "resp_41"))
	}
	verdict := func(response string) string {
		return `{"eventName":"gen_ai.evaluation.result","attributes":[` + attribute("gen_ai.response.id", response) + "," +
			attribute("gen_ai.evaluation.name", "thumbs") + "," + attribute("gen_ai.evaluation.score.label", "down") + "]}"
	}
	st := storetest.New(t)
	_, err := Import(st, strings.NewReader(`{"resourceSpans":[{"scopeSpans":[{"spans":[`+call(someTrace, "gen_ai.response.id")+","+
		call(strings.Repeat("7", 32), "gen_ai.request.previous_response.id")+`]}]}]}`), func(_, _ int64) {})
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, postLogs(st, wire.JSON, logsOf(verdict("resp_41"), verdict("resp_unknown"))).Code)

	scored := map[string]int{}
	for s, err := range st.Summaries(t.Context(), catalog.Filter{}) {
		require.NoError(t, err)
		scored[s.ID] = len(s.Scores)
	}
	assert.Len(t, scored, 3, "the other is kept in a trace of its own")
	assert.Equal(t, []int{1, 0}, []int{scored[someTrace], scored[strings.Repeat("7", 32)]})
}
