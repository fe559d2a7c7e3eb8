package query

import (
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// FromBundle returns the run that a checked bundle holds.
func FromBundle(b *catalog.Bundle) (*Run, error) {
	r := newRun(nil, b.Summary)
	r.Signed, r.Parts, r.events = b.Signed, 1, map[eventKey]*Event{}
	r.Task, r.Answer, r.Error = b.Reading.Task, b.Reading.Answer, b.Reading.Error

	type call struct{ trace, id string }
	halves := map[call]*Event{} // the first of each
	for _, stored := range b.Events {
		e := &Event{Event: stored.Event, Content: stored.Content}
		r.events[e.key()] = e
		if e.Phase != event.Request && e.Phase != event.Result {
			continue
		}
		first := halves[call{e.TraceID, e.CallID}]
		if first == nil {
			halves[call{e.TraceID, e.CallID}] = e
		} else if first.Phase != e.Phase && first.partner == 0 {
			first.partner, e.partner = e.Seq, first.Seq
		}
	}
	r.setSteps(b.Reading)
	return r, r.readEnds()
}
