package ledger

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	bolterrors "go.etcd.io/bbolt/errors"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/keys"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/links"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/tree"
)

// state says how far the index has got, and holds the hashes that vouch for all
// of it. It is signed beside the checkpoint, in every commit. So "this trace is
// new" and "this is its last event" follow from a signature, like the events.
type state struct {
	// Checkpoint is the hash of the checkpoint that was current.
	Checkpoint [sha256.Size]byte `json:"checkpoint"`

	// Links covers the first Linked events of the log.
	Links  proven.Root `json:"links"`
	Linked int64       `json:"linked"`

	// Derived is the [Derived] table, as a Version of its user wrote it. The traces
	// with a number from Swept on are not in it yet.
	Derived proven.Root `json:"records"`
	Version int         `json:"reading"`
	Swept   int64       `json:"swept"`
}

// stateContext starts what is signed, so that it can be taken for nothing else.
const stateContext = "traceforge index state\n"

// signedState is a state whose signature is known to hold.
type signedState struct {
	state
	stored []byte // the signature, then the state as JSON
	key    ed25519.PublicKey
}

// openState checks the stored state. A store that has none has an empty index.
func (l *Ledger) openState(t *tx, signed *signedCheckpoint) (state, error) {
	stored := t.meta.Get(stateKey)
	if stored == nil {
		return state{}, nil
	}
	known := l.state.Load()
	if known == nil || !bytes.Equal(known.stored, stored) || !known.key.Equal(signed.key) {
		known = &signedState{stored: bytes.Clone(stored), key: signed.key}
		n := min(ed25519.SignatureSize, len(stored))
		if !ed25519.Verify(signed.key, append([]byte(stateContext), stored[n:]...), stored[:n]) ||
			json.Unmarshal(stored[n:], &known.state) != nil {
			return state{}, fmt.Errorf("%w: it does not bear a valid signature", proven.ErrCorrupt)
		}
		l.state.Store(known)
	}
	if known.Checkpoint != sha256.Sum256(signed.note) {
		return state{}, fmt.Errorf("%w: it was signed beside another checkpoint", proven.ErrCorrupt)
	}
	return known.state, nil
}

// signState stores st as the state that goes with the stored checkpoint.
func (l *Ledger) signState(t *tx, st state, key *keys.Signer) error {
	st.Checkpoint = sha256.Sum256(t.meta.Get(checkpointKey))
	encoded, err := json.Marshal(st)
	if err != nil {
		return err
	}
	stored := slices.Concat(ed25519.Sign(key.Private, append([]byte(stateContext), encoded...)), encoded)
	l.state.Store(&signedState{st, stored, key.Public})
	return t.meta.Put(stateKey, stored)
}

// indexed is a transaction with the store's index, checked against the
// signatures. An answer from links or derived holds only if err returns nil.
type indexed struct {
	*tx
	state
	signed  *signedCheckpoint
	links   *links.Index
	derived *proven.Table

	// key signs what changes. It is nil in a read, and then changes go to unsaved.
	key     *keys.Signer
	edge    *tree.Edge
	unsaved *unsaved
	// flaw, if set, is a fault after which no trace can be shown to be complete.
	// Only an unsaved index can have one.
	flaw *Fault
}

// openIndex checks the checkpoint, the log's right edge and the index's state.
func (l *Ledger) openIndex(t *tx, key ed25519.PublicKey) (x *indexed, err error) {
	x = &indexed{tx: t}
	if x.signed, err = l.openCheckpoint(t.meta.Get(checkpointKey), key); err != nil {
		return nil, err
	}
	// A write builds on the edge. A read proves each event that it returns, and so
	// checks the edge only once for each checkpoint.
	if t.meta.Writable() || !x.signed.fits.Load() || t.logSize() != x.signed.Size {
		if x.edge, err = t.checkedEdge(x.signed.Checkpoint); err != nil {
			return nil, err
		}
		x.signed.fits.Store(true)
	}
	if x.state, err = l.openState(t, x.signed); err != nil {
		return nil, err
	}
	x.attach()
	return x, nil
}

// attach opens both parts of the index at the state's roots.
func (x *indexed) attach() {
	x.links = links.Open(proven.OpenTable(x.nodes(linksBucket), x.Links), x.Swept)
	x.derived = proven.OpenTable(x.nodes(derivedBucket), x.Derived)
}

