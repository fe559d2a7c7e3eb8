package query

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestWriteReview(t *testing.T) {
	st := catalog.New(t.TempDir())
	for _, id := range []string{"sound", "edited"} {
		storetest.Append(t, st, event.Draft{
			Event: event.Event{TraceID: id, Kind: event.Start, Channel: event.MCP}, Content: event.Content{Text: "task " + id},
		})
	}
	require.NoError(t, st.Refresh(t.Context()))
	storetest.Replace(t, st, "payloads", "task edited", "another task")
	review := func(id, verdict, person, reason string) event.Draft {
		return event.Draft{
			Event:   event.Event{TraceID: id, Channel: event.CLI, Status: event.Status(verdict)},
			Content: event.Content{Person: person, Text: reason},
		}
	}
	ada := caller.With(t.Context(), caller.Caller{Name: "ada", Role: caller.Reviewer})

	_, err := WriteReview(ada, st, review("SOU", " Approved", "Bo", "fine"))
	require.NoError(t, err)
	written := storetest.Records(t, st, "sound")[1]
	assert.Equal(t, []any{event.Approved, "ada", "ada (for Bo)"}, []any{written.Status, written.Sender, written.Content.Person})

	_, err = WriteReview(ada, st, review("edited", "approved", "Bo", "fine"))
	assert.ErrorAs(t, err, new(*ledger.TamperError), "though it was sound when it was listed")
	for _, bad := range []event.Draft{
		review("sound", "fine", "Bo", "fine"), review("sound", "approved", " ", "fine"), review("sound", "approved", "Bo", " "),
	} {
		_, err = WriteReview(t.Context(), st, bad)
		assert.ErrorIs(t, err, ErrBadReview)
	}
}
