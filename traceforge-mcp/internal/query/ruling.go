package query

import (
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Ruling is a reviewer's verdict on a run, or on one of its steps.
type Ruling struct {
	Verdict event.Status
	// Reported says that a model reported the review. Otherwise a person made it.
	Reported bool
	// Review is the step that records it.
	Review *run.Step
}

// rule finds the ruling that stands on the run and on each step. That is the
// latest one, except that what a model reports never replaces what a person
// entered.
func (r *Run) rule() {
	standing := map[string]*Ruling{} // by the id of the event ruled on
	for _, step := range r.Steps {
		if step.Kind != event.Review {
			continue
		}
		later := &Ruling{step.Status, step.Sources[0].Channel == event.MCP, step.Step}
		standing[step.Target] = standing[step.Target].overruledBy(later)
	}
	r.Ruling, r.rulings = standing[""], map[*run.Step]*Ruling{}
	for _, step := range r.Steps {
		for _, source := range step.Sources {
			if ruling := standing[source.EventID]; ruling != nil && source.EventID != "" && !step.Inferred {
				r.rulings[step.Step] = r.rulings[step.Step].overruledBy(ruling)
			}
		}
	}
}

// overruledBy returns whichever of two rulings stands. r may be nil.
func (r *Ruling) overruledBy(other *Ruling) *Ruling {
	switch {
	case r == nil, r.Reported && !other.Reported:
		return other
	case r.Reported != other.Reported, other.Review.Time.Before(r.Review.Time):
		return r
	}
	return other
}
