package ledger

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"reflect"
	"time"

	"github.com/google/uuid"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/keys"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
	"agent-evidence.example/mcp.git/verify"
)

// writer appends events within one transaction.
//
// It builds on nothing that it has not checked, or the next honest write would
// bless a forgery. The log's right edge leads to the signed checkpoint, and all
// that the index says of a trace leads to the signed state.
type writer struct {
	*indexed
	checked map[int64]bool // by trace number: its last event is as the head says
	now     time.Time
}

// write appends a batch. It notes a refusal in the write that it concerns, and
// returns an error only if the whole batch must fail.
func (l *Ledger) write(x *indexed, batch []*Pending) error {
	w := &writer{indexed: x, checked: map[int64]bool{}, now: l.now().UTC()}
	for _, p := range batch {
		p.receipt, p.err = w.admit(&p.draft)
		if p.err != nil || p.receipt.Duplicate {
			continue
		}
		content, err := w.payloadFor(p)
		if err != nil {
			return err
		}
		if err := w.append(&p.receipt, content); err != nil {
			return err
		}
	}
	return nil
}

// findKeyed returns what is sealed of a draft's Key, and the Seq of the trace's event
// that has it, or 0. A key that another named sender used first is sealed together
// with the draft's sender, so that nobody can have another's write dropped.
func (x *indexed) findKeyed(key *keys.Signer, trace Head, d *event.Draft) (mac string, seq int64) {
	parts := []string{"event", trace.ID, string(d.Kind), d.Key}
	if d.Key == "" {
		return "", 0
	} else if d.Channel == event.Transcript {
		parts[2] = "" // a line is the same line, whatever a later version reads it as
	}
	mac = hex.EncodeToString(key.MAC(parts...))
	if seq = x.links.KeyedSeq(trace.Number, mac); seq == 0 || d.Sender == "" || wasErased(trace, seq) {
		return mac, seq
	}
	first := x.sealedEvent(eventKey{trace.Number, seq})
	if !first.openEvent() || first.Sender == "" || first.Sender == d.Sender {
		return mac, seq
	}
	mac = hex.EncodeToString(key.MAC(append(parts, d.Sender)...))
	return mac, x.links.KeyedSeq(trace.Number, mac)
}

// isCopy reports whether d is a line that another trace has stored: from the same
// sender or, if it has been erased there, from any.
func (w *writer) isCopy(d *event.Draft, trace Head) bool {
	if d.Origin == "" {
		return false
	}
	first, own := w.links.Lines(&d.Event)
	if own.Seq != 0 {
		return own.Trace != trace.Number
	}
	return first.Seq != 0 && first.Trace != trace.Number && wasErased(w.links.Numbered(first.Trace), first.Seq)
}

// admit decides whether d may be stored, and as what. It changes nothing.
func (w *writer) admit(d *event.Draft) (Receipt, error) {
	e := d.Event
	if e.TraceID == "" {
		e.TraceID = w.newTraceID(d)
	}
	trace, exists := w.links.Head(e.TraceID)
	if !exists {
		if d.Strict && e.Kind != event.Start {
			return Receipt{}, TraceNotFound(e.TraceID)
		}
		trace.ID, trace.Number = e.TraceID, w.edge.Size
	}
	var keyedSeq int64
	e.KeyMAC, keyedSeq = w.findKeyed(w.key, trace, d)
	spanSeq, open := w.links.Span(trace.Number, e.SpanID, e.Sender)
	if first, firstOpen := w.links.Span(trace.Number, e.SpanID, ""); spanSeq == 0 && wasErased(trace, first) {
		spanSeq, open = first, firstOpen // whoever sent it
	}
	if open && e.Duration > 0 {
		spanSeq = 0 // it was sent before it had ended, and this is its end
	}
	if seq := cmp.Or(keyedSeq, spanSeq); seq != 0 {
		return w.duplicate(d, trace, seq)
	}
	if w.isCopy(d, trace) || w.wouldCountTwice(d, trace) {
		return Receipt{Event: e, Duplicate: true, Trace: trace}, nil
	}
	if err := w.checkReferences(d, trace); err != nil {
		return Receipt{}, err
	}
	if e.Final && trace.Final {
		return Receipt{}, fmt.Errorf("Trace %q already ended with outcome %q", trace.ID, trace.Outcome) //nolint:staticcheck // clients match this text
	}
	if err := w.checkHead(trace); err != nil {
		return Receipt{}, err
	}

	e.ID = newEventID(w.edge.Size)
	e.StoreID, e.Seq, e.PrevHash = w.signed.Origin, trace.LastSeq+1, trace.Hash
	e.Agent = cmp.Or(e.Agent, trace.Agent)
	e.Recorded, e.Time = w.now, e.Time.UTC()
	if e.Time.IsZero() {
		e.Time = w.now
	}
	e.Late, e.Withheld = trace.Final && !e.Oversight(), false
	return Receipt{Event: e, Trace: trace}, nil
}

