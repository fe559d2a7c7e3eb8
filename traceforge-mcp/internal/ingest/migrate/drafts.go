package migrate

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// drafts returns a trace's events in the order in which they happened, so that
// the store marks as late what followed the end. Within one millisecond, which
// is all that the database can tell apart, the end comes last.
func (t traceRows) drafts(traceID string) []event.Draft {
	var start, rest []event.Draft
	var started time.Time
	build := func(r row, kind event.Kind, key, timeColumn string, fill func(*event.Draft, *cells)) event.Draft {
		c := &cells{row: r}
		delete(r, "trace_id")
		d := event.Draft{
			Event: event.Event{
				TraceID: traceID, Kind: kind, Channel: event.Import, Time: cmp.Or(c.time(timeColumn), started),
			},
			Key: key,
		}
		fill(&d, c)
		d.Content.Extra = c.leftOver()
		return d
	}

	var ending row
	for _, r := range t.traces {
		ending = splitEnding(r)
		start = append(start, build(r, event.Start, "traces row", "started_at", fillStart))
		started = start[0].Time
	}
	for _, r := range t.spans {
		rest = append(rest, build(r, event.Span, "spans row "+r["span_id"], "started_at", fillSpan))
	}
	for _, r := range t.toolCalls {
		rest = append(rest, build(r, event.ToolCall, takeKey("tool_calls", r), "timestamp", fillToolCall))
	}
	for _, r := range t.decisions {
		rest = append(rest, build(r, event.Decision, takeKey("decisions", r), "timestamp", fillDecision))
	}
	if ending != nil {
		rest = append(rest, build(ending, event.End, "traces row", "ended_at", fillEnd))
	}
	slices.SortStableFunc(rest, func(a, b event.Draft) int { return a.Time.Compare(b.Time) })
	return append(start, rest...)
}

// takeKey names a numbered row. Its time is part of the name, because two
// copies of a database give the same number to different rows.
func takeKey(table string, r row) string {
	defer delete(r, "id")
	return table + " row " + r["id"] + " at " + r["timestamp"]
}

// splitEnding moves the columns that tell how a trace ended to a row of their
// own. It returns nil for a trace that is active.
func splitEnding(trace row) row {
	if trace["status"] == "active" && trace["ended_at"] == "" {
		delete(trace, "status")
		return nil
	}
	ending := row{}
	for _, column := range []string{"status", "ended_at", "outcome", "summary", "error"} {
		if value, ok := trace[column]; ok {
			ending[column] = value
			delete(trace, column)
		}
	}
	return ending
}

func fillStart(d *event.Draft, c *cells) {
	d.Agent = c.name("agent_id")
	d.Content.Text, d.Content.Metadata = c.text("task_description"), c.text("metadata_json")
}

func fillSpan(d *event.Draft, c *cells) {
	d.SpanID, d.ParentID = c.name("span_id"), c.name("parent_span_id")
	d.Content.Name, d.Content.Metadata = c.text("span_name"), c.text("metadata_json")
	oneOf(c, "status", "active") // which every span is
}

func fillToolCall(d *event.Draft, c *cells) {
	d.Tool, d.ParentID = c.name("tool_name"), c.name("span_id")
	d.Status = oneOf(c, "status", event.OK, event.Error, event.TimedOut)
	d.Usage.Unsplit = int64(c.number("tokens_used", event.MaxTokens))
	ms := c.number("duration_ms", float64(event.MaxDuration.Milliseconds()))
	d.Duration = time.Duration(math.Round(ms * float64(time.Millisecond)))
	d.Content.Input, d.Content.Output = c.text("args_json"), c.text("result_preview")
}

func fillDecision(d *event.Draft, c *cells) {
	d.ParentID = c.name("span_id")
	d.Content.Action, d.Content.Text, d.Content.Confidence = c.text("decision"), c.text("rationale"), c.text("confidence")
	alternatives := []byte(c.row["alternatives_json"])
	if json.Unmarshal(alternatives, &d.Content.Alternatives) == nil {
		delete(c.row, "alternatives_json")
	} else if json.Unmarshal(alternatives, &d.Content.Alternatives, jsontext.AllowInvalidUTF8(true)) != nil {
		d.Content.Alternatives = nil
	}
}

func fillEnd(d *event.Draft, c *cells) {
	outcome := oneOf(c, "outcome", event.Success, event.Failure, event.Partial, event.Timeout)
	oneOf(c, "status", outcome) // which repeats it
	d.Outcome, d.Final, d.Content.Text = cmp.Or(outcome, event.Ended), true, c.text("summary")
}
