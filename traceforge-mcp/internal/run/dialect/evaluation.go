package dialect

import (
	"math"
	"strconv"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// EvaluationEvent is the name of the event in which [genAI] gives a score.
const EvaluationEvent = "gen_ai.evaluation.result"

// evaluation reads that event, whether it is a log record, an event in the span that
// it is about, or a span of its own where an SDK can send no events.
var evaluation = convention{
	owns: func(r *record) bool { return r.form != Sealed },
	finish: func(r *record, f *Facts) {
		switch {
		case r.form == Log && r.name() == EvaluationEvent:
			f.score(r.attributes)
		case r.form == Span && r.get("gen_ai.evaluation.name") != "":
			f.scoreSpan(r.attributes, f.ParentID)
		}
		for _, e := range r.events {
			if e.name == EvaluationEvent {
				f.scoreSpan(e.attributes, f.SpanID)
			}
		}
	},
}

// scoreSpan adds a note that scores the span with the given id.
func (f *Facts) scoreSpan(as attributes, id string) {
	note := f.Note()
	note.ParentID, note.Time = id, f.Time.Add(f.Duration)
	note.score(as)
	f.More = append(f.More, note)
}

// score makes f, a note, the result of an evaluation.
func (f *Facts) score(as attributes) {
	f.Kind, f.Name, f.Plumbing = event.Note, EvaluationEvent, false
	f.Text, f.ResponseID = as.get("gen_ai.evaluation.explanation"), as.get("gen_ai.response.id")
	f.Score = &Score{Name: as.get("gen_ai.evaluation.name"), Label: as.get("gen_ai.evaluation.score.label")}
	value, err := strconv.ParseFloat(as.get("gen_ai.evaluation.score.value"), 64)
	if err == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
		f.Score.Value = &value
	}
	if failure := as.get("error.type"); failure != "" {
		f.Status, f.Error = event.Error, failure
	}
}
