package run_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

func TestNameFromContentIsNeverSealed(t *testing.T) {
	const secret = "jane.doe"
	for name, s := range map[string]span{
		"a root":              {name: secret},
		"an agent's span":     {name: secret, attributes: `"openinference.span.kind":"AGENT"`},
		"invoke_agent":        {name: "invoke_agent " + secret, attributes: `"gen_ai.operation.name":"invoke_agent"`},
		"a tool's span":       {name: secret, attributes: `"langfuse.observation.type":"tool"`},
		"execute_tool":        {name: "execute_tool " + secret, attributes: `"gen_ai.operation.name":"execute_tool"`},
		"a call through MCP":  {name: "tools/call " + secret, attributes: `"mcp.method.name":"tools/call"`},
		"a name in the input": {scope: "x.llama_index", attributes: `"input.value":"current_agent_name='` + secret + `'"`},
	} {
		t.Run(name, func(t *testing.T) {
			s.id, s.end = 1, 9
			events := drafts(t, s, span{id: 2, parent: 1, start: 1, end: 2, attributes: gpt + tokens(10, 1)})
			for i := range events {
				if name == "a root" {
					events[i].Content.Metadata = strings.Replace(events[i].Content.Metadata, "service.name", "other", 1)
				}
				assert.NotContains(t, fmt.Sprint(events[i].Event), secret)
			}
			r := read(t, events...)
			assert.Contains(t, fmt.Sprint(r.Figures), secret, "until it is erased")
			assert.NotContains(t, fmt.Sprint(r.Lasting()), secret)
			assert.Equal(t, r.Counts, r.Lasting().Counts)
		})
	}

	r := readSpans(t, span{id: 1, end: 9, name: "invoke_agent a", attributes: agent("a")},
		span{id: 2, parent: 1, start: 1, end: 2, name: "execute_tool t", attributes: tool("t", "{}")})
	assert.Equal(t, r.Figures, r.Lasting(), "names that were given as names")
}

// erase returns the figures of a run that was erased after its first n events.
func erase(sealed run.Figures, events []event.Draft, n int) run.Figures {
	events = seal(events)
	then, now := run.NewReader(run.Brief), run.NewReader(run.Brief)
	for i, d := range events {
		if i < n {
			then.Add(&d.Event, nil)
			now.Add(&d.Event, nil)
		} else {
			now.Add(&d.Event, &d.Content)
		}
	}
	return run.AfterErasure(sealed, then.Run().Figures, now.Run().Figures)
}

func TestRunThatGoesOnAfterItsErasure(t *testing.T) {
	events := drafts(t, span{id: 2, parent: 1, start: 1, end: 2, attributes: gpt + tokens(10, 1) + turnParts(question, asksTwo)},
		span{id: 3, parent: 1, start: 3, end: 4, attributes: gpt + tokens(20, 2)},
		span{id: 1, end: 9, attributes: agent("a") + tokens(30, 3)})
	sealed := read(t, events[:1]...).Lasting()
	assert.Equal(t, sealed, erase(sealed, events[:1], 1))

	got, want := erase(sealed, events, 1), read(t, events...)
	assert.Equal(t, want.Counts, got.Counts)
	assert.Equal(t, []any{"a", event.Success, at(0)}, []any{got.Agent, got.Outcome, got.Started})

	sealed = run.Figures{Housekeeping: true, Subtotals: []run.Subtotal{}}
	assert.False(t, erase(sealed, events, 0).Housekeeping, "it was erased before it did anything")
}

func TestSpanNamesThatVersion1SealedAreNotShown(t *testing.T) {
	events := drafts(t, span{id: 1, end: 9}, span{id: 2, parent: 1, end: 1, attributes: tool("Look up jane@example.com", "{}")},
		span{id: 3, parent: 1, start: 2, end: 3, attributes: tool("refund", "{}")})
	one := run.Counts{ToolCalls: 1}
	old := run.Figures{
		Agent: "Refund for jane@example.com", Started: at(0), Counts: run.Counts{Spans: 3, ToolCalls: 2},
		Tools: map[string]run.Counts{"Look up jane@example.com": one, "refund": one},
	}
	got := erase(old, events, 3)
	assert.NotContains(t, fmt.Sprint(got, readErased(events).Steps), "jane")
	assert.Equal(t, []any{"shop", old.Counts, map[string]run.Counts{"refund": one}}, []any{got.Agent, got.Counts, got.Tools})
}

func TestCostBelongsToTheTimeAndTheAgentOfTheCall(t *testing.T) {
	const day = 24 * 3_600_000
	r := readSpans(t, span{id: 1, end: 2 * day, attributes: agent("router") + tokens(30, 3)},
		span{id: 2, parent: 1, start: 1, end: 2, attributes: gpt + tokens(10, 1)},
		span{id: 3, parent: 1, start: day, end: day + 9, attributes: agent("helper")},
		span{id: 4, parent: 3, start: day + 1, end: day + 2, attributes: gpt + tokens(20, 2)})
	var rows []string
	for _, row := range slices.DeleteFunc(r.Subtotals, func(row run.Subtotal) bool { return row.Tokens == 0 }) {
		rows = append(rows, fmt.Sprint(row.Time.Format(time.DateTime), " ", row.Agent, " ", row.Model, " ", row.Tokens))
	}
	assert.Equal(t, []string{"2026-03-01 12:00:00 router gpt-4o 11", "2026-03-02 12:00:00 helper gpt-4o 22"}, rows)
	assert.Equal(t, at(day+1), r.Latest)
	for i, delegated := range []bool{false, false, true, true} {
		assert.Equal(t, delegated, r.Steps[i].Delegated, i)
	}
}
