package otlp

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// spanWith returns a child span whose attributes are a JSON object.
func spanWith(t *testing.T, name, attributes string) *wire.Span {
	t.Helper()
	s := &wire.Span{TraceID: strings.Repeat("a", 32), SpanID: strings.Repeat("b", 16), ParentID: strings.Repeat("c", 16), Name: name}
	require.NoError(t, s.SetMetadata(`{"attributes":`+attributes+`,"resource":{"service.name":"shop"}}`))
	return s
}

func draftOf(t *testing.T, s *wire.Span) event.Draft {
	t.Helper()
	d, err := SpanDraft(s, event.OTLP)
	require.NoError(t, err)
	require.NoError(t, d.Normalize())
	return d
}

func TestSpanIsSealedOnceAndLabelled(t *testing.T) {
	const attributes = `{"gen_ai.operation.name":"chat","gen_ai.request.model":"m","gen_ai.provider.name":"groq",
		"gen_ai.usage.input_tokens":7,"gen_ai.usage.cost":0.5,"gen_ai.input.messages":"hello"}`
	d := draftOf(t, spanWith(t, "chat m", attributes))
	assert.Equal(t, event.Event{
		TraceID: d.TraceID, SpanID: d.SpanID, ParentID: d.ParentID, Kind: event.ModelCall, Channel: event.OTLP, Status: event.OK,
		Agent: "shop", Model: "m", Provider: "groq", Usage: event.Usage{Input: 7}, Cost: 5e8, Priced: true, Stated: true,
	}, d.Event)
	assert.JSONEq(t, `{"attributes":`+attributes+`,"resource":{"service.name":"shop"}}`, d.Content.Metadata)
	assert.Equal(t, event.Content{Name: "chat m", Metadata: d.Content.Metadata}, d.Content)
}

func TestRootOpensAndClosesItsTrace(t *testing.T) {
	s := spanWith(t, "job", `{}`)
	assert.False(t, draftOf(t, s).Root)

	s.ParentID = "0000000000000000"
	d := draftOf(t, s)
	assert.True(t, d.Root)
	assert.False(t, d.Final, "more spans may follow")
	assert.Equal(t, event.Success, d.Outcome)

	s.Start = 5
	assert.Empty(t, draftOf(t, s).Outcome, "it has not ended")
	s.Status.Code = wire.StatusError
	assert.Equal(t, event.Failure, draftOf(t, s).Outcome)
}

func TestOddSpansAreKept(t *testing.T) {
	s := spanWith(t, "s", `{"gen_ai.tool.name":"`+strings.Repeat("é", 2000)+`"}`)
	assert.Len(t, draftOf(t, s).Tool, event.MaxName)

	for _, c := range []struct {
		start, end wire.Uint64
		time       time.Time
		duration   time.Duration
	}{{5, 8, time.Unix(0, 5), 3}, {5, 0, time.Unix(0, 5), 0}, {5, 4, time.Unix(0, 5), 0}, {0, 8, time.Unix(0, 8), 0}, {}} {
		s.Start, s.End = c.start, c.end
		d := draftOf(t, s)
		assert.Equal(t, c.time, d.Time)
		assert.Equal(t, c.duration, d.Duration)
	}
}

func TestBadIDs(t *testing.T) {
	for want, spoil := range map[string]func(*wire.Span){
		"the trace id is missing or all zeros":    func(s *wire.Span) { s.TraceID = strings.Repeat("0", 32) },
		"the span id is missing":                  func(s *wire.Span) { s.SpanID = "" },
		`the parent span id "abc" is not 8 bytes`: func(s *wire.Span) { s.ParentID = "abc" },
	} {
		s := spanWith(t, "s", `{}`)
		spoil(s)
		_, err := SpanDraft(s, event.OTLP)
		assert.ErrorIs(t, err, event.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
}

func TestSenderCannotReviewOrErase(t *testing.T) {
	for _, kind := range []string{"review", "erasure", "unheard of"} {
		s := spanWith(t, "s", `{"traceforge.kind":"`+kind+`","traceforge.status":"approved","traceforge.channel":"cli"}`)
		s.Scope.Name = "traceforge-mcp"
		d := draftOf(t, s)
		assert.Equal(t, event.Note, d.Kind)
		assert.Empty(t, d.Status)
		assert.Equal(t, event.OTLP, d.Channel)
	}
}
