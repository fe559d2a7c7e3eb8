package query

import (
	"context"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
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

// Verdicts returns what a reviewer can rule.
func Verdicts() []event.Status {
	return []event.Status{event.Approved, event.Rejected, event.Overridden, event.Stopped}
}

// TraceToReview returns the id of the trace in which to record a review of a run,
// or of the event of it with the id target if that is not empty. A session has
// several traces, and a review goes in the same one as its event.
func TraceToReview(ctx context.Context, st *catalog.Store, id, target string) (string, error) {
	s, err := st.Find(ctx, id)
	if err != nil {
		return "", err
	}
	if target == "" {
		return s.Traces[ownTrace(&s)].ID, nil
	}
	_, traceID, _, err := st.RunOfEvent(ctx, target)
	if err == nil && !slices.Contains(s.TraceIDs(), traceID) {
		err = ledger.EventNotFound(target)
	}
	return traceID, err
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
