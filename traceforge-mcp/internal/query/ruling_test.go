package query

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestEachStepOfOneEventHasItsOwnRuling(t *testing.T) {
	source := func(id string) []run.Source { return []run.Source{{EventID: id, Channel: event.CLI}} }
	steps := []run.Step{
		{Kind: event.Prompt, Inferred: true, Sources: source("reply")},
		{Kind: event.ToolCall, CallID: "a", Sources: slices.Concat(source("reply"), source("result"))},
		{Kind: event.ModelCall, Sources: source("reply")},
		{Kind: event.ToolCall, CallID: "b", Sources: source("reply")},
		{Kind: event.ToolCall, Inferred: true, Sources: source("reply")},
		{Kind: event.ToolCall, Inferred: true, Sources: source("reply")},
	}
	ids := []string{"reply/prompt", "result", "reply", "reply/tool_call:b", "reply/tool_call", "reply/tool_call.2"}
	for i, want := range ids {
		id := parseStepID(want)
		review := run.Step{Kind: event.Review, Status: event.Rejected, Target: id.event, CallID: id.part, Sources: source("review")}
		r := &Run{all: append(slices.Clone(steps), review)}
		r.rule()
		assert.Equal(t, want, r.StepID(&r.all[i]))
		assert.Equal(t, map[*run.Step]*Ruling{&r.all[i]: r.Ruling}, r.rulings, want)
	}

	reported := &Run{all: []run.Step{
		{Kind: event.ModelCall, Sources: source("reply")},
		{Kind: event.ToolCall, CallID: "b", Sources: source("span")},
		{Kind: event.Review, Status: event.Approved, Target: "reply", CallID: "tool_call:b", Sources: source("review")},
	}}
	reported.rule()
	assert.Same(t, &reported.all[1], reported.Subject(&reported.all[2]), "a call that was reported after its review")
}

func TestARunIsNotApprovedWhileAStepStandsRejected(t *testing.T) {
	st := storetest.New(t)
	call := record(t, st, request("a"), result("a"))[0].Event
	review := func(verdict event.Status, target string) (*Ruling, error) {
		_, err := WriteReview(t.Context(), st, event.Draft{
			Event:   event.Event{TraceID: call.TraceID, Channel: event.CLI, Status: verdict, Target: target},
			Content: event.Content{Person: "Ada", Text: "It is " + string(verdict)},
		})
		return read(t, st).Ruling, err
	}
	for _, c := range []struct {
		verdict, want event.Status
		target        string
		ofStep        bool
	}{
		{event.Rejected, event.Rejected, call.ID, true},
		{event.Approved, event.Rejected, "", true},
		{event.Approved, event.Approved, call.ID, false},
		{event.Overridden, event.Approved, call.ID, false},
	} {
		ruling, err := review(c.verdict, c.target)
		require.NoError(t, err)
		assert.Equal(t, Ruling{Verdict: c.want, Person: "Ada", Reason: "It is " + string(c.want), OfStep: c.ofStep, Review: ruling.Review}, *ruling)
	}
	_, err := review(event.Approved, call.ID+"/tool_call:other")
	assert.ErrorIs(t, err, ledger.ErrNotFound)
}
