package sheet

import (
	"io"
	"iter"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
)

// WriteCalls writes a row of headings, and then a row for each call as it comes.
func WriteCalls(out io.Writer, calls iter.Seq2[*query.Call, error]) error {
	return write(out, callColumns, calls)
}

type call = *query.Call

// CallColumns returns the columns of a list of calls.
func CallColumns() []Column[call] { return slices.Clone(callColumns) }

var callColumns = []Column[call]{
	{"time", func(c call) Cell {
		return onlyIf(!c.Time.IsZero(), Cell{Text: c.Time.UTC().Format(catalog.TimeLayout)})
	}},
	{"trace_id", func(c call) Cell { return Cell{Text: c.Run.ID} }},
	{"event_id", func(c call) Cell { return Cell{Text: c.EventID} }},
	{"agent_id", func(c call) Cell { return Cell{Text: c.Agent} }},
	{"user_id", func(c call) Cell { return Cell{Text: c.Run.User} }},
	{"sender", func(c call) Cell { return Cell{Text: c.Sender} }},
	{"project", func(c call) Cell { return Cell{Text: c.Run.Project} }},
	{"type", func(c call) Cell { return Cell{Text: string(c.Kind)} }},
	{"tool_name", func(c call) Cell { return onlyIf(c.Kind == event.ToolCall, Cell{Text: c.Name}) }},
	{"model", func(c call) Cell { return onlyIf(c.Kind == event.ModelCall, Cell{Text: c.Name}) }},
	{"target", func(c call) Cell { return Cell{Text: c.Target} }},
	{"status", func(c call) Cell { return Cell{Text: string(c.Status)} }},
	{"duration_ms", func(c call) Cell { return onlyIf(c.Duration > 0, milliseconds(c.Duration)) }},
	{"tokens", func(c call) Cell { return onlyIf(c.Tokens > 0, count(c.Tokens)) }},
	{"cost_usd", func(c call) Cell {
		if c.Cost == nil {
			return Cell{IsNumber: true}
		}
		return decimal(float64(*c.Cost) / 1e9) // not rounded, so that many add up to their total
	}},
	{"cost_basis", func(c call) Cell { return onlyIf(c.Guessed, Cell{Text: "guess"}) }},
	{"review", func(c call) Cell { return Cell{Text: string(c.Verdict)} }},
	{"integrity", func(c call) Cell { return onlyIf(c.Tampered, Cell{Text: catalog.Tampered}) }},
}
