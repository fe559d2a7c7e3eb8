package ledger

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/tree"
	"agent-evidence.example/mcp.git/verify"
)

// maxFaults is how many faults a pass keeps. It counts the rest.
const maxFaults = 100

// pass follows the store's log from its first leaf, and checks every event.
//
// Audit, backup, rebuild and compact are all done by it. It copies a slice
// out under the lock and works on it unlocked, so writers carry on, and its
// memory does not grow with the store. As the log only grows, a pass that
// has caught up holds exactly what the store held at that moment.
type pass struct {
	ledger   *Ledger
	view     func(func(*tx) error) error // runs a transaction on what is checked
	key      ed25519.PublicKey
	progress Progress

	// scratch, if set, is given each slice that is sound.
	scratch *scratch
	// saved, if set, must be a checkpoint of this log.
	saved      *verify.Checkpoint
	savedFound bool

	fetcher fetcher
	next    int64     // the leaf to check
	edge    tree.Edge // falls behind next if leaves are missing
	signed  *signedCheckpoint
	note    []byte // the store's checkpoint as last fetched

	traces, erased int64
	faults         []Fault
	faultCount     int64
}

// newPass returns a pass over the store that checks with key or, if that is
// nil, with the one in the store's folder.
func (l *Ledger) newPass(key ed25519.PublicKey, progress Progress) (r *pass, err error) {
	if key == nil {
		key, err = l.PublicKey()
	}
	return &pass{ledger: l, view: l.view, key: key, progress: progress}, err
}

func (r *pass) fault(faults ...Fault) {
	r.faultCount += int64(len(faults))
	r.faults = append(r.faults, faults[:min(len(faults), maxFaults-len(r.faults))]...)
}

// checkEvents checks all but the index.
func (r *pass) checkEvents(ctx context.Context) error {
	if err := r.catchUp(ctx); err != nil {
		return err
	}
	return r.findStrays(ctx)
}

// catchUp follows the log until it has reached the end once.
func (r *pass) catchUp(ctx context.Context) error { return r.follow(ctx, r.apply) }

// follow gives take each slice of the log up to its end. The next is fetched
// while take works.
func (r *pass) follow(ctx context.Context, take func(batch) error) error {
	group, ctx := errgroup.WithContext(ctx)
	batches := make(chan batch)
	group.Go(func() error {
		defer close(batches)
		for b := (batch{}); !b.caughtUp; {
			if err := cmp.Or(ctx.Err(), r.view(func(t *tx) error { b = r.fetcher.fetch(t); return nil })); err != nil {
				return err
			}
			select {
			case batches <- b:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	group.Go(func() error {
		for b := range batches {
			if err := take(b); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// apply checks a slice and adds it to the scratch store.
func (r *pass) apply(b batch) error {
	if err := r.readCheckpoint(b.note); err != nil {
		return err
	}
	r.check(b)
	if b.caughtUp && r.signed != nil && r.faultCount == 0 && (r.signed.Size != r.next || r.signed.Root != r.edge.Root()) {
		r.fault(Fault{
			Problem: fmt.Sprintf("%s: it has %d events, and %d were signed", logNotSigned, r.next, r.signed.Size),
		})
	}
	if r.progress != nil && r.signed != nil {
		r.progress(r.next, r.signed.Size)
	}
	if r.faultCount > 0 || len(b.entries) == 0 || r.scratch == nil {
		return nil // nothing sound can be derived from unsound events
	}
	return r.extendScratch(b.entries)
}

func (r *pass) readCheckpoint(note []byte) error {
	if r.note != nil && bytes.Equal(note, r.note) {
		return nil
	}
	signed, err := r.ledger.openCheckpoint(note, r.key)
	if bad, ok := errors.AsType[*TamperError](err); ok {
		r.fault(bad.Faults...)
	} else if err != nil && r.saved != nil && bytes.HasPrefix(note, []byte(r.saved.Origin+"\n")) {
		// The key did sign this store once, so it is not the wrong key.
		r.fault(Fault{Problem: "the store has been signed again, with another key"})
	} else if err != nil {
		return err
	}
	if signed != nil && r.signed != nil && (signed.Origin != r.signed.Origin || signed.Size < r.signed.Size) {
		return errors.New("the store was replaced while it was being read; try again")
	}
	r.note, r.signed = append([]byte{}, note...), signed
	return nil
}

// check verifies a slice: each entry by itself, and then its part of the tree.
func (r *pass) check(b batch) {
	b.open()
	for _, e := range b.entries {
		if e.leaf != r.next {
			r.fault(Fault{Problem: fmt.Sprintf("the log lacks its entries %d to %d", r.next, e.leaf-1)})
		}
		r.next = max(e.leaf, r.next) + 1
		if e.leaf == r.edge.Size && !bytes.Equal(r.edge.Push(e.logged()), e.hashes) {
			e.fault(fmt.Sprintf("a node of the log's tree, stored with its entry %d, is wrong", e.leaf))
		}
		r.fault(e.Faults...)

		if r.saved != nil && r.edge.Size == r.saved.Size && r.edge.Root() == r.saved.Root {
			r.savedFound = true
		}
		if e.key.seq == 1 {
			r.traces++
		}
		if e.Erased {
			r.erased++
		}
	}
}

// findStrays reports events and payloads that the log does not lead to.
func (r *pass) findStrays(ctx context.Context) error {
	err := r.sweep(ctx, func(t *tx) *bbolt.Bucket { return t.events }, func(t *tx, key, value []byte) bool {
		return len(key) == eventKeySize && bytes.HasPrefix(t.log.Get(numberBytes(readNumber(value))), key)
	}, notSigned)
	if err != nil {
		return err
	}
	return r.sweep(ctx, func(t *tx) *bbolt.Bucket { return t.payloads }, func(t *tx, key, _ []byte) bool {
		return t.nextEvent.Get(key) != nil
	}, "there is content that belongs to no event")
}

// sweep reports problem for each entry of a bucket that does not belong.
func (r *pass) sweep(
	ctx context.Context, bucket func(*tx) *bbolt.Bucket, belongs func(t *tx, key, value []byte) bool, problem string,
) error {
	for from := []byte{}; from != nil && ctx.Err() == nil; {
		err := r.view(func(t *tx) error {
			start, n := from, 0
			from = nil
			for key, value := range (kv{bucket(t)}).Ascend(nil, start) {
				if n++; n > 4*maxSlice {
					from = bytes.Clone(key)
					break
				}
				if !belongs(t, key, value) {
					stray := t.sealedEvent(readEventKey(key))
					stray.openEvent()
					r.fault(Fault{stray.TraceID, max(stray.key.seq, 0), stray.ID, problem})
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
