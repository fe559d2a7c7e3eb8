package ledger

import (
	"cmp"
	"context"
	"errors"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/cores"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/index"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// checkIndex holds the store's index against its events, which have been found
// sound. The index is signed, so that is mostly a check on the key's holder.
func (r *replay) checkIndex(ctx context.Context, reread bool) error {
	err := r.sweepIndex(ctx, func(x *indexed) index.KV { return x.linkMap }, func(*indexed, []byte, []byte) {}, nil)
	if err == nil {
		err = r.checkHeads(ctx)
	}
	if err == nil {
		err = r.checkRecords(ctx, reread)
	}
	if errors.Is(err, index.ErrCorrupt) {
		r.fault(Fault{Problem: err.Error()})
		return nil
	}
	return err
}

// viewIndex runs f on the stored index, checked with the auditor's key.
func (r *replay) viewIndex(ctx context.Context, f func(*indexed)) error {
	return cmp.Or(ctx.Err(), r.store.view(func(t *tx) error {
		x, err := r.store.openIndex(t, r.key)
		if err != nil {
			return err
		}
		f(x)
		return x.err()
	}))
}

// sweepIndex visits each entry of one part of the index, which proves every node
// of it. It runs between, if set, after each slice, with no lock held.
func (r *replay) sweepIndex(ctx context.Context, part func(*indexed) index.KV, visit func(x *indexed, key, value []byte), between func() error) error {
	for from := []byte{}; from != nil; {
		err := r.viewIndex(ctx, func(x *indexed) {
			start, n, size := from, 0, 0
			from = nil
			for key, value := range part(x).Ascend(nil, start) {
				if n, size = n+1, size+len(value); n > maxSlice || n > 1 && size > maxSliceBytes {
					from = append([]byte{}, key...)
					break
				}
				visit(x, key, value)
			}
		})
		if err == nil && between != nil {
			err = between()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkHeads checks that every trace is found by its id, and ends where its head
// says. A store that is still being upgraded has no heads to go by, and there the
// replay has checked that no two traces share an id.
func (r *replay) checkHeads(ctx context.Context) error {
	heads := int64(0)
	for from, more := int64(0), r.scratch == nil; more; {
		err := r.viewIndex(ctx, func(x *indexed) {
			n := 0
			more = false
			for head := range x.links.Heads(from) {
				if more = n == maxSlice; more || head.Number >= r.next {
					break
				}
				last := x.sealedRecord(eventKey{head.Number, x.lastSeq(head.Number)})
				last.openEvent()
				if byID, _ := x.links.Head(last.TraceID); byID != head || last.Seq != head.LastSeq || last.Hash != head.Hash {
					r.fault(Fault{TraceID: last.TraceID, Problem: "the index does not lead to its last event"})
				}
				from, heads, n = head.Number+1, heads+1, n+1
			}
		})
		if err != nil {
			return err
		}
	}
	if r.scratch == nil && heads != r.traces {
		r.fault(Fault{Problem: "the index leaves out some of the store's traces"})
	}
	return nil
}

// checkRecords checks the lists and totals against the summaries, unless a reader
// changes them meanwhile: the slices of a sweep then show different moments. If
// reread is set, it also reads every record again and compares its summary.
func (r *replay) checkRecords(ctx context.Context, reread bool) error {
	check, stamps := index.NewCheck(), map[string]bool{}
	var summaries []Summary
	visit := func(x *indexed, key, value []byte) {
		stamps[x.Stamp] = true
		if s, ok := check.Take(x.records, key, value); ok && reread && x.Reading == run.Version && len(s.Faults) == 0 {
			summaries = append(summaries, s)
		}
	}
	err := r.sweepIndex(ctx, func(x *indexed) index.KV { return x.recordMap }, visit, func() error {
		defer func() { summaries = nil }()
		return r.compareSummaries(ctx, summaries)
	})
	if err == nil && len(stamps) == 1 && !check.Balances() {
		r.fault(Fault{Problem: "the index's lists and totals do not agree with its summaries"})
	}
	return err
}

// compareSummaries reads records again, and holds what is stored against that.
func (r *replay) compareSummaries(ctx context.Context, held []Summary) error {
	again, err := r.store.withKey(r.key).summarizeAgain(held)
	if err != nil || len(held) == 0 {
		return err
	}
	return r.viewIndex(ctx, func(x *indexed) {
		for i, s := range held {
			if x.records.Matches(again[i]) {
				continue
			}
			if now, _ := x.records.Named(s.ID); index.Equal(s, now) { // or it has changed meanwhile
				r.fault(Fault{TraceID: s.ID, Problem: "its summary or its filter of words does not agree with its events"})
			}
		}
	})
}

// summarizeAgain returns, in the same order, what reading each record now gives.
func (s *Ledger) summarizeAgain(held []Summary) ([]Summary, error) {
	var single []Head
	for _, record := range held {
		if len(record.Traces) == 1 {
			single = append(single, record.Traces[0])
		}
	}
	alone, err := s.summarizeEach(single)
	again, errs := make([]Summary, len(held)), make([]error, len(held))
	for i, record := range held {
		if len(record.Traces) == 1 {
			again[i], alone = alone[0], alone[1:]
		}
	}
	cores.Each(len(held), 1, func(i int) {
		if len(held[i].Traces) > 1 {
			again[i], errs[i] = s.summarize(held[i].ID, held[i].Traces)
		}
	})
	return again, cmp.Or(err, cmp.Or(errs...))
}
