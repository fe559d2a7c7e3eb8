package run_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

func TestWhatNamesAndEndsARun(t *testing.T) {
	asked := func(name string) string { return agent(name) + `,"input.value":"Task of ` + name + `"` }
	const remote = `"flags":769`
	for name, c := range map[string]struct {
		spans   []span
		agent   string
		outcome event.Outcome
	}{
		"a root":           {[]span{{id: 1, end: 9, attributes: asked("a")}}, "a", event.Success},
		"a failed root":    {[]span{{id: 1, end: 9, attributes: asked("a"), more: failed}}, "a", event.Failure},
		"a cancelled root": {[]span{{id: 1, end: 9, attributes: asked("a") + `,"error.type":"CancelledError"`}}, "a", event.Ended},
		"an open root":     {[]span{{id: 1, end: -1, attributes: asked("a")}}, "a", ""},
		"open, then closed": {
			[]span{{id: 1, end: -1, attributes: asked("a")}, {id: 1, end: 9, attributes: asked("a"), more: failed}}, "a", event.Failure,
		},
		"a remote parent":  {[]span{{id: 1, parent: 7, end: 9, attributes: asked("a"), more: remote}}, "a", event.Success},
		"a missing parent": {[]span{{id: 1, parent: 7, end: 9, attributes: asked("a")}}, "a", ""},
		"its own parent":   {[]span{{id: 1, parent: 1, end: 9, attributes: asked("a")}}, "a", event.Success},
		"a circle": {
			[]span{{id: 1, parent: 2, end: 9, attributes: asked("a")}, {id: 2, parent: 1, start: 1, end: 8, attributes: asked("b")}}, "a", event.Success,
		},
		"a route above": {
			[]span{{id: 1, parent: 7, end: 9, name: "POST /", more: `"kind":2`}, {id: 2, parent: 1, start: 1, end: 8, attributes: asked("a")}}, "a", event.Success,
		},
		"another process below": {
			[]span{{id: 1, end: 9, attributes: asked("a"), more: failed}, {id: 2, parent: 1, start: 1, end: 20, attributes: asked("b"), more: remote}},
			"a", event.Failure,
		},
		"a span's name": {[]span{{id: 1, end: 9, name: "a.run", attributes: `"openinference.span.kind":"AGENT","input.value":"{\"task\":\"Task of a\"}"`}}, "a", event.Success},
		"a graph": {
			[]span{
				{id: 1, end: 9, name: "a", attributes: `"input.value":"{\"messages\":[[\"user\",\"Task of a\"]]}"`},
				{id: 2, parent: 1, start: 1, end: 8, name: "agent", attributes: `"openinference.span.kind":"AGENT","metadata":"{\"langgraph_node\":\"agent\"}"`},
			}, "a", event.Success,
		},
		"only a service": {[]span{{id: 1, end: 9, name: "job", attributes: `"input.value":"Task of shop"`}}, "shop", event.Success},
	} {
		t.Run(name, func(t *testing.T) {
			r := readSpans(t, c.spans...)
			assert.Equal(t, c.agent, r.Agent)
			assert.Equal(t, "Task of "+c.agent, r.Task)
			assert.Equal(t, c.outcome, r.Outcome)
		})
	}
}

func TestSubagentDoesNotSpeakForTheRun(t *testing.T) {
	r := readSpans(t, weatherSpans(asksTwo,
		span{id: 4, parent: 1, start: 30, end: 40, attributes: tool("sky", `{"town":"A"}`)},
		span{id: 5, parent: 4, start: 31, end: 39, attributes: agent("looker") + `,"input.value":"Look up","output.value":"Blue"`},
		span{id: 6, parent: 5, start: 32, end: 38, attributes: gpt + turnParts(`{"role":"user","content":"Look up"}`, "")})...)
	assert.Equal(t, run.Story{Task: "Weather?", Answer: "Dry in A."}, r.Story)
	assert.Equal(t, "shop", r.Agent)
	assert.Equal(t, "looker", stepsOf(r, event.ModelCall)[1].Agent)
	assert.Equal(t, []int64{1, 2}, []int64{r.Prompts, r.Agents})
}

func TestRunThatAModelReports(t *testing.T) {
	events := []event.Draft{
		sealed(event.MCP, event.Start, 0, func(d *event.Draft) { d.Content.Text, d.Content.Metadata = "Refund", `{"user_id":"u"}` }),
		sealed(event.MCP, event.Span, 1, func(d *event.Draft) { d.SpanID, d.Content.Name = "s", "checking" }),
		sealed(event.MCP, event.ToolCall, 2, func(d *event.Draft) {
			d.Tool, d.Status, d.ParentID, d.Usage.Unsplit, d.Cost, d.Priced = "find", event.TimedOut, "s", 100, 300_000, true
		}),
		sealed(event.MCP, event.Decision, 3, func(d *event.Draft) { d.Content.Text, d.Content.Action = "It is broken", "refund" }),
		sealed(event.MCP, event.End, 4, func(d *event.Draft) { d.Outcome, d.Final, d.Content.Text = event.Partial, true, "Half done" }),
		sealed(event.CLI, event.Review, 5, func(d *event.Draft) { d.Status, d.Sender = event.Approved, "lead" }),
	}
	r := read(t, events...)
	spend := run.Spend{Tokens: 100, Cost: 300_000, Guessed: 1}
	assert.Equal(t, run.Figures{
		Agent: "helper", Agents: 1, Outcome: event.Partial, Started: at(0), Ended: at(4), Latest: at(4), Channels: []event.Channel{event.CLI, event.MCP},
		Counts: run.Counts{Spans: 1, ToolCalls: 1, Decisions: 1, Reviews: 1, Errors: 1, Spend: spend},
		Tools:  map[string]run.Counts{"find": {ToolCalls: 1, Errors: 1, Spend: spend}},
		Subtotals: []run.Subtotal{
			{Group: run.Group{Time: epoch, Agent: "helper"}, Counts: run.Counts{Spans: 1, Decisions: 1, Reviews: 1}},
			{Group: run.Group{Time: epoch, Agent: "helper", Tool: "find"}, Counts: run.Counts{ToolCalls: 1, Errors: 1, Spend: spend}},
		},
	}, r.Figures)
	assert.Equal(t, run.Story{
		Task: "Refund", Answer: "Half done", User: "u", Users: []string{"u"}, Verdicts: []event.Status{event.Approved},
	}, r.Story)
	assert.Equal(t, r.Figures, readErased(events).Figures)
}

