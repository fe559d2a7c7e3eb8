package ledger

import (
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
	"agent-evidence.example/mcp.git/verify"
)

// StoredEvent is an event with its content, and the result of checking both.
type StoredEvent struct {
	event.Event
	Content event.Content
	// Leaf is the event's place in the store's log, from 0.
	Leaf int64
	// Erased says that the content was removed by a later erasure event, or withheld
	// because of an earlier one.
	Erased bool
	// Partner is the Seq of the other half of the event's call, or 0.
	Partner int64
	// Faults is empty only if the event and its content are as they were
	// signed. Otherwise the other fields are whatever the file now holds.
	Faults []Fault

	key    eventKey
	sealed []byte
	// The payload is packed until it is checked.
	packed  *payload.Value
	payload []byte
}

func (r *StoredEvent) fault(problem string) {
	r.Faults = append(r.Faults, Fault{TraceID: r.TraceID, Seq: r.key.seq, EventID: r.ID, Problem: problem})
}

// sealedEvent copies the event under key out of the transaction, without its
// payload. Nothing is decoded or checked yet.
func (t *tx) sealedEvent(key eventKey) *StoredEvent {
	leaf, sealed := splitEvent(t.nextEvent.Get(key.bytes()))
	return &StoredEvent{Leaf: leaf, key: key, sealed: sealed}
}

// storedEvent is [tx.sealedEvent] with the payload.
func (t *tx) storedEvent(key eventKey, payloads *payload.Reader) *StoredEvent {
	r := t.sealedEvent(key)
	r.packed = payloads.Get(&t.nextPayload, key.trace, key.seq)
	return r
}

// openEvent decodes the event, and reports whether it matches its own hash
// and its place. That does not yet show that it was signed.
func (r *StoredEvent) openEvent() bool {
	var err error
	r.Event, err = event.Open(r.sealed)
	switch {
	case len(r.sealed) == 0:
		r.fault("the event is missing")
	case err != nil:
		r.fault("the event does not match its hash")
	case r.Seq != r.key.seq:
		r.fault("the event is out of its place in the trace")
	}
	r.Seq = r.key.seq
	return len(r.Faults) == 0
}

// checkPayload unpacks the payload, and holds it against the event's hash of it.
func (r *StoredEvent) checkPayload() {
	var err error
	r.payload, err = r.packed.Bytes()
	r.packed = nil
	switch {
	case r.Erased || len(r.sealed) == 0:
	case err != nil:
		r.fault("its compressed content is damaged")
	case r.payload == nil:
		r.fault("its content is missing, and no erasure was recorded")
	case verify.PayloadRef(r.payload) != r.PayloadRef:
		r.fault("its content does not match the hash in the event")
	}
}

// openPayload checks the content against the event's hash of it, and decodes it.
func (r *StoredEvent) openPayload() {
	r.checkPayload()
	if r.payload == nil {
		return
	}
	var err error
	if r.Content, err = event.OpenContent(r.payload); err != nil && len(r.Faults) == 0 {
		r.fault("its content cannot be read")
	}
	r.Erased = r.Erased || r.Withheld
}

const notSigned = "the event is not in the signed log"

// checkChain decodes consecutive events of one trace and proves each to a
// signature. An event needs no proof of its own if it is the trace's signed head,
// or if a proven one follows it.
func (x *indexed) checkChain(trace Head, events []*StoredEvent) {
	erasure := x.links.Numbered(trace.Number).ErasureSeq // now, which may be after the head
	vouched := trace.Hash
	if x.flaw != nil {
		vouched = ""
	}
	for _, r := range slices.Backward(events) {
		sound := r.openEvent()
		if sound && r.Hash != vouched {
			if _, sound = x.tree.Prove(x.signed.Checkpoint, r.Leaf, r.Hash); !sound {
				r.fault(notSigned)
			}
		}
		if sound && r.TraceID != trace.ID {
			r.fault("the event belongs to another trace")
		}
		vouched = ""
		if sound {
			vouched = r.PrevHash
		}
		if x.flaw != nil && r.Seq == trace.LastSeq && len(r.Faults) == 0 {
			r.fault("later events may be hidden, since the store fails a check: " + x.flaw.String())
		}
		for j := range r.Faults {
			r.Faults[j].TraceID = trace.ID
		}
		r.TraceID, r.Partner = trace.ID, x.links.Partner(trace.Number, &r.Event)
		if r.Erased = r.Seq < erasure; r.Erased {
			r.packed = nil
		}
	}
}
