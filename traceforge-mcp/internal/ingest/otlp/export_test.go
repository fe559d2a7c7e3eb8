package otlp

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/forward/spans"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

const (
	runID  = "11111111-2222-4333-8444-555555555555"
	runHex = "11111111222243338444555555555555"
)

func recordRun(t *testing.T, st *catalog.Store) {
	t.Helper()
	drafts := []event.Draft{
		{Event: event.Event{Kind: event.Start, Agent: "refunds"}, Content: event.Content{Text: "refund order 7"}},
		{Event: event.Event{Kind: event.Span, SpanID: "lookup"}, Content: event.Content{Name: "look up"}},
		{
			Event:   event.Event{Kind: event.ToolCall, ParentID: "lookup", Tool: "get_order", Status: event.TimedOut, Usage: event.Usage{Unsplit: 5}},
			Content: event.Content{Input: `{"id": 9007199254740993}`, Output: "too slow"},
		},
		{Event: event.Event{Kind: event.ModelCall, Model: "m", Usage: event.Usage{Input: 9, Output: 2, CacheRead: 4}, Cost: 1234567, Priced: true}},
		{Event: event.Event{Kind: event.Decision}, Content: event.Content{Text: "why", Action: "refund", Alternatives: []string{"a", "b"}, Confidence: "0.90"}},
		{Event: event.Event{Kind: event.End, Outcome: event.Partial, Final: true}, Content: event.Content{Text: "done"}},
	}
	for i := range drafts {
		drafts[i].TraceID, drafts[i].Channel, drafts[i].Time = runID, event.MCP, time.Unix(int64(1700000000+i), 0)
	}
	storetest.Append(t, st, drafts...)
}

func export(t *testing.T, st *catalog.Store, id string) []byte {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, spans.Export(&out, st, id))
	_, err := (&ptrace.JSONUnmarshaler{DisallowUnknownFields: true}).UnmarshalTraces(out.Bytes())
	require.NoError(t, err, "the Collector's decoder takes it")
	return out.Bytes()
}

func exportedSpans(t *testing.T, st *catalog.Store, id string) (all []*wire.Span) {
	t.Helper()
	for s, err := range wire.FromJSON(export(t, st, id)) {
		require.NoError(t, err)
		all = append(all, s.(*wire.Span))
	}
	return all
}

// roundTrip returns a new store that has imported the export of a trace.
func roundTrip(t *testing.T, st *catalog.Store, id string) *catalog.Store {
	t.Helper()
	copied := storetest.New(t)
	imported, err := importPath(t, copied, saved(t, export(t, st, id)))
	require.NoError(t, err)
	require.NoError(t, imported.Reason)
	return copied
}

func TestExportIsATreeThatLeadsToTheEvidence(t *testing.T) {
	st := storetest.New(t)
	recordRun(t, st)
	spans, records := exportedSpans(t, st, runID), storetest.Records(t, st, runID)
	require.Len(t, spans, len(records))

	names := map[string]string{}
	var tree []string
	for i, s := range spans {
		names[s.SpanID] = s.Name
		tree = append(tree, names[s.ParentID]+" > "+s.Name)
		assert.Equal(t, runHex, s.TraceID)
		assert.Equal(t, records[i].Hash, s.Attributes.Get("traceforge.event.hash"))
		assert.Equal(t, runID, s.Attributes.Get("traceforge.trace.id"))
		assert.Equal(t, "refunds", s.Resource.Get("service.name"))
	}
	assert.Equal(t, []string{
		" > invoke_agent refunds", "invoke_agent refunds > look up", "look up > execute_tool get_order",
		"invoke_agent refunds > chat m", "invoke_agent refunds > decision", "invoke_agent refunds > end",
	}, tree)
	assert.Equal(t, wire.StatusError, spans[2].Status.Code)
	assert.Equal(t, "get_order", spans[2].Attributes.Get("gen_ai.tool.name"))
	assert.Contains(t, spans[3].Attributes, wire.Attribute{Key: "gen_ai.usage.input_tokens", Value: "9", JSON: true})
}

// story returns what was asked, done and decided in a run.
func story(t *testing.T, st *catalog.Store, summary catalog.Summary) []string {
	t.Helper()
	read, _, err := st.Read(summary, run.Whole)
	require.NoError(t, err)
	all := []string{read.Task}
	for _, step := range read.Steps {
		all = append(all, fmt.Sprint(step.Kind, step.Input, step.Output, step.Text, step.Action, step.Alternatives, step.Confidence))
	}
	return all
}

