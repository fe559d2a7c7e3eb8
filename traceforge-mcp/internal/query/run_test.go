package query

import (
	"fmt"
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

const trace = "0123456789abcdef0123456789abcdef"

// record stores drafts in one trace, a second apart, and by hook unless they say.
func record(t *testing.T, st *catalog.Store, drafts ...event.Draft) []ledger.Receipt {
	t.Helper()
	for i := range drafts {
		d := &drafts[i]
		d.TraceID = trace
		if d.Channel == "" {
			d.Channel = event.Hook
		}
		if d.Time.IsZero() {
			d.Time = time.Unix(int64(1000+i), 0)
		}
	}
	return storetest.Append(t, st, drafts...)
}

func read(t *testing.T, st *catalog.Store) *Run {
	t.Helper()
	r, err := Read(t.Context(), st, trace)
	require.NoError(t, err)
	return r
}

func entries(t *testing.T, r *Run, places []Place) (all []*Entry) {
	t.Helper()
	for e, err := range r.Entries(places) {
		require.NoError(t, err)
		all = append(all, e)
	}
	return all
}

func request(id string) event.Draft {
	return event.Draft{Event: event.Event{Kind: event.ToolCall, Tool: "Read", CallID: id, Phase: event.Request}, Content: event.Content{Input: "in " + id}}
}

func result(id string) event.Draft {
	return event.Draft{
		Event:   event.Event{Kind: event.ToolCall, Tool: "Read", CallID: id, Phase: event.Result, Status: event.OK},
		Content: event.Content{Output: "out " + id},
	}
}

func spanID(name string) string {
	if name == "" {
		return ""
	}
	return fmt.Sprintf("%016x", name)
}

func span(id, parent string, second int64, status event.Status) event.Draft {
	return event.Draft{
		Event:   event.Event{Kind: event.Span, Channel: event.OTLP, SpanID: spanID(id), ParentID: spanID(parent), Time: time.Unix(second, 0), Duration: time.Second, Status: status},
		Content: event.Content{Name: id},
	}
}

func calls(t *testing.T, r *Run) (lines []string) {
	t.Helper()
	for _, e := range entries(t, r, r.Steps) {
		lines = append(lines, fmt.Sprintf("%s, %s, %s", e.Input, e.Output, e.Status))
	}
	return lines
}

func tree(places []Place) (lines []string) {
	for _, p := range places {
		lines = append(lines, strings.Repeat(" ", p.Depth)+p.Name)
	}
	return lines
}

func TestALongRunReadsTheSameWholeAndInParts(t *testing.T) {
	drafts := []event.Draft{request("far"), result("reversed"), request("reversed"), request("lost"), result("alone")}
	want := []string{"in far, out far, success", "in reversed, out reversed, success", "in lost, , ", ", out alone, success"}
	for i := range keptEvents / 2 {
		id := fmt.Sprint(i)
		drafts, want = append(drafts, request(id), result(id)), append(want, fmt.Sprintf("in %s, out %[1]s, success", id))
	}
	st := storetest.New(t)
	receipts := record(t, st, append(drafts, result("far"))...)

	whole := read(t, st)
	assert.Nil(t, whole.events, "the content is not kept")
	assert.True(t, slices.Equal(want, calls(t, whole)))

	var got []string
	for part, parts := 0, 1; part < parts; part++ {
		r, err := ReadPart(t.Context(), st, trace, part)
		require.NoError(t, err)
		require.Equal(t, whole.Figures, r.Figures)
		got, parts = append(got, calls(t, r)...), r.Parts
	}
	assert.True(t, slices.Equal(want, got))

	_, e, err := ReadEvent(t.Context(), st, "", receipts[len(receipts)-1].Event.ID)
	require.NoError(t, err)
	assert.Equal(t, "in far", e.Input)
}

func TestACallThatIsReportedFarApartIsOnOnePage(t *testing.T) {
	seen := func(id string) event.Draft {
		d := span(id, "", 1000, event.OK)
		d.Channel, d.Kind, d.Tool, d.CallID = event.Hook, event.ToolCall, "Read", "twice"
		d.Time = time.Unix(1100, 0)
		return d
	}
	drafts := make([]event.Draft, 3000)
	for i := range drafts {
		drafts[i] = event.Draft{Event: event.Event{Kind: event.Note}}
	}
	drafts[100], drafts[800] = seen("a"), seen("b")
	st := storetest.New(t)
	record(t, st, drafts...)

	found, parts := 0, 1
	for part := 0; part < parts; part++ {
		r, err := ReadPart(t.Context(), st, trace, part)
		require.NoError(t, err)
		parts = r.Parts
		found += len(slices.DeleteFunc(r.Steps, func(p Place) bool { return p.Kind != event.ToolCall }))
	}
	assert.Equal(t, []int{1, 6}, []int{found, parts})
}

func TestAPagerChecksTheContentOfEachPageAndSeesNewEvents(t *testing.T) {
	large := request("large")
	large.Content.Extra = strings.Repeat("x", keptBytes/2)
	st := catalog.New(t.TempDir())
	record(t, st, request("a"), large, large)
	var pager Pager
	page := func() (*Run, *Entry) {
		r, err := pager.ReadPart(t.Context(), st, trace, 0)
		require.NoError(t, err)
		return r, entries(t, r, r.Steps[:1])[0]
	}
	first, _ := page()
	again, _ := page()
	assert.Same(t, first.Steps[0].Step, again.Steps[0].Step)

	record(t, st, result("a"))
	_, step := page()
	assert.Equal(t, "out a", step.Output)
	storetest.Replace(t, st, "payloads", "out a", "out b")
	edited, _ := page()
	assert.Equal(t, catalog.Tampered, edited.Integrity())
}

func TestAnEditedResultTaintsItsCall(t *testing.T) {
	st := catalog.New(t.TempDir())
	record(t, st, request("a"), result("a"), request("b"))
	storetest.Replace(t, st, "payloads", "out a", "out b")

	r := read(t, st)
	steps := entries(t, r, r.Steps)
	assert.NotEmpty(t, steps[0].Faults())
	assert.Empty(t, steps[1].Faults())
	assert.Equal(t, catalog.Tampered, r.Integrity())
	_, _, err := Whole(t.Context(), st, trace)
	assert.ErrorAs(t, err, new(*ledger.TamperError))
}

func TestTreeShowsEverySpanOnce(t *testing.T) {
	st := storetest.New(t)
	record(t, st, span("second", "root", 3, ""), span("first", "root", 2, ""), span("root", "", 1, ""),
		span("orphan", "lost", 4, ""), span("hen", "egg", 5, ""), span("egg", "hen", 6, ""))
	assert.Equal(t, []string{"root", " first", " second", "orphan", "hen", " egg"}, tree(read(t, st).Tree()))
}

func TestAConversationHidesPlumbingButNotWhereAFailureBegan(t *testing.T) {
	call := span("call", "client", 4, event.OK)
	call.Kind, call.Tool = event.ToolCall, "call"
	st := storetest.New(t)
	record(t, st, span("root", "", 1, event.Error), span("step", "root", 2, event.Error), span("client", "root", 3, ""), call,
		span("database", "step", 5, event.Error))
	assert.Equal(t, []string{"call", "database"}, tree(read(t, st).Conversation()))
}

func TestSelectKeepsMatchingStepsInTheirSpans(t *testing.T) {
	call := span("call", "root", 2, event.Denied)
	call.Kind, call.Tool, call.Content.Input = event.ToolCall, "call", `{"reason":"\u8fd4\u91d1"}`
	st := storetest.New(t)
	record(t, st, span("root", "", 1, ""), call, span("later", "", 9, event.Error))
	r := read(t, st)
	for f, want := range map[catalog.Filter][]string{
		{Text: "返金 REASON"}:      {"root", " call"},
		{Tool: "call"}:           {"root", " call"},
		{Status: "error"}:        {"later"},
		{Since: time.Unix(9, 0)}: {"later"},
		{Agent: "other"}:         nil,
	} {
		got, err := r.Select(r.Tree(), f)
		require.NoError(t, err)
		assert.Equal(t, want, tree(got), f)
	}
}

func TestAModelsApprovalNeverHidesAPersonsRejection(t *testing.T) {
	st := storetest.New(t)
	halves := record(t, st, request("a"), result("a"))
	review := func(channel event.Channel, verdict event.Status, target string) {
		record(t, st, event.Draft{Event: event.Event{Kind: event.Review, Channel: channel, Status: verdict, Target: target, Time: time.Now()}})
	}
	standing := func() (ofRun, ofStep event.Status) {
		r := read(t, st)
		return r.Ruling.Verdict, entries(t, r, r.Steps)[0].Ruling.Verdict
	}
	review(event.CLI, event.Rejected, "")
	review(event.CLI, event.Rejected, halves[0].Event.ID)
	review(event.MCP, event.Approved, "")
	review(event.MCP, event.Approved, halves[1].Event.ID)
	ofRun, ofStep := standing()
	assert.Equal(t, []event.Status{event.Rejected, event.Rejected}, []event.Status{ofRun, ofStep})

	review(event.CLI, event.Approved, halves[1].Event.ID)
	ofRun, ofStep = standing()
	assert.Equal(t, []event.Status{event.Rejected, event.Approved}, []event.Status{ofRun, ofStep}, "a person may change a ruling")
}