func (x *indexed) nodes(name []byte) proven.Nodes {
	stored := nodes{x.tx, name}
	if x.unsaved == nil {
		return stored
	}
	return overlay{stored, x.unsaved.nodes}
}

func (x *indexed) err() error { return cmp.Or(x.links.Err(), x.derived.Err()) }

// run runs f. Damage to the index comes before whatever f made of that.
func (x *indexed) run(f func(*indexed) error) error {
	err := f(x)
	return cmp.Or(x.err(), err)
}

func (x *indexed) flawError() error {
	if x.flaw != nil {
		return Tampered(*x.flaw)
	}
	return nil
}

// flush writes the changes so far, and brings the roots in the state up to date.
func (x *indexed) flush() (err error) {
	if x.Links, err = x.links.Flush(); err != nil {
		return err
	}
	if x.Derived, err = x.derived.Flush(); err != nil {
		return err
	}
	x.attach()
	return nil
}

// openToChange opens the index in a write transaction. The caller must end with
// [Ledger.commit].
func (l *Ledger) openToChange(t *tx) (*indexed, error) {
	key, err := l.keys.Signer()
	if err != nil {
		return nil, err
	}
	x, err := l.openIndex(t, key.Public)
	if err != nil {
		return nil, err
	}
	x.key = key
	if t.meta.Get(stateKey) == nil { // then no node can be proven
		return x, cmp.Or(t.drop(linksBucket), t.drop(derivedBucket))
	}
	return x, nil
}

// commit signs the log, if it has grown, and the index.
func (l *Ledger) commit(x *indexed) (err error) {
	if err := x.flush(); err != nil {
		return err
	}
	if x.edge.Size != x.signed.Size {
		next := &signedCheckpoint{key: x.key.Public}
		next.Origin, next.Size, next.Root = x.signed.Origin, x.edge.Size, x.edge.Root()
		if next.note, err = next.Sign(x.key.Private); err != nil {
			return err
		}
		l.checked.Store(next)
		if err := x.meta.Put(checkpointKey, next.note); err != nil {
			return err
		}
	}
	return l.signState(x.tx, x.state, x.key)
}

// viewIndex runs f on an index that knows of every event, in a read transaction.
// With no store, it does nothing.
func (l *Ledger) viewIndex(f func(*indexed) error) error {
	return l.whenLinked(l.saveOrKeep, l.read, f)
}

// change runs f on an index that knows of every event, and signs what it did.
func (l *Ledger) change(f func(*indexed) error) error { return l.whenLinked(l.save, l.save, f) }

// save runs f on the index as it stands, in a write transaction, and signs what it did.
func (l *Ledger) save(f func(*indexed) error) error {
	return l.update(func(t *tx) error {
		x, err := l.openToChange(t)
		if err != nil {
			return err
		}
		if err := x.run(f); err != nil {
			return err
		}
		return l.commit(x)
	})
}

// nodes keeps the nodes of one part of the index in a bucket, which is made when
// the first one is put.
type nodes struct {
	*tx
	name []byte
}

func (n nodes) Get(key []byte) []byte {
	if b := n.meta.Tx().Bucket(n.name); b != nil {
		return b.Get(key)
	}
	return nil
}

func (n nodes) Put(key, value []byte) error {
	b, err := n.meta.Tx().CreateBucketIfNotExists(n.name)
	if err != nil {
		return err
	}
	b.FillPercent = 1 // a node that grows splits by itself
	return b.Put(key, value)
}

// Delete is called only for a node that has been read, so the bucket is there.
func (n nodes) Delete(key []byte) error { return n.meta.Tx().Bucket(n.name).Delete(key) }

// drop removes a bucket, if it is there.
func (t *tx) drop(name []byte) error {
	if err := t.meta.Tx().DeleteBucket(name); !errors.Is(err, bolterrors.ErrBucketNotFound) {
		return err
	}
	return nil
}

// adviseRebuild adds the way out to an error that says the index is corrupt.
func adviseRebuild(err error) error {
	if errors.Is(err, proven.ErrCorrupt) {
		return hint.With(err,
			"run `traceforge-mcp audit`; if the events are sound, `traceforge-mcp rebuild` repairs the index")
	}
	return err
}
