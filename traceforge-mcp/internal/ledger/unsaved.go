package ledger

import (
	"cmp"
	"errors"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/file"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
)

// unsaved holds in memory the changes to an index that cannot be written. That
// is so for an auditor's copy, which is read-only or has no signing key, on a
// full disk, and in a store that fails a check. All of them can still be read.
type unsaved struct {
	sync.Mutex
	// over is the stored checkpoint and state to which the changes apply. It is
	// empty while there are none.
	over  string
	state state
	flaw  *Fault
	nodes map[string][]byte // by bucket and key
}

func (t *tx) signedParts() string {
	return string(t.meta.Get(checkpointKey)) + string(t.meta.Get(stateKey)) + "."
}

// inUse reports whether there are unsaved changes.
func (u *unsaved) inUse() bool {
	u.Lock()
	defer u.Unlock()
	return u.over != ""
}

// layOver has x show the unsaved changes, and take further ones. If the store has been
// written since they were made, it drops them first. The caller holds u's lock.
func (u *unsaved) layOver(x *indexed) {
	if u.over == x.signedParts() {
		x.state, x.flaw = u.state, u.flaw
	} else {
		u.over, u.nodes = "", map[string][]byte{}
	}
	x.unsaved = u
	x.attach()
}

// overlay is stored nodes with the unsaved ones laid over them.
type overlay struct {
	nodes
	changed map[string][]byte
}

func (o overlay) Get(key []byte) []byte {
	if value, changed := o.changed[string(o.name)+string(key)]; changed {
		return value
	}
	return o.nodes.Get(key)
}

func (o overlay) Put(key, value []byte) error {
	o.changed[string(o.name)+string(key)] = value
	return nil
}

func (o overlay) Delete(key []byte) error { return o.Put(key, nil) }

// read runs f on the index as it stands, in a read transaction. With no store, it
// does nothing.
func (l *Ledger) read(f func(*indexed) error) error {
	return l.openToRead(func(x *indexed) error {
		if u := &l.unsaved; u.inUse() {
			u.Lock()
			defer u.Unlock()
			u.layOver(x)
		}
		return x.run(f)
	})
}

// keep runs f, and keeps in memory what it does to the index.
func (l *Ledger) keep(f func(*indexed) error) error {
	return l.openToRead(func(x *indexed) error {
		u := &l.unsaved
		u.Lock()
		defer u.Unlock()
		u.layOver(x)
		if err := x.run(f); err != nil {
			return err
		}
		u.over = "" // a flush that fails leaves the nodes half changed
		if err := x.flush(); err != nil {
			return err
		}
		u.over, u.state, u.flaw = x.signedParts(), x.state, x.flaw
		return nil
	})
}

// saveOrKeep runs f, which brings the index closer to the events. If that cannot be
// saved, it says why, and runs f again in memory.
func (l *Ledger) saveOrKeep(f func(*indexed) error) error {
	if l.auditor != nil || l.unsaved.inUse() {
		return l.keep(f)
	}
	var own error
	err := l.save(func(x *indexed) error {
		own = f(x)
		return own
	})
	if _, tampered := errors.AsType[*TamperError](err); tampered {
		return l.keep(f) // and what is then read shows the fault
	}
	if err == nil || own != nil || inMemoryToo(err) {
		return err
	}
	l.Notify("the store's index cannot be saved, and is kept in memory: %v", err)
	return l.keep(f)
}

// inMemoryToo reports whether an error is none that doing without a write would avoid.
func inMemoryToo(err error) bool {
	return errors.Is(err, ErrBusy) || errors.Is(err, file.ErrDamaged) || errors.Is(err, file.ErrBug) ||
		errors.Is(err, proven.ErrCorrupt)
}

// openToRead runs f on the stored index. If the log or its checkpoint fails a check,
// that index is of no use, and f gets an empty one that has a flaw.
func (l *Ledger) openToRead(f func(*indexed) error) error {
	err := l.view(func(t *tx) (err error) {
		key := l.auditor
		if key == nil {
			if key, err = l.PublicKey(); err != nil {
				return err
			}
		}
		x, err := l.openIndex(t, key)
		if bad, tampered := errors.AsType[*TamperError](err); tampered {
			signed, _ := l.openCheckpoint(t.meta.Get(checkpointKey), key)
			x = &indexed{tx: t, flaw: &bad.Faults[0], signed: cmp.Or(signed, new(signedCheckpoint))}
			x.attach()
		} else if err != nil {
			return err
		}
		return f(x)
	})
	if errors.Is(err, errNoStore) {
		return nil
	}
	return err
}