func readErased(drafts []event.Draft) *run.Run {
	r := run.NewReader(run.Whole)
	for _, d := range seal(drafts) {
		r.Add(&d.Event, nil)
	}
	return r.Run()
}

func TestLabelsSpeakForErasedSpans(t *testing.T) {
	events := drafts(t, span{id: 1, end: 100, attributes: agent("a") + tokens(10, 1)},
		span{id: 2, parent: 1, start: 10, end: 20, attributes: gpt + tokens(10, 1)},
		span{id: 3, parent: 2, start: 11, end: 19, attributes: gpt + tokens(10, 1)},
		span{id: 4, parent: 1, start: 30, end: 40, attributes: tool("t", "{}"), more: failed})
	want, erased := read(t, events...), readErased(events)
	assert.Equal(t, want.Counts, erased.Counts)
	assert.Equal(t, []any{"a", event.Success, run.Story{}}, []any{erased.Agent, erased.Outcome, erased.Story})
	assert.True(t, erased.Steps[0].Sources[0].Erased)
}

func TestStartOpensARunAgain(t *testing.T) {
	events := []event.Draft{
		sealed(event.Proxy, event.Start, 0, nil),
		sealed(event.Proxy, event.End, 5, func(d *event.Draft) { d.Outcome = event.Ended }),
		sealed(event.Proxy, event.Start, 9, nil),
	}
	assert.Equal(t, event.Ended, read(t, events[:2]...).Outcome)
	assert.Empty(t, read(t, events...).Outcome)
}

func TestSendersOfARun(t *testing.T) {
	from := func(sender string) event.Draft {
		return sealed(event.MCP, event.Decision, 0, func(d *event.Draft) { d.Sender = sender })
	}
	assert.Nil(t, read(t, from("")).Senders)
	assert.Equal(t, []string{"", "a", "b"}, read(t, from("b"), from(""), from("a"), from("b")).Senders)
}

func TestHealthCheckIsHousekeepingUnlessItCalls(t *testing.T) {
	check := span{id: 1, end: 9, name: "GET /health"}
	r := readSpans(t, check)
	assert.Equal(t, []any{true, event.Success}, []any{r.Housekeeping, r.Outcome})
	assert.False(t, readSpans(t, check, span{id: 2, parent: 1, end: 1, attributes: gpt}).Housekeeping)
}

func TestRunsOwnErrorAndRelease(t *testing.T) {
	call := span{id: 2, parent: 1, start: 1, end: 2, attributes: tool("t", "{}"), more: `"status":{"code":2,"message":"the tool's"}`}
	r := readSpans(t, span{id: 1, end: 9, more: `"status":{"code":2,"message":"the run's"}`}, call)
	assert.Equal(t, "the run's", r.Error)
	assert.Empty(t, readSpans(t, span{id: 1, end: 9}, call).Error)

	d := span{id: 1, end: 9}.draft(t)
	d.Content.Metadata = strings.Replace(d.Content.Metadata, `"service.name"`, `"service.version":"1.5","service.name"`, 1)
	assert.Equal(t, "1.5", read(t, d).Release)
}

func TestScores(t *testing.T) {
	score := func(name, value string) string {
		return `"gen_ai.evaluation.name":"` + name + `","gen_ai.evaluation.score.value":` + value + `,"gen_ai.evaluation.explanation":"Why"`
	}
	const name = "gen_ai.evaluation.result"
	r := read(t, append(drafts(t,
		span{id: 1, end: 9, attributes: gpt, more: `"events":[{"name":"` + name + `","attributes":{` + score("relevance", "0.5") + `}}]`}),
		logRecord(1, 20, name, `"attributes":{`+score("thumbs", "1")+`}`),
		logRecord(1, 30, name, `"attributes":{`+score("thumbs", "0")+`,"gen_ai.evaluation.score.label":"down"}`),
		logRecord(1, 40, "other", `"attributes":{`+score("none", "1")+`}`))...)
	assert.Equal(t, []run.Score{{Name: "relevance", Value: new(0.5)}, {Name: "thumbs", Label: "down", Value: new(0.0)}}, r.Scores)
	assert.Equal(t, []any{event.Success, at(9)}, []any{r.Outcome, r.Ended})
	note := r.Steps[1]
	assert.Equal(t, []any{"Why", "relevance", spanID(1), false}, []any{note.Text, note.Score.Name, note.ParentID, note.Plumbing})
}