func TestImportReadsAnExportBack(t *testing.T) {
	st := storetest.New(t)
	recordRun(t, st)
	once := roundTrip(t, st, runID)
	for _, copied := range []*catalog.Store{once, roundTrip(t, once, runHex)} {
		want, got := summaryOf(t, st, runID), summaryOf(t, copied, runHex)
		want.Spans = int64(len(storetest.Records(t, copied, runHex))) // every event is now a span
		assert.Equal(t, want.Counts, got.Counts)
		assert.Equal(t, want.Outcome, got.Outcome)
		assert.Equal(t, want.Duration(), got.Duration())
		assert.Equal(t, story(t, st, want), story(t, copied, got))

		originals := storetest.Records(t, st, runID)
		for i, r := range storetest.Records(t, copied, runHex) {
			o := originals[i]
			assert.Equal(t, []any{o.Kind, o.Agent, o.Tool, o.Model, o.Status, o.Usage}, []any{r.Kind, r.Agent, r.Tool, r.Model, r.Status, r.Usage})
		}
	}
}

func TestSessionWithoutAStart(t *testing.T) {
	st := storetest.New(t)
	half := func(phase event.Phase, call string, status event.Status) event.Draft {
		return event.Draft{Event: event.Event{TraceID: "session/1", Channel: event.Hook, Kind: event.ToolCall, Tool: "Bash", CallID: call, Phase: phase, Status: status}}
	}
	receipts := storetest.Append(t, st, half(event.Request, "a", ""), half(event.Request, "b", ""), half(event.Result, "a", event.OK))
	spans := exportedSpans(t, st, "session/1")
	require.Len(t, spans, 3)
	unanswered, root, answered := spans[0], spans[1], spans[2]
	assert.Empty(t, root.ParentID)
	assert.Empty(t, root.Attributes.Get("traceforge.event.hash"), "it stands for no event")
	assert.Equal(t, []string{root.SpanID, root.SpanID}, []string{answered.ParentID, unanswered.ParentID})
	assert.Equal(t, receipts[0].Event.Hash, answered.Attributes.Get("traceforge.request.hash"))
	assert.Equal(t, receipts[2].Event.Hash, answered.Attributes.Get("traceforge.event.hash"))
	assert.Equal(t, "request Bash", unanswered.Name)

	copied := roundTrip(t, st, "session/1")
	assert.Equal(t, "active", summaryOf(t, copied, root.TraceID).Status())
	assert.Empty(t, storetest.Records(t, copied, root.TraceID)[0].Status, "no result is no success")
}

func TestReceivedSpanGoesOutAsItCame(t *testing.T) {
	st := storetest.New(t)
	odd := strings.Replace(chatSpan(1, 0), `"attributes":[`, `"kind":4000000000,"links":[{"traceId":"?","spanId":"ziprJqtLsl8="}],
		"attributes":[{"key":"traceforge.event.hash","value":{"stringValue":"forged"}},`, 1)
	post(st, wire.JSON, "", requestOf(chatSpan(2, 1), odd))
	storetest.Append(t, st, event.Draft{Event: event.Event{TraceID: someTrace, Channel: event.CLI, Kind: event.Review, Status: event.Approved}})

	spans := exportedSpans(t, st, someTrace)
	require.Len(t, spans, 3)
	child, root, review := spans[0], spans[1], spans[2]
	assert.Equal(t, []string{someTrace, "0000000000000002", "0000000000000001", "chat 注文"}, []string{child.TraceID, child.SpanID, child.ParentID, child.Name})
	assert.Equal(t, storetest.Records(t, st, someTrace)[1].Hash, root.Attributes.Get("traceforge.event.hash"))
	assert.Equal(t, "forged", root.Attributes.Get("traceforge.upstream.event.hash"))
	assert.Equal(t, "ce2a6b26ab4bb25f", root.Links[0].SpanID)
	assert.Equal(t, root.SpanID, review.ParentID)
}

func TestErasedContentIsNotExported(t *testing.T) {
	st := storetest.New(t)
	post(st, wire.JSON, "", requestOf(chatSpan(1, 0)))
	require.NoError(t, st.Erase(t.Context(), someTrace, "asked to", func(int64, int64) {}))
	assert.NotContains(t, string(export(t, st, someTrace)), "注文")
	s := exportedSpans(t, st, someTrace)[0]
	assert.Equal(t, "erased", s.Attributes.Get("traceforge.content"))
	assert.Equal(t, "10", s.Attributes.Get("gen_ai.usage.input_tokens"))
}

func TestTamperedTraceIsNotExported(t *testing.T) {
	for bucket, edit := range map[string][2]string{"payloads": {"too slow", "all fine"}, "events": {"get_order", "got_order"}} {
		st := catalog.New(t.TempDir())
		recordRun(t, st)
		storetest.Replace(t, st, bucket, edit[0], edit[1])
		var out bytes.Buffer
		assert.ErrorAs(t, spans.Export(&out, st, runID), new(*ledger.TamperError))
		assert.NotContains(t, out.String(), edit[1])
		assert.False(t, jsontext.Value(out.Bytes()).IsValid())
	}
	assert.ErrorIs(t, spans.Export(nil, storetest.New(t), "absent"), ledger.ErrNotFound)
}
