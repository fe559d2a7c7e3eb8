package ledger

import (
	"cmp"
	"context"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/index"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/tree"
	"agent-evidence.example/mcp.git/verify"
)

// linkSlice is how many events one transaction adds to the index of a store that
// is being upgraded. A write finishes the upgrade if no more than that is left.
const linkSlice = 10_000

// logSize returns how many leaves the stored log has, signed or not.
func (t *tx) logSize() int64 {
	last, _ := t.log.Cursor().Last()
	return readNumber(last) + 1
}

// linked reports whether the index knows of every event.
func (x *indexed) linked() bool { return x.Linked >= x.logSize() }

// linkAll brings the links of the index up to the end of the log.
func (s *Ledger) linkAll(ctx context.Context, progress Progress) error {
	for done := false; !done; {
		err := s.advance(func(x *indexed) error {
			err := x.link()
			if done = x.linked(); !done {
				progress(x.Linked, x.logSize())
			}
			return err
		})
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// link adds the next slice of the log to the links, from the signed events alone.
//
// An event that fails a check could have been of any trace, so after it none is
// known to be complete. Then nothing is saved, and an unsaved index has a flaw.
func (x *indexed) link() error {
	if x.linked() {
		return nil
	}
	first, edge := x.Linked, x.tree.EdgeAt(x.Linked)
	var faults []Fault
	for leaf, entry := range (kv{x.log}).Ascend(nil, numberBytes(first)) {
		if x.Linked >= first+linkSlice {
			break
		}
		r := x.sealedRecord(readEventKey(entry))
		if r.openEvent() {
			r.checkLink(x.links, readNumber(leaf))
		}
		if faults = append(faults, r.Faults...); r.Seq == 1 || x.links.Numbered(r.key.trace).ID != "" {
			x.links.Add(r.key.trace, &r.Event)
		}
		hash, _ := verify.LeafHash(r.Hash) // without it, the root differs
		edge.Push(hash)
		x.Linked = max(readNumber(leaf), x.Linked) + 1
	}
	if x.Linked == first { // the rest of the log has keys that are no numbers
		x.Linked = x.logSize()
	}
	if !x.tree.Extends(x.signed.Checkpoint, verify.Checkpoint{Origin: x.signed.Origin, Size: x.Linked, Root: edge.Root()}) {
		faults = append(faults, Fault{Problem: logNotSigned})
	}

	switch {
	case x.key == nil && len(faults) > 0:
		x.flaw = cmp.Or(x.flaw, &faults[0])
	case len(faults) > 0:
		return Tampered(faults[:min(len(faults), maxFaults)]...)
	case x.key != nil && x.linked():
		return x.drop(legacyBucket)
	}
	return nil
}

// legacyLinks returns the unsigned index of a format 1 store, while that store is
// being upgraded, and otherwise nil.
//
// Proving that a trace is new, or where it ends, takes a pass over the whole log,
// and a write does not wait for that. It goes by this index, and builds only on
// an event that is in the signed log. If the index has hidden a later one, the
// pass finds the second chain. Nothing is exported until the pass is over.
func (x *indexed) legacyLinks() *index.Links {
	if legacy := x.meta.Tx().Bucket(legacyBucket); legacy != nil && !x.linked() {
		return index.NewLinks(kv{legacy}, 0)
	}
	return nil
}

// checkLink checks that r, found at a leaf, is the next event of its trace.
func (r *Record) checkLink(links *index.Links, leaf int64) {
	head, exists := links.Head(r.TraceID)
	if !exists {
		head.Number = leaf
	}
	switch {
	case r.Leaf != leaf:
		r.fault(notSigned)
	case r.Seq <= head.LastSeq:
		r.fault("the trace has a second chain of events, which hides the first")
	case r.Seq != head.LastSeq+1 || r.PrevHash != head.Hash || r.key.trace != head.Number:
		r.fault("the event does not follow the one stored before it")
	}
}

// checkedEdge returns the right edge of the stored log, if that log is just
// the one that c signs.
func (t *tx) checkedEdge(c verify.Checkpoint) (*tree.Edge, error) {
	e := t.tree.EdgeAt(c.Size)
	if t.logSize() != c.Size || e.Root() != c.Root {
		return nil, Tampered(Fault{Problem: logNotSigned})
	}
	return e, nil
}

const logNotSigned = "the log is not the one that the store's checkpoint signs"
