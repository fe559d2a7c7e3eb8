package ledger

import (
	"fmt"
	"iter"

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

// Records yields a trace's events in order, from the Seq from up to the head.
// Each is proved to a signature. One that fails comes with its Faults, and must
// not be shown as sound. No lock is held while the caller runs.
func (l *Ledger) Records(trace Head, from int64) iter.Seq2[*Record, error] {
	return l.RecordsOf([]Head{trace}, from)
}

// RecordsOf yields the events of several traces, starting at a Seq of the first.
// Short traces share a transaction, as opening the file costs more than reading.
func (l *Ledger) RecordsOf(traces []Head, from int64) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		rest, seq := traces, max(from, 1)
		payloads := new(payload.Reader)
		for limit := firstSlice; len(rest) > 0; limit = min(2*limit, maxSlice) {
			var slice []*Record
			err := l.viewIndex(func(x *indexed) error {
				enough := payloads.Fetched() + traceSliceBytes
				hasRoom := func() bool { return len(slice) < limit && payloads.Fetched() < enough }
				for len(rest) > 0 && hasRoom() {
					first := len(slice)
					for ; seq <= rest[0].LastSeq && hasRoom(); seq++ {
						slice = append(slice, x.record(eventKey{rest[0].Number, seq}, payloads))
					}
					if x.checkChain(rest[0], slice[first:]); seq > rest[0].LastSeq {
						rest, seq = rest[1:], 1
					}
				}
				return nil
			})
			if err == nil && len(slice) == 0 && len(rest) > 0 {
				err = TraceNotFound(rest[0].ID) // the store is gone
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !yieldOpened(slice, yield) {
				return
			}
		}
	}
}

// yieldOpened checks and decodes each record's content just before it is
// yielded, and reports whether the caller wants more.
func yieldOpened(records []*Record, yield func(*Record, error) bool) bool {
	for _, r := range records {
		r.openPayload()
		if !yield(r, nil) {
			return false
		}
	}
	return true
}

// Record returns one event of a trace, checked as by [Ledger.Records].
func (l *Ledger) Record(trace Head, seq int64) (*Record, error) {
	if seq >= 1 && seq <= trace.LastSeq {
		if seq < trace.LastSeq {
			trace.LastSeq, trace.Hash = seq, ""
		}
		for r, err := range l.Records(trace, seq) {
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
// [Ledger.Records].
func (l *Ledger) Log(from int64) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		payloads := &payload.Reader{ByTurns: true}
		for leaf := from; ; {
			records, err := l.logSlice(leaf, payloads)
			if err != nil {
				yield(nil, err)
			}
			if err != nil || len(records) == 0 || !yieldOpened(records, yield) {
				return
			}
			leaf = records[len(records)-1].Leaf + 1
		}
	}
}

func (l *Ledger) logSlice(from int64, payloads *payload.Reader) (records []*Record, err error) {
	err = l.viewIndex(func(x *indexed) error {
		enough := payloads.Fetched() + maxSliceBytes
		for leaf, entry := range (kv{x.log}).Ascend(nil, numberBytes(from)) {
			r := x.record(readEventKey(entry), payloads)
			r.Leaf = readNumber(leaf)
			if records = append(records, r); len(records) == maxSlice/4 || payloads.Fetched() >= enough {
				break
			}
		}
		for start, end := 0, 0; start < len(records); start = end {
			trace := records[start].key.trace
			for end < len(records) && records[end].key.trace == trace {
				end++
			}
			x.checkChain(x.links.Numbered(trace), records[start:end])
		}
		return nil
	})
	return records, err
}
