package replay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// The server never sees its call in a replay, and so never makes the request.
func TestAnMCPServersOwnRequestIsNotExpected(t *testing.T) {
	st, start := storetest.New(t), time.Now()
	at := func(second time.Duration, kind event.Kind, channel event.Channel) event.Draft {
		return event.Draft{Event: event.Event{TraceID: "run", Kind: kind, Channel: channel, Time: start.Add(second * time.Second)}}
	}
	during, after := at(2, event.Note, event.Gateway), at(4, event.Note, event.Gateway)
	during.Content.Metadata = `{"method":"POST","url":"http://shop.test/during","status":200}`
	after.Content.Metadata = `{"method":"POST","url":"http://shop.test/after","status":200}`
	call, result := at(1, event.ToolCall, event.Proxy), at(3, event.ToolCall, event.Proxy)
	call.CallID, call.Phase, call.Tool = "c", event.Request, "refund"
	result.CallID, result.Phase, result.Status = "c", event.Result, event.OK
	for _, d := range []event.Draft{call, result, after, during} {
		storetest.Append(t, st, d)
	}

	r, err := Load(t.Context(), st, "run")
	require.NoError(t, err)
	assert.Equal(t, []Missed{{Name: "tool call 1 (refund)"}, {Name: "request 2 (POST http://shop.test/after)"}},
		newRig(t, Player{}, r).finish(0).Unasked)
}
