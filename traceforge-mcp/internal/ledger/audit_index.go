package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
)

// checkIndex holds the store's index against its events, which have been found
// sound. The index is signed, so that is mostly a check on the key's holder.
func (r *pass) checkIndex(ctx context.Context) error {
	err := r.proveMap(ctx, func(x *indexed) *proven.Map { return x.links.Map })
	if err == nil {
		err = r.checkHeads(ctx)
	}
	if err == nil {
		err = r.proveMap(ctx, func(x *indexed) *proven.Map { return x.derived.Map })
	}
	if errors.Is(err, proven.ErrCorrupt) {
		r.fault(Fault{Problem: err.Error()})
		return nil
	}
	return err
}

// viewIndex runs f on the stored index, checked with the auditor's key.
func (r *pass) viewIndex(ctx context.Context, f func(*indexed)) error {
	return cmp.Or(ctx.Err(), r.ledger.view(func(t *tx) error {
		x, err := r.ledger.openIndex(t, r.key)
		if err != nil {
			return err
		}
		f(x)
		return x.err()
	}))
}

// proveMap visits each entry of one part of the index, which proves every node of it.
func (r *pass) proveMap(ctx context.Context, part func(*indexed) *proven.Map) (err error) {
	for from := []byte{}; from != nil && err == nil; {
		err = r.viewIndex(ctx, func(x *indexed) { from = visitSlice(part(x), from, func(_, _ []byte) {}) })
	}
	return err
}

// visitSlice visits as many entries of m as one transaction should, from a key on. It
// returns the next key, or nil at the end.
func visitSlice(m *proven.Map, from []byte, visit func(key, value []byte)) (next []byte) {
	n, size := 0, 0
	for key, value := range m.Ascend(nil, from) {
		n, size = n+1, size+len(value)
		if n > maxSlice || n > 1 && size > maxSliceBytes {
			return bytes.Clone(key)
		}
		visit(key, value)
	}
	return nil
}

// checkHeads checks that every trace is found by its id, and ends where its head
// says. If the pass has derived links of its own, the store has no heads to go by.
func (r *pass) checkHeads(ctx context.Context) error {
	if r.scratch != nil {
		return nil
	}
	heads := int64(0)
	for from, more := int64(0), true; more; {
		err := r.viewIndex(ctx, func(x *indexed) {
			n := 0
			more = false
			for head := range x.links.Heads(from) {
				more = n == maxSlice
				if more || head.Number >= r.next {
					break
				}
				last := x.sealedEvent(eventKey{head.Number, x.lastSeq(head.Number)})
				last.openEvent()
				byID, _ := x.links.Head(last.TraceID)
				if byID != head || last.Seq != head.LastSeq || last.Hash != head.Hash {
					r.fault(Fault{TraceID: last.TraceID, Problem: "the index does not lead to its last event"})
				}
				from, heads, n = head.Number+1, heads+1, n+1
			}
		})
		if err != nil {
			return err
		}
	}
	if heads != r.traces {
		r.fault(Fault{Problem: "the index leaves out some of the store's traces"})
	}
	return nil
}
