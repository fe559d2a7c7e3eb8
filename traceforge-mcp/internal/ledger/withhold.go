package ledger

import (
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
)

// Whoever sent a trace may still hold it after its erasure: in an agent's own files, an
// outbox, or a collector's queue. What they deliver later must not undo the erasure.
// An event that is stored already is a duplicate, whoever sends it. Any other that
// tells of the erased time is kept, so that totals are true, but its content is withheld.

// wasErased reports whether the trace's event at seq, if there is one, has been erased.
func wasErased(trace Head, seq int64) bool { return seq != 0 && seq < trace.ErasureSeq }

// endedBefore reports whether d was over when the trace was last erased.
func endedBefore(d *event.Draft, trace Head) bool {
	return !d.Time.IsZero() && d.Time.Add(d.Duration).Before(trace.Erased)
}

// repeatsErased reports whether d tells of what was erased from the trace: it was over by
// then, or it ends a span or a call that had begun, and so repeats its input.
func (w *writer) repeatsErased(d *event.Draft, trace Head) bool {
	begun, _ := w.links.Span(trace.Number, d.SpanID, "")
	if begun == 0 && d.Phase == event.Result {
		begun = w.links.Unanswered(trace.Number, d.CallID)
	}
	return endedBefore(d, trace) || wasErased(trace, begun)
}

// wouldCountTwice reports whether d tells of the erased time of a coding agent's session,
// and could not be told from other reports of the same calls once it had no content.
// That is so of telemetry in a further trace, and of a transcript's line with no Origin.
func (w *writer) wouldCountTwice(d *event.Draft, trace Head) bool {
	if d.Channel == event.Transcript && d.Origin == "" {
		return endedBefore(d, trace)
	}
	if d.Joins == "" || trace.ErasureSeq != 0 {
		return false
	}
	session, _ := w.links.Head(d.Joins)
	return endedBefore(d, session)
}

// payloadFor returns the payload to store with an event that was admitted. If that is not
// the one that was prepared, it changes the event to say so.
func (w *writer) payloadFor(p *Pending) (*payload.Packed, error) {
	d, e, trace := &p.draft, &p.receipt.Event, p.receipt.Trace
	var kept event.Content
	switch {
	case trace.ErasureSeq == 0 || e.Kind == event.Erasure:
		return p.payload, nil
	case w.repeatsErased(d, trace):
		e.Withheld = true
	case d.Since != nil:
		kept = d.Since(d.Content, trace.Erased)
	default:
		p.payload.BuildAfter(trace.ErasureSeq)
		return p.payload, nil
	}
	plain, ref, err := kept.Seal()
	e.PayloadRef = ref
	return payload.Alone(plain), err
}
