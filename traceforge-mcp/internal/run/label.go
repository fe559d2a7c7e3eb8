package run

import (
	"cmp"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// Label seals in d what its content says on arrival: its kind, names, status,
// usage and any stated cost, so that a bundle speaks for itself. It is for a
// span, a log record, an entry of a logged conversation and a call that a gateway saw.
// A log record stays a note.
func Label(d *event.Draft) {
	f := coding.Read(&d.Event, &d.Content, nil)
	declared := func(name string) string { // a name taken from content is not sealed
		if name == f.StandIn {
			return ""
		}
		return id(name)
	}
	d.Agent = cmp.Or(declared(f.Agent), id(f.Service), d.Agent)
	d.Usage, d.Cost, d.Priced, d.Stated = f.Usage, f.Cost, f.Priced, f.Stated
	d.Extras, d.Joins = f.Extras, f.Joins
	if f.Kind == event.ModelCall || f.Usage.Total() > 0 {
		d.Model, d.Provider, d.Tier = id(f.ModelName), id(f.Provider), id(f.Tier)
	}
	switch {
	case f.Logged && d.SpanID == "":
		d.Kind, d.Status, d.Root, d.Outcome, d.Tool = f.Kind, f.Status, f.Opens, f.Outcome, id(f.Tool)
		if f.Kind != event.ModelCall {
			d.Model = ""
		}
		return
	case d.SpanID == "":
		d.TraceID = cmp.Or(f.TraceID, d.TraceID) // a log record may be about another trace
		return
	}
	d.Kind, d.Status, d.Phase, d.Outcome = f.Kind, f.Status, f.Phase, f.Outcome
	if f.Adds {
		d.Kind = event.Span
	} else if f.Kind == event.ToolCall {
		d.Tool, d.CallID = declared(f.Tool), id(f.CallID)
	}
	d.Root = f.ParentID == "" || f.ParentID == f.SpanID
	if d.Root && f.Form == dialect.Span && f.Phase != event.Request {
		d.Outcome = outcomeOf(f.Status)
	}
}
