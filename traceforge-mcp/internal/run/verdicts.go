package run

import (
	"cmp"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// verdict is the review that stands on a run, or on one of its steps.
type verdict struct {
	Status event.Status
	// Reported says that a model reported it. That never replaces what a person entered.
	Reported bool
	At       order
}

// addReview takes in a review. Of those of one thing, the latest stands.
func (o *overview) addReview(e *event.Event) {
	about := id(e.Target) + " " + id(e.CallID)
	later := verdict{
		event.Status(strings.Clone(string(e.Status))), e.Channel == event.MCP, order{e.Time.UnixNano(), e.Seq},
	}
	earlier, known := o.Verdicts[about]
	if !known || cmp.Or(falseFirst(later.Reported, earlier.Reported), earlier.At.compare(later.At)) < 0 {
		o.Verdicts[about] = later
	}
}

// verdicts returns [Story.Verdicts].
func (o *overview) verdicts() (all []event.Status) {
	stands := map[event.Status]bool{}
	for _, v := range o.Verdicts {
		stands[v.Status] = true
	}
	if stands[event.Rejected] || stands[event.Stopped] {
		delete(stands, event.Approved)
	}
	for _, status := range slices.Backward(Verdicts()) {
		if stands[status] {
			all = append(all, status)
		}
	}
	return all
}

// Verdicts returns what a reviewer can rule, the gravest last.
func Verdicts() []event.Status {
	return []event.Status{event.Approved, event.Overridden, event.Stopped, event.Rejected}
}
