package spans

import (
	"cmp"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// joint is what one span stands for: an event, or the two halves of a call.
type joint struct {
	ledger.StoredEvent
	// request and result are the halves, if there are two.
	request, result *ledger.StoredEvent
}

// join returns what two sound events make, if they are the halves of one
// call. It has the place of the earlier, the request's time and arguments, and the
// result's status and output.
func join(earlier, later *ledger.StoredEvent) (joint, bool) {
	areHalves := earlier.CallID == later.CallID && earlier.Phase != later.Phase
	arePartners := earlier.Partner == later.Seq && later.Partner == earlier.Seq
	if !areHalves || !arePartners || len(earlier.Faults)+len(later.Faults) > 0 {
		return joint{}, false
	}
	request, result := earlier, later
	if earlier.Phase == event.Result {
		request, result = later, earlier
	}
	s := joint{*earlier, request, result}
	s.Phase = event.Result // a recorder that was sent the request earlier joins the two again
	s.Time, s.Status = request.Time, result.Status
	s.Tool, s.ParentID = cmp.Or(request.Tool, result.Tool), cmp.Or(request.ParentID, result.ParentID)
	s.Duration = cmp.Or(result.Duration, max(result.Time.Sub(request.Time), 0))
	s.Usage, s.Cost, s.Priced = result.Usage, result.Cost, result.Priced
	s.Redactions = request.Redactions + result.Redactions
	s.Late, s.Erased = earlier.Late || later.Late, earlier.Erased || later.Erased
	s.Content = request.Content
	s.Content.Input = cmp.Or(request.Content.Input, result.Content.Input)
	s.Content.Metadata = cmp.Or(request.Content.Metadata, result.Content.Metadata)
	s.Content.Output = result.Content.Output
	return s, true
}

type place struct {
	trace string
	seq   int64
}

// batch looks things up among some events, and else in their store.
type batch struct {
	store *catalog.Store
	known map[place]*ledger.StoredEvent
	roots map[string]string // by trace
}

func (b batch) event(at place) (*ledger.StoredEvent, error) {
	if r, found := b.known[at]; found {
		return r, nil
	}
	head, err := b.store.Head(at.trace)
	if err != nil {
		return nil, err
	}
	return b.store.Event(head, at.seq)
}

// step returns what to send for r. Nothing is due for the earlier half of a call.
func (b batch) step(r *ledger.StoredEvent) (_ joint, due bool, err error) {
	alone := joint{StoredEvent: *r}
	if r.Partner == 0 {
		return alone, true, nil
	}
	other, err := b.event(place{r.TraceID, r.Partner})
	if err != nil {
		return alone, false, err
	}
	if r.Seq < other.Seq {
		_, joined := join(r, other)
		return alone, !joined, nil
	}
	if whole, joined := join(other, r); joined {
		return whole, true, nil
	}
	return alone, true, nil
}
