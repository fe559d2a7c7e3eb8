package query

import (
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Ruling is a reviewer's verdict on a run, or on one of its steps.
type Ruling struct {
	Verdict        event.Status
	Person, Reason string
	// Reported says that a model reported the review. Otherwise a person made it.
	Reported bool
	// OfStep says that it is about one step, not the whole run.
	OfStep bool
	// Review is the step that records it.
	Review *run.Step
}

// Subject returns the step that a review is about. It is nil for a review of the whole
// run, and for one of a step that was not read or has been erased.
func (r *Run) Subject(review *run.Step) *run.Step { return r.subjects[review] }

// rule finds the ruling that stands on the run and on each step. That is the latest one,
// except that what a model reports never replaces what a person entered.
func (r *Run) rule() {
	var reviews []*run.Step
	reviewed := map[string]bool{}
	for i := range r.all {
		if step := &r.all[i]; step.Kind == event.Review {
			reviews, reviewed[step.Target] = append(reviews, step), true
		}
	}
	index := indexSteps(r.all, func(eventID string) bool { return reviewed[eventID] })

	r.Ruling, r.rulings, r.subjects = nil, map[*run.Step]*Ruling{}, map[*run.Step]*run.Step{}
	lost := map[stepID]*Ruling{} // on steps that are no longer to be seen
	for _, review := range reviews {
		id := stepID{review.Target, review.CallID}
		later := &Ruling{
			Verdict: review.Status, Person: review.Person, Reason: review.Text,
			Reported: review.Sources[0].Channel == event.MCP, OfStep: id.event != "", Review: review,
		}
		if !later.OfStep {
			r.Ruling = r.Ruling.overruledBy(later)
		} else if subject := index.find(id, r.all); subject != nil {
			r.rulings[subject], r.subjects[review] = r.rulings[subject].overruledBy(later), subject
		} else {
			lost[id] = lost[id].overruledBy(later)
		}
	}
	if r.Ruling != nil && r.Ruling.Verdict != event.Approved {
		return
	}
	var objection *Ruling
	for _, review := range reviews {
		standing := r.rulings[r.subjects[review]]
		if standing == nil {
			standing = lost[stepID{review.Target, review.CallID}]
		}
		if standing != nil && (standing.Verdict == event.Rejected || standing.Verdict == event.Stopped) {
			objection = objection.overruledBy(standing)
		}
	}
	if objection != nil {
		r.Ruling = objection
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

// readRulings gives each ruling that stands its person and its reason, which the steps
// of a long run lack.
func (r *Run) readRulings() error {
	var reviews []Place
	standing := map[*run.Step]*Ruling{}
	add := func(ruling *Ruling) {
		if ruling != nil {
			reviews, standing[ruling.Review] = append(reviews, Place{Step: ruling.Review}), ruling
		}
	}
	add(r.Ruling)
	for _, ruling := range r.rulings {
		add(ruling)
	}
	for e, err := range r.Entries(reviews) {
		if err != nil {
			return err
		}
		standing[e.Place.Step].Person, standing[e.Place.Step].Reason = e.Person, e.Text
	}
	return nil
}
