package store

import (
	"bytes"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/verify"
)

// Record is a stored event with its content, and the result of checking both.
type Record struct {
	event.Event
	Content event.Content
	// Leaf is the event's place in the store's log, from 0.
	Leaf int64
	// Erased says that the content was removed by a later erasure event.
	Erased bool
	// Partner is the Seq of the other half of the event's call, or 0.
	Partner int64
	// Covered says that the event's usage is left out of all totals, because
	// spans below it report the same tokens.
	Covered bool
	// Faults is empty only if the event and its content are as they were
	// signed. Otherwise the other fields are whatever the file now holds.
	Faults []Fault

	key             eventKey
	sealed, payload []byte
}

func (r *Record) fault(problem string) {
	r.Faults = append(r.Faults, Fault{r.TraceID, r.key.seq, r.ID, problem})
}

func (r *Record) size() int { return len(r.sealed) + len(r.payload) }

// record copies the event under key, and its payload, out of the transaction.
// Nothing is decoded or checked yet.
func (t *tx) record(key eventKey) *Record {
	leaf, sealed := splitEvent(t.events.Get(key.bytes()))
	r := &Record{Leaf: leaf, key: key, sealed: bytes.Clone(sealed), payload: bytes.Clone(t.payloads.Get(key.bytes()))}
	r.Erased = r.payload == nil && key.seq < t.lastErasure(key.trace)
	return r
}

// lastErasure returns the Seq of the trace's latest erasure event, or 0. It
// goes by the events and not the index, as only an event excuses a missing
// payload.
func (t *tx) lastErasure(trace int64) int64 {
	seq, known := t.erasures[trace]
	if known {
		return seq
	}
	for key, value := range (kv{t.events}).Descend(numberBytes(trace), numberBytes(trace+1)) {
		if _, sealed := splitEvent(value); event.IsErasure(sealed) {
			seq = readEventKey(key).seq
			break
		}
	}
	t.erasures[trace] = seq
	return seq
}

// open decodes the event and its content, and checks each against its hash.
func (r *Record) open() {
	r.openEvent()
	r.openPayload()
}

// openEvent decodes the event, and reports whether it matches its own hash
// and its place. That does not yet show that it was signed.
func (r *Record) openEvent() bool {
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

func (r *Record) checkPayload() {
	switch {
	case r.Erased || len(r.sealed) == 0:
	case r.payload == nil:
		r.fault("its content is missing, and no erasure was recorded")
	case verify.PayloadRef(r.payload) != r.PayloadRef:
		r.fault("its content does not match the hash in the event")
	}
}

// openPayload checks the content against the event's hash of it, and decodes it.
func (r *Record) openPayload() {
	if r.checkPayload(); r.payload == nil {
		return
	}
	var err error
	if r.Content, err = event.OpenContent(r.payload); err != nil && len(r.Faults) == 0 {
		r.fault("its content cannot be read")
	}
}

const notSigned = "the event is not in the signed log"

// checkChain decodes consecutive records of one trace and proves each to the
// signed root. An event that a proven one follows needs no proof of its own.
func (t *tx) checkChain(signed verify.Checkpoint, traceID string, records []*Record) {
	vouched := "" // the hash that the event after this one commits to
	for _, r := range slices.Backward(records) {
		sound := r.openEvent()
		if sound && r.Hash != vouched {
			if _, sound = t.prove(signed, r.Leaf, r.Hash); !sound {
				r.fault(notSigned)
			}
		}
		if sound && r.TraceID != traceID {
			r.fault("the event belongs to another trace")
		}
		if vouched = ""; sound {
			vouched = r.PrevHash
		}
		if r.Erased {
			r.Erased = t.erasureSigned(signed, r)
		}
		for j := range r.Faults {
			r.Faults[j].TraceID = traceID
		}
		r.TraceID = traceID
	}
}

// erasureSigned reports whether the erasure that r relies on is genuine.
func (t *tx) erasureSigned(signed verify.Checkpoint, r *Record) bool {
	proven, known := t.provenErasures[r.key.trace]
	if !known {
		erasure := t.record(eventKey{r.key.trace, t.lastErasure(r.key.trace)})
		if erasure.openEvent() && erasure.Kind == event.Erasure && erasure.TraceID == r.TraceID {
			_, proven = t.prove(signed, erasure.Leaf, erasure.Hash)
		}
		t.provenErasures[r.key.trace] = proven
	}
	return proven
}
