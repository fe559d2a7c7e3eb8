package ledger

import (
	"fmt"
	"iter"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/links"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
)

// Long reads come in slices, so that no writer waits behind one. A slice
// starts small, for a caller who wants a page, and grows up to these limits.
const (
	firstSlice    = 64
	maxSlice      = 1024
	maxSliceBytes = 4 << 20
	// A trace may be read on every core at once.
	traceSliceBytes = 1 << 20
)

// Head says where one trace stands. It comes from the signed index.
type Head = links.Head

// Head returns the head of the trace with just the given id. It reads no event,
// and so costs the same for any trace. If the store has a fault that may hide the
// trace's last events, it gives a [*TamperError].
func (l *Ledger) Head(traceID string) (head Head, err error) {
	err = l.viewIndex(func(x *indexed) error {
		head, _ = x.links.Head(traceID)
		return x.flawError()
	})
	if err == nil && head.LastSeq == 0 {
		err = TraceNotFound(traceID)
	}
	return head, err
}

// TraceEvents yields a trace's events in order, from the Seq from up to the head.
// Each is proved to a signature. One that fails comes with its Faults, and must
// not be shown as sound. No lock is held while the caller runs.
func (l *Ledger) TraceEvents(trace Head, from int64) iter.Seq2[*StoredEvent, error] {
	return l.EventsOf([]Head{trace}, from)
}

// EventsOf yields the events of several traces, starting at a Seq of the first.
func (l *Ledger) EventsOf(traces []Head, from int64) iter.Seq2[*StoredEvent, error] {
	stretches := make([]Stretch, len(traces))
	for i, trace := range traces {
		stretches[i], from = Stretch{trace, max(from, 1), trace.LastSeq}, 1
	}
	return l.Stretches(stretches)
}

// Stretch is the events of a trace from one Seq to another, with both.
type Stretch struct {
	Trace    Head
	From, To int64
}

// Stretches yields the events of each stretch in turn, checked as by [Ledger.TraceEvents].
// Short ones share a transaction, as opening the file costs more than reading.
func (l *Ledger) Stretches(stretches []Stretch) iter.Seq2[*StoredEvent, error] {
	return func(yield func(*StoredEvent, error) bool) {
		for slice, err := range l.slices(stretches, true) {
			if err != nil {
				yield(nil, err)
			}
			if err != nil || !yieldOpened(slice, yield) {
				return
			}
		}
	}
}

// SealedEvents is [Ledger.Stretches] without the content, which it neither reads nor checks.
func (l *Ledger) SealedEvents(stretches []Stretch) iter.Seq2[*StoredEvent, error] {
	return func(yield func(*StoredEvent, error) bool) {
		for slice, err := range l.slices(stretches, false) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, r := range slice {
				if !yield(r, nil) {
					return
				}
			}
		}
	}
}

// slices yields the events of some stretches, as many at a time as one transaction takes.
func (l *Ledger) slices(stretches []Stretch, content bool) iter.Seq2[[]*StoredEvent, error] {
	return func(yield func([]*StoredEvent, error) bool) {
		rest := slices.DeleteFunc(slices.Clone(stretches), func(s Stretch) bool { return s.From > s.To })
		payloads := new(payload.Reader)
		for limit := firstSlice; len(rest) > 0; limit = min(2*limit, maxSlice) {
			var slice []*StoredEvent
			err := l.viewIndex(func(x *indexed) error {
				enough := payloads.Fetched() + traceSliceBytes
				hasRoom := func() bool { return len(slice) < limit && payloads.Fetched() < enough }
				for len(rest) > 0 && hasRoom() {
					s, first := &rest[0], len(slice)
					for ; s.From <= s.To && hasRoom(); s.From++ {
						key := (eventKey{s.Trace.Number, s.From})
						if content {
							slice = append(slice, x.storedEvent(key, payloads))
						} else {
							slice = append(slice, x.sealedEvent(key))
						}
					}
					x.checkChain(s.Trace, slice[first:])
					if s.From > s.To {
						rest = rest[1:]
					}
				}
				return nil
			})
			if err == nil && len(slice) == 0 {
				err = TraceNotFound(rest[0].Trace.ID) // the store is gone
			}
			if !yield(slice, err) || err != nil {
				return
			}
		}
	}
}

// TraceNumber returns the number of the event's trace.
func (r *StoredEvent) TraceNumber() int64 { return r.key.trace }

// yieldOpened checks and decodes each event's content just before it is
// yielded, and reports whether the caller wants more.
func yieldOpened(events []*StoredEvent, yield func(*StoredEvent, error) bool) bool {
	for _, r := range events {
		r.openPayload()
		if !yield(r, nil) {
			return false
		}
	}
	return true
}

// Event returns one event of a trace, checked as by [Ledger.TraceEvents].
func (l *Ledger) Event(trace Head, seq int64) (*StoredEvent, error) {
	if seq >= 1 && seq <= trace.LastSeq {
		if seq < trace.LastSeq {
			trace.LastSeq, trace.Hash = seq, ""
		}
		for r, err := range l.TraceEvents(trace, seq) {
			return r, err
		}
	}
	return nil, notFound("Event", fmt.Sprint(seq))
}

// FindEvent returns the trace and the Seq of the event with the given id.
func (l *Ledger) FindEvent(id string) (trace Head, seq int64, err error) {
	err = l.viewIndex(func(x *indexed) error {
		if key, found := x.findEvent(id); found {
			trace, seq = x.links.Numbered(key.trace), key.seq
		}
		return nil
	})
	if err == nil && seq == 0 {
		err = EventNotFound(id)
	}
	return trace, seq, err
}

// Log yields the store's events in the order in which they were recorded, from
// the given leaf on, until it has caught up. Each is checked as by
// [Ledger.TraceEvents].
func (l *Ledger) Log(from int64) iter.Seq2[*StoredEvent, error] {
	return func(yield func(*StoredEvent, error) bool) {
		payloads := &payload.Reader{ByTurns: true}
		for leaf := from; ; {
			events, err := l.logSlice(leaf, payloads)
			if err != nil {
				yield(nil, err)
			}
			if err != nil || len(events) == 0 || !yieldOpened(events, yield) {
				return
			}
			leaf = events[len(events)-1].Leaf + 1
		}
	}
}

func (l *Ledger) logSlice(from int64, payloads *payload.Reader) (events []*StoredEvent, err error) {
	err = l.viewIndex(func(x *indexed) error {
		enough := payloads.Fetched() + maxSliceBytes
		for leaf, entry := range (kv{x.log}).Ascend(nil, numberBytes(from)) {
			r := x.storedEvent(readEventKey(entry), payloads)
			r.Leaf = readNumber(leaf)
			if events = append(events, r); len(events) == maxSlice/4 || payloads.Fetched() >= enough {
				break
			}
		}
		for start, end := 0, 0; start < len(events); start = end {
			trace := events[start].key.trace
			for end < len(events) && events[end].key.trace == trace {
				end++
			}
			x.checkChain(x.links.Numbered(trace), events[start:end])
		}
		return nil
	})
	return events, err
}
