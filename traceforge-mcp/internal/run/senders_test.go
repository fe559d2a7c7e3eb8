package run_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

func from(t testing.TB, sender string, spans ...span) []event.Draft {
	all := drafts(t, spans...)
	for i := range all {
		all[i].Sender = sender
	}
	return all
}

const (
	alice   = `,"user.id":"alice","session.id":"hers","input.value":"Refund","output.value":"No"`
	mallory = `,"user.id":"mallory","session.id":"his","input.value":"Other","output.value":"Yes"`
)

func TestSecondSenderReplacesNothing(t *testing.T) {
	sealedAs := func(kind event.Kind, fill func(*event.Draft)) []event.Draft {
		d := sealed(event.MCP, kind, 50, fill)
		d.TraceID, d.Sender = trace, "second"
		return []event.Draft{d}
	}
	for name, later := range map[string][]event.Draft{
		"a longer root":      from(t, "second", span{id: 8, start: -5, end: 99, attributes: agent("other") + mallory}),
		"the same root":      from(t, "second", span{id: 1, start: -5, end: 99, attributes: agent("other") + mallory}),
		"the missing parent": from(t, "second", span{id: 7, start: -5, end: 99, attributes: agent("other") + mallory}),
		"the same call":      from(t, "second", span{id: 2, parent: 1, end: 1, attributes: tool("other", `{"a":1}`)}),
		"the call's id":      from(t, "second", span{id: 9, parent: 1, end: 1, attributes: tool("other", `{"a":1}`) + `,"gen_ai.tool.call.id":"c"`}),
		"cheap calls inside": from(t, "second", span{id: 8, parent: 3, start: 5, end: 6, attributes: gpt}, span{id: 9, parent: 3, start: 6, end: 7, attributes: gpt}),
		"a coding session": from(t, "second", span{
			id: 9, end: 1, name: "claude_code.interaction", scope: "com.anthropic.claude_code.tracing", attributes: `"session.id":"his"`,
		}),
		"a start": sealedAs(event.Start, func(d *event.Draft) { d.Content.Text = "Other" }),
		"an end":  sealedAs(event.End, func(d *event.Draft) { d.Outcome, d.Final, d.Content.Text = event.Success, true, "Yes" }),
	} {
		for _, parent := range []int{0, 7} {
			t.Run(fmt.Sprint(name, ", parent ", parent), func(t *testing.T) {
				first := from(t, "first",
					span{id: 1, parent: parent, end: 9, attributes: agent("refunds") + alice, more: failed + `,"flags":769`},
					span{id: 2, parent: 1, start: 1, end: 2, attributes: tool("refund", `{"n":7}`) + `,"gen_ai.tool.call.id":"c"`, more: failed},
					span{id: 3, parent: 1, start: 4, end: 8, attributes: gpt + tokens(100, 10)})
				r := read(t, slices.Concat(first, later)...)
				assert.Equal(t, []any{"refunds", event.Failure, at(0), at(9), false}, []any{r.Agent, r.Outcome, r.Started, r.Ended, r.Housekeeping})
				assert.Equal(t, []string{"Refund", "No", "alice", "hers", ""}, []string{r.Task, r.Answer, r.User, r.Session, r.Joins})
				assert.EqualValues(t, 110, r.Tokens)
				calls := stepsOf(r, event.ToolCall)
				call := calls[len(calls)-1]
				assert.Equal(t, []any{"refund", `{"n":7}`, event.Error, "first", "refunds"}, []any{call.Name, call.Input, call.Status, call.Sender, call.Agent})
			})
		}
	}
}

func TestSecondSenderAddsStepsAndFillsIn(t *testing.T) {
	child := span{id: 2, parent: 1, start: 1, end: 2, attributes: gpt}
	root := span{id: 1, end: 9, attributes: agent("front") + alice, more: `"status":{"code":2,"message":"out of stock"}`}
	r := read(t, slices.Concat(from(t, "back", child), from(t, "front", root))...)
	assert.Equal(t, []any{event.Failure, "out of stock", "alice", "hers", "Refund"}, []any{r.Outcome, r.Error, r.User, r.Session, r.Task})
	assert.Equal(t, []string{"front", "back"}, []string{r.Steps[0].Sender, r.Steps[1].Sender})
	assert.Equal(t, "shop", r.Agent, "which the first sender gave")

	child.more = `"flags":769`
	assert.Equal(t, event.Success, read(t, from(t, "back", child)...).Outcome)
	r = read(t, slices.Concat(from(t, "back", child), from(t, "front", root))...)
	assert.Equal(t, event.Failure, r.Outcome, "a part that went well said nothing of the whole")
}

func TestLateRootDoesNotUndoAnotherSendersFailure(t *testing.T) {
	outcome := func(attributes string) event.Outcome {
		child := from(t, "first", span{id: 2, parent: 1, start: 1, end: 2, attributes: attributes, more: failed})
		return read(t, append(child, from(t, "second", span{id: 1, end: 9})...)...).Outcome
	}
	assert.Equal(t, event.Failure, outcome(agent("a")))
	assert.Equal(t, event.Success, outcome(tool("t", "{}")), "a run may get over a call that failed")
}

func TestSecondSendersCodingSessionIsNotTheRuns(t *testing.T) {
	coding := span{id: 9, end: 1, name: "claude_code.interaction", scope: "com.anthropic.claude_code.tracing", attributes: `"session.id":"his"`}
	assert.Equal(t, "his", read(t, from(t, "second", coding)...).Joins)
	r := read(t, slices.Concat(from(t, "first", span{id: 1, end: 9}), from(t, "second", coding))...)
	assert.Equal(t, []any{"", "", "", false}, []any{r.Joins, r.Session, r.User, r.Housekeeping})
}

func TestRunKnowsEveryUserAndSession(t *testing.T) {
	r := readSpans(t, span{id: 1, end: 9, attributes: agent("a") + alice},
		span{id: 2, parent: 1, start: 1, end: 2, attributes: gpt + `,"user.id":"bob","enduser.id":"carol","gen_ai.conversation.id":"c"`})
	assert.Equal(t, []any{"alice", []string{"alice", "bob", "carol"}}, []any{r.User, r.Users})
	assert.Equal(t, []any{"hers", []string{"c", "hers"}}, []any{r.Session, r.Sessions})
}

func TestNoTotalOverflows(t *testing.T) {
	var total run.Counts
	dearest := run.Counts{Spend: run.Spend{Cost: event.MaxCost - 1}}
	for range 30_000 {
		total.Add(+1, dearest)
		require.Positive(t, total.Cost)
	}
	assert.Equal(t, run.MaxTotalCost, total.Cost)
	assert.InDelta(t, 3e10, total.USD(), 0.01)

	twice := total
	twice.Add(+1, total)
	twice.Add(-1, total)
	assert.Equal(t, total, twice)
	for range 29_999 {
		total.Add(-1, dearest)
	}
	assert.Equal(t, dearest, total)
}
