package trace

import (
	"cmp"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/store"
)

// NoResult is the status of a call that was seen to start and not to finish.
const NoResult event.Status = "no result seen"

// Step is one event of a trace, of any kind, or the two halves of a call as
// one. A joined call has the ids, place and hashes of the half that was
// recorded first, the request's time and arguments, the result's status and
// output, and the faults of both.
type Step struct {
	store.Record
	// Halves holds the request and the result of a joined call.
	Halves []*store.Record
}

func single(r *store.Record) Step {
	step := Step{Record: *r}
	if r.Phase == event.Request && r.Status == "" {
		step.Status = NoResult
	}
	return step
}

// pairs reports whether a and b are the halves of one call. The index says
// which events to try; what they hold decides.
func pairs(a, b *store.Record) bool {
	return a.CallID == b.CallID && a.Phase != b.Phase && a.Partner == b.Seq && b.Partner == a.Seq
}

func join(first, second *store.Record) Step {
	request, result := first, second
	if first.Phase == event.Result {
		request, result = second, first
	}
	step := Step{Record: *first, Halves: []*store.Record{request, result}}
	step.Phase, step.Time, step.Status = "", request.Time, result.Status
	step.Tool, step.ParentID = cmp.Or(request.Tool, result.Tool), cmp.Or(request.ParentID, result.ParentID)
	step.Duration = cmp.Or(result.Duration, max(result.Time.Sub(request.Time), time.Duration(0)))
	step.Usage, step.Cost, step.Priced = result.Usage, result.Cost, result.Priced
	step.Redactions = request.Redactions + result.Redactions
	step.Late, step.Erased = first.Late || second.Late, first.Erased || second.Erased
	step.Faults = append(first.Faults[:len(first.Faults):len(first.Faults)], second.Faults...)
	step.Content = request.Content
	step.Content.Input = cmp.Or(request.Content.Input, result.Content.Input)
	step.Content.Output = result.Content.Output
	return step
}