// checkReferences refuses a draft that names what its trace does not have.
func (w *writer) checkReferences(d *event.Draft, trace Head) error {
	if parent, _ := w.links.Span(trace.Number, d.ParentID, ""); d.Strict && d.ParentID != "" && parent == 0 {
		kind := "Span"
		if d.Kind == event.Span {
			kind = "Parent span"
		}
		return hint.With(notFound(kind, d.ParentID),
			"use a span_id that trace_span returned for this same trace, or leave it out")
	}
	if d.Target != "" {
		if key, found := w.findEvent(d.Target); !found || key.trace != trace.Number {
			return hint.With(notFound("Event", d.Target), "use the id of an event in this same trace, or leave it out")
		}
	}
	return nil
}

// duplicate answers a draft that is stored already, as the event at seq.
func (w *writer) duplicate(d *event.Draft, trace Head, seq int64) (Receipt, error) {
	earlier := w.sealedEvent(eventKey{trace.Number, seq})
	earlier.Erased = wasErased(trace, seq)
	if d.Strict && !earlier.Erased { // only then is the content compared
		earlier = w.storedEvent(earlier.key, new(payload.Reader))
	}
	earlier.openEvent()
	if d.Strict {
		earlier.openPayload()
	}
	if len(earlier.Faults) > 0 {
		return Receipt{}, Tampered(earlier.Faults...)
	}
	if d.Strict && !earlier.Erased && !sameWrite(d, earlier) {
		return Receipt{}, hint.With(
			fmt.Errorf("%w: its idempotency key was already used for a different write", event.ErrInvalid),
			"give each write a key of its own, and repeat a key only to retry that write")
	}
	return Receipt{Event: earlier.Event, Duplicate: true, Trace: trace}, nil
}

// sameWrite compares all that a caller can say. A cost that follows from a price
// list is left out, since the list may have changed before the retry.
func sameWrite(d *event.Draft, r *StoredEvent) bool {
	return d.Tool == r.Tool && d.Model == r.Model && d.Status == r.Status && d.Outcome == r.Outcome &&
		d.ParentID == r.ParentID && d.Target == r.Target && d.Usage == r.Usage && d.Duration == r.Duration &&
		(d.Cost == r.Cost || !d.Stated && !r.Stated) && reflect.DeepEqual(d.Content.Fields(), r.Content.Fields())
}

// checkHead refuses to extend a trace whose last event is not as it was signed.
func (w *writer) checkHead(trace Head) error {
	if w.checked[trace.Number] || trace.LastSeq == 0 {
		return nil
	}
	last := w.sealedEvent(eventKey{trace.Number, w.lastSeq(trace.Number)})
	if last.openEvent() && last.Seq == trace.LastSeq && last.TraceID == trace.ID && last.Hash == trace.Hash {
		return nil
	}
	return Tampered(Fault{
		TraceID: trace.ID, Seq: trace.LastSeq,
		Problem: "the trace's last event is not the one that was signed, so nothing more is signed for this trace",
	})
}

// append seals and stores the event that admit has put in r.
func (w *writer) append(r *Receipt, content *payload.Packed) error {
	sealed, err := r.Event.Seal()
	if err != nil {
		return err
	}
	hash, err := verify.LeafHash(r.Event.Hash)
	if err != nil {
		return err
	}
	leaf, key := w.edge.Size, eventKey{r.Trace.Number, r.Event.Seq}
	if err := w.putEvent(leaf, key, w.edge.Push(hash), sealed, content); err != nil {
		return err
	}
	w.Linked = w.edge.Size
	r.Trace, w.checked[key.trace] = w.links.Add(key.trace, &r.Event), true
	return nil
}

// putEvent stores an event, its leaf and, unless that is nil, its payload.
func (t *tx) putEvent(leaf int64, key eventKey, hashes, sealed []byte, content *payload.Packed) error {
	err := putAll(
		put{t.log, numberBytes(leaf), append(key.bytes(), hashes...)},
		put{t.events, key.bytes(), joinEvent(leaf, sealed)},
	)
	if err != nil || content == nil {
		return err
	}
	return content.Put(t.payloads, key.trace, key.seq)
}

// newTraceID returns a random id or, so that a retry finds the same trace,
// one that follows from the draft's key.
func (w *writer) newTraceID(d *event.Draft) string {
	if d.Key == "" {
		return uuid.NewString()
	}
	return asUUID([16]byte(w.key.MAC("trace", d.Agent, d.Key)))
}

// leafBytes is how many bytes at the end of an event's id hold its leaf index.
// So an event is found by its id alone, with no index to keep.
const leafBytes = 6

func newEventID(leaf int64) string {
	var id [16]byte
	rand.Read(id[:])
	copy(id[len(id)-leafBytes:], numberBytes(leaf)[numberSize-leafBytes:])
	return asUUID(id)
}

// findEvent returns the key of the event with the given id.
func (t *tx) findEvent(id string) (eventKey, bool) {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return eventKey{}, false
	}
	leaf := append(make([]byte, numberSize-leafBytes), parsed[len(parsed)-leafBytes:]...)
	key := readEventKey(t.log.Get(leaf))
	r := t.sealedEvent(key)
	r.openEvent() // a changed event is found too, and then reported
	return key, r.ID == id
}

// asUUID formats id as a version 4 UUID.
func asUUID(id [16]byte) string {
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return uuid.UUID(id).String()
}
