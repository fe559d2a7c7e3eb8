package ledger

import (
	"cmp"
	"context"
	"errors"

	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/cores"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
	"agent-evidence.example/mcp.git/verify"
)

// scratch is a store that a pass fills, and that nobody else sees meanwhile.
type scratch struct {
	path   string
	kind   scratchKind
	links  proven.Root
	packer payload.Packer
}

type scratchKind int

const (
	linksOnly     scratchKind = iota // the links are derived afresh
	wholeCopy                        // it also gets the events, and their payloads packed anew
	resumableCopy                    // and each slice is flushed, with a signed note of how far it has got
)

func newScratch(path string, kind scratchKind) (*scratch, error) {
	return &scratch{path: path, kind: kind}, createDB(path, nil)
}

func (c *scratch) update(f func(*tx) error) error {
	if c.kind == resumableCopy {
		return transact(c.path, bbolt.Options{}, f)
	}
	return transact(c.path, unsynced, f)
}

// viewer returns a function that runs read transactions on the store at path, and
// takes no lock.
func viewer(path string) func(func(*tx) error) error {
	return func(f func(*tx) error) error { return transact(path, bbolt.Options{ReadOnly: true}, f) }
}

// extendScratch adds entries, which have been checked each by itself.
func (r *pass) extendScratch(entries []entry) error {
	c, packed := r.scratch, make([]*payload.Packed, len(entries))
	for i, e := range entries {
		if c.kind != linksOnly && e.payload != nil {
			packed[i] = c.packer.Next(e.TraceID, e.payload)
		}
	}
	cores.Each(len(packed), entriesPerCore, func(i int) {
		if packed[i] != nil {
			packed[i].Compress()
		}
	})
	return c.update(func(t *tx) (err error) {
		x := &indexed{tx: t, state: state{Links: c.links}}
		x.attach()
		for i, e := range entries {
			e.checkLink(x.links, e.leaf)
			r.fault(e.Faults...)
			x.links.Add(e.key.trace, &e.Event)
			if c.kind != linksOnly {
				err = cmp.Or(err, t.putEvent(e.leaf, e.key, e.hashes, e.sealed, packed[i]))
			}
		}
		err = cmp.Or(err, x.flush())
		c.links = x.Links
		if err != nil || c.kind != resumableCopy || r.faultCount > 0 {
			return err
		}
		// This is signed beside the root so far, which no store has for a checkpoint.
		key, err := r.ledger.keys.Signer()
		if err = cmp.Or(err, t.meta.Put(checkpointKey, r.place())); err != nil {
			return err
		}
		return r.ledger.signState(t, state{Links: c.links, Linked: r.next}, key)
	})
}

// place names the part of the log that has been checked.
func (r *pass) place() []byte {
	root := r.edge.Root()
	return root[:]
}

// resume takes up the resumable copy that an earlier pass has left at path. As
// that copy will take the place of the original, it is checked again. After an
// error, r is of no more use.
func (r *pass) resume(ctx context.Context, path string) error {
	source := r.view
	r.view = viewer(path)
	err := r.follow(ctx, func(b batch) error { r.check(b); return nil })
	if err = cmp.Or(err, r.findStrays(ctx)); err != nil {
		return err
	}
	var reached state
	err = r.view(func(t *tx) (err error) {
		reached, err = r.ledger.openState(t, &signedCheckpoint{note: r.place(), key: r.key})
		return err
	})
	if err != nil {
		return err
	}
	r.view, r.fetcher = source, fetcher{next: r.next}
	r.scratch = &scratch{path: path, kind: resumableCopy, links: reached.Links}
	return r.view(func(t *tx) error {
		current, err := r.ledger.ownCheckpoint(t)
		if err == nil && (r.faultCount > 0 || reached.Linked != r.next ||
			!t.tree.Extends(current.Checkpoint,
				verify.Checkpoint{Origin: current.Origin, Size: r.next, Root: r.edge.Root()})) {
			return errors.New("the copy is not of this store as it now is")
		}
		return err
	})
}

// carried names the buckets that a copy takes over as they are, because what is in
// them proves itself.
var carried = [][]byte{[]byte("attestations")}

// finish completes a copy that has caught up with the store from. Unsound events
// are not copied: that would destroy the evidence of what was done. With no signing
// key, the copy's index cannot be signed, and is derived again when it is needed.
func (r *pass) finish(from *tx) error {
	if r.faultCount > 0 {
		return Tampered(r.faults...)
	}
	return r.scratch.update(func(t *tx) error {
		err := t.meta.Put(checkpointKey, r.note)
		for _, name := range carried {
			if source := from.meta.Tx().Bucket(name); source != nil {
				err = cmp.Or(err, source.ForEach(nodes{t, name}.Put))
			}
		}
		if key, keyErr := r.ledger.keys.Signer(); err == nil && keyErr == nil {
			return r.ledger.signState(t, state{Links: r.scratch.links, Linked: r.next}, key)
		}
		return err
	})
}
