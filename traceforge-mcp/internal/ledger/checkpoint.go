package ledger

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/tree"
	"agent-evidence.example/mcp.git/verify"
)

// signedCheckpoint is a checkpoint whose signature is known to hold.
type signedCheckpoint struct {
	verify.Checkpoint
	note []byte
	key  ed25519.PublicKey
	// fits says that the stored log has been found to be the one that it signs.
	fits atomic.Bool
}

// Checkpoint returns the store's signed checkpoint, in the C2SP form.
func (l *Ledger) Checkpoint() (note []byte, err error) {
	_, note, err = l.SignedCheckpoint()
	return note, err
}

// SignedCheckpoint returns the store's checkpoint, and the note that signs it.
func (l *Ledger) SignedCheckpoint() (verify.Checkpoint, []byte, error) {
	c, err := l.currentCheckpoint()
	if err != nil {
		return verify.Checkpoint{}, nil, err
	}
	return c.Checkpoint, bytes.Clone(c.note), nil
}

// Consistency returns the proof that the log's first size events start with its
// first old ones.
func (l *Ledger) Consistency(old, size int64) (proof tlog.TreeProof, err error) {
	if old == 0 {
		return nil, nil
	}
	err = l.view(func(t *tx) error {
		// A damaged node must not make a witness think that history was rewritten.
		c, err := l.ownCheckpoint(t)
		if err != nil {
			return err
		}
		from, to := t.checkpointAt(c.Origin, old), t.checkpointAt(c.Origin, size)
		if proof = t.tree.Consistency(to, from); proof == nil || !t.tree.Extends(c.Checkpoint, to) {
			return Tampered(Fault{Problem: logNotSigned})
		}
		return nil
	})
	return proof, err
}

// checkpointAt returns what the stored log's checkpoint was at a size, unchecked.
func (t *tx) checkpointAt(origin string, size int64) verify.Checkpoint {
	return verify.Checkpoint{Origin: origin, Size: size, Root: t.tree.EdgeAt(size).Root()}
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

const notExtended = "the log does not extend the saved checkpoint: it was rolled back, rewritten or replaced"

// CheckKey reports why the store could not take a write: its signing key is
// missing or is another's, or what a write builds on fails a check. A store that
// has not been made yet passes.
func (l *Ledger) CheckKey() error {
	err := l.view(func(t *tx) error {
		key, err := l.keys.Signer()
		if err == nil {
			_, err = l.openIndex(t, key.Public)
		}
		if err == nil {
			_, err = l.checkedCheckpoint(t)
		}
		return err
	})
	if errors.Is(err, errNoStore) {
		return nil
	}
	return err
}

// SignedSize returns how many events the store's checkpoint vouches for.
func (l *Ledger) SignedSize() (int64, error) {
	c, err := l.currentCheckpoint()
	if err != nil {
		return 0, err
	}
	return c.Size, nil
}

// currentCheckpoint checks the stored checkpoint, and that it signs the log.
func (l *Ledger) currentCheckpoint() (c *signedCheckpoint, err error) {
	err = l.view(func(t *tx) error {
		c, err = l.checkedCheckpoint(t)
		return err
	})
	return c, err
}

func (l *Ledger) checkedCheckpoint(t *tx) (*signedCheckpoint, error) {
	c, err := l.ownCheckpoint(t)
	if err == nil {
		_, err = t.checkedEdge(c.Checkpoint)
	}
	return c, err
}

// ownCheckpoint checks the stored checkpoint with the key in the store's folder.
func (l *Ledger) ownCheckpoint(t *tx) (*signedCheckpoint, error) {
	key, err := l.PublicKey()
	if err != nil {
		return nil, err
	}
	return l.openCheckpoint(t.meta.Get(checkpointKey), key)
}

// openCheckpoint checks the signature on the store's checkpoint. Another
// key's signature is no proof of tampering, since the key may be the wrong one.
func (l *Ledger) openCheckpoint(note []byte, key ed25519.PublicKey) (*signedCheckpoint, error) {
	if c := l.checked.Load(); c != nil && bytes.Equal(c.note, note) && c.key.Equal(key) {
		return c, nil
	}
	checkpoint, err := verify.ReadCheckpoint(bytes.NewReader(note), key)
	if _, otherKey := errors.AsType[*verify.KeyMismatchError](err); otherKey {
		return nil, hint.With(
			fmt.Errorf("the store is signed by a key other than %s, so it was not checked", verify.Fingerprint(key)),
			"use the key that the store was made with; if this is that key, someone has signed the store again: "+
				startAfresh)
	} else if err != nil {
		return nil, Tampered(Fault{Problem: "the store's checkpoint does not bear a valid signature"})
	}
	c := &signedCheckpoint{Checkpoint: checkpoint, note: bytes.Clone(note), key: key}
	l.checked.Store(c)
	return c, nil
}
