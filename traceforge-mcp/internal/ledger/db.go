package ledger

import (
	"errors"

	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/file"
)

// locate returns the real path of the database, or errNoStore.
func (l *Ledger) locate() (string, error) { return l.file.Locate() }

// update runs f in a write transaction, and returns once that is on disk. It
// makes the store if there is none.
func (l *Ledger) update(f func(*tx) error) error {
	if _, err := l.locate(); errors.Is(err, errNoStore) {
		if err := l.create(); err != nil {
			return err
		}
	}
	return l.locked(true, f)
}

// view runs f in a read transaction, which should be short: writers wait.
func (l *Ledger) view(f func(*tx) error) error { return l.locked(false, f) }

// locked runs f in a transaction, under the lock. It must not be nested.
func (l *Ledger) locked(write bool, f func(*tx) error) error {
	err := l.file.Locked(write, inStore(f))
	if errors.Is(err, file.ErrDamaged) && l.file.Locked(false, inStore(readEvidence)) == nil {
		return hint.With(err, "the events can still be read, so `traceforge-mcp rebuild` should repair it")
	}
	return adviseRebuild(err)
}

// transact runs f in one transaction on the store at path, and takes no lock.
func transact(path string, options bbolt.Options, f func(*tx) error) error {
	return file.Transact(path, options, inStore(f))
}

// inStore turns f into a function that bbolt can call.
func inStore(f func(*tx) error) func(*bbolt.Tx) error {
	return func(b *bbolt.Tx) error {
		t, err := newTx(b)
		if err != nil {
			return err
		}
		return f(t)
	}
}

// readEvidence visits every page that a rebuild needs, and so fails if one of
// them is damaged.
func readEvidence(t *tx) error {
	for _, bucket := range []*bbolt.Bucket{t.meta, t.events, t.payloads, t.log} {
		if err := bucket.ForEach(func(_, _ []byte) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}
