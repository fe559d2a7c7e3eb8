package dialect

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// traceforge is what the recorder's own export adds to a span, as docs/keep/fleet.md
// describes. A span that it had received is read as its first sender wrote it.
var traceforge = convention{
	names: names{
		cost:   {"traceforge.cost_usd"},
		input:  {"traceforge.input"},
		output: {"traceforge.output"},
	},
	owns: func(r *record) bool { return r.form == Span && r.get("traceforge.kind", "traceforge.cost_usd") != "" },
	finish: func(r *record, f *Facts) {
		if r.scope == "traceforge-mcp" && r.get("traceforge.kind") != "" {
			restore(r, f)
		}
	},
}

// restore reads a span that stands for an event which was none. A review or an
// erasure becomes a note: those are made here, never received.
func restore(r *record, f *Facts) {
	e := event.Event{
		TraceID: f.TraceID, Seq: f.Seq, Channel: f.Channel, Time: f.Time,
		Duration: f.Duration, SpanID: f.SpanID, ParentID: f.ParentID,
		Agent: f.Agent, Model: f.ModelName, Provider: f.Provider, Tier: f.Tier,
		Usage: f.Usage, Extras: f.Extras, Cost: f.Cost, Priced: f.Priced, Stated: f.Stated,
	}
	e.Kind = cmp.Or(oneOf(r.get("traceforge.kind"), event.Start, event.Span, event.ToolCall, event.ModelCall,
		event.Prompt, event.Decision, event.End), event.Note)
	e.Status = oneOf(r.get("traceforge.status"), event.OK, event.Error, event.TimedOut, event.Denied,
		event.Cancelled, event.Incomplete, event.Unanswered)
	e.Outcome = oneOf(r.get("traceforge.outcome"),
		event.Success, event.Failure, event.Partial, event.Timeout, event.Ended)
	e.Phase = oneOf(r.get("traceforge.phase"), event.Request, event.Result)
	e.Channel = cmp.Or(event.Channel(r.get("traceforge.channel")), e.Channel)
	e.Tool, e.CallID, e.Root = r.said[tool], r.said[callID], e.ParentID == ""
	c := event.Content{
		Name: r.name(), Text: r.get("traceforge.text"), Action: r.get("traceforge.action"),
		Input: cmp.Or(r.said[arguments], r.said[input]), Output: cmp.Or(r.said[result], r.said[output]),
		Metadata: r.get("traceforge.metadata"), Confidence: r.get("traceforge.confidence"),
	}
	for alternative := range gjson.Parse(r.get("traceforge.alternatives")).Values() {
		c.Alternatives = append(c.Alternatives, alternative.Str)
	}
	*f = Facts{Report: reportOf(&e), Tool: e.Tool}
	f.Name, f.Timed = c.Name, e.Channel == event.Gateway && e.Kind == event.ModelCall
	sealed := &record{Event: &e, content: &c, attributes: attributesOf(gjson.Parse(c.Metadata)), pool: r.pool}
	if isLogged(sealed) {
		readLogged(sealed, f)
	} else {
		readSealed(sealed, f)
		f.Tool = e.Tool
	}
	f.Channel = r.Channel
	if f.Kind == event.End && f.Outcome != event.Ended {
		f.Answer = c.Text
	}
}

// oneOf returns value if it is among known, and otherwise "".
func oneOf[T ~string](value string, known ...T) T {
	if slices.Contains(known, T(value)) {
		return T(value)
	}
	return ""
}
