package ledger_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestWhatArrivesAfterAnErasure(t *testing.T) {
	const duplicate, withheld, kept = "duplicate", "withheld", "kept"
	past, hour := time.Now().Add(-time.Minute), time.Hour
	draft := func(e event.Event, key string) event.Draft {
		e.TraceID, e.Kind, e.Channel = "t", event.ToolCall, event.OTLP
		return event.Draft{Event: e, Key: key, Content: event.Content{Text: "their words"}}
	}
	st := storetest.New(t)
	storetest.Append(t, st,
		draft(event.Event{SpanID: "ended", Duration: 1, Sender: "ada"}, ""), draft(event.Event{SpanID: "open", Sender: "ada"}, ""),
		draft(event.Event{Sender: "ada"}, "key"), draft(event.Event{CallID: "call", Phase: event.Request}, ""))
	require.NoError(t, st.Erase(t.Context(), "t", "request 17", nil))
	sibling := draft(event.Event{Time: past}, "")
	sibling.TraceID, sibling.Joins = "another", "t"

	for _, c := range []struct {
		name, want string
		event.Draft
	}{
		{"a span under another token", duplicate, draft(event.Event{SpanID: "ended", Duration: 1, Sender: "bo"}, "")},
		{"a key under another token", duplicate, draft(event.Event{Sender: "bo"}, "key")},
		{"another trace of the session", duplicate, sibling},
		{"the end of an open span", withheld, draft(event.Event{SpanID: "open", Duration: hour, Sender: "bo"}, "")},
		{"the result of a call", withheld, draft(event.Event{CallID: "call", Phase: event.Result}, "")},
		{"a span that was over", withheld, draft(event.Event{SpanID: "late", Time: past, Duration: 1}, "")},
		{"a span that went on", kept, draft(event.Event{SpanID: "root", Time: past, Duration: hour}, "")},
		{"a call id that is used again", kept, draft(event.Event{CallID: "call", Phase: event.Result}, "")},
	} {
		got := duplicate
		if receipt := storetest.Append(t, st, c.Draft)[0]; !receipt.Duplicate {
			r, err := st.Event(receipt.Trace, receipt.Event.Seq)
			require.NoError(t, err)
			require.Empty(t, r.Faults)
			assert.Equal(t, r.Erased, r.Content.Text == "", c.name)
			got = map[bool]string{true: withheld, false: kept}[r.Erased]
		}
		assert.Equal(t, c.want, got, c.name)
	}
	_, err := st.Export(io.Discard, "t", ledger.ExportOptions{})
	require.NoError(t, err)
}

func TestLongErasureThatIsKilledIsFinishedByTheNextCommand(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st, storetest.Conversation("long", 10)...)
	short := event.Draft{Event: event.Event{TraceID: "long", Kind: event.Note, Channel: event.CLI}}
	storetest.Append(t, st, slices.Repeat([]event.Draft{short}, ledger.DeletedAtOnce)...)
	st.LeaveDeletionsUnfinished()
	require.NoError(t, st.Erase(t.Context(), "long", "request 17", nil))
	require.True(t, strings.Contains(folderText(t, st), storetest.Secret("long")), "as after a kill") //nolint:testifylint // Contains would print the file
	next := storetest.Conversation("long", 11)[10]
	next.Content.Text = strings.ReplaceAll(next.Content.Text, "secret", "public")
	storetest.Append(t, st, next)
	require.NoError(t, os.WriteFile(storetest.Path(st)+".erasing", nil, 0o600))

	events := storetest.Records(t, catalog.New(st.Dir()), "long")
	last := events[len(events)-1]
	assert.Equal(t, fmt.Sprint(next.Content, []ledger.Fault(nil)), fmt.Sprint(last.Content, last.Faults))
	assert.False(t, strings.Contains(folderText(t, st), storetest.Secret("long"))) //nolint:testifylint // as above
}
