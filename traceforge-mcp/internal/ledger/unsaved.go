package ledger

import (
	"cmp"
	"errors"
	"sync"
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

// viewIndex runs f on the index as it stands, in a read transaction. With no
// store, it does nothing.
func (s *Ledger) viewIndex(f func(*indexed) error) error { return s.inMemory(false, f) }

// advance runs f, which brings the index closer to the events. What it does is
// saved if that can be, and is otherwise kept in memory. f may be run twice.
func (s *Ledger) advance(f func(*indexed) error) error {
	s.unsaved.Lock()
	saving := s.unsaved.over == ""
	s.unsaved.Unlock()
	if saving {
		if err := s.change(f); err == nil || errors.Is(err, ErrBusy) {
			return err
		}
	}
	return s.inMemory(true, f)
}

// inMemory runs f in a read transaction. If keep is set, what f does to the
// index is kept among the unsaved changes.
func (s *Ledger) inMemory(keep bool, f func(*indexed) error) error {
	err := s.view(func(t *tx) error {
		x, err := s.openToRead(t)
		if err != nil {
			return err
		}
		u := &s.unsaved
		u.Lock()
		switch {
		case u.over == t.signedParts():
			defer u.Unlock()
			x.state, x.flaw = u.state, u.flaw
		case keep:
			defer u.Unlock()
			u.nodes = map[string][]byte{}
		default:
			u.over, u.nodes = "", nil
			u.Unlock()
			err := f(x)
			return cmp.Or(x.err(), err)
		}

		x.unsaved = u
		x.attach()
		err = f(x)
		if err = cmp.Or(x.err(), err); !keep {
			return err
		}
		u.over = "" // if anything fails, the changes are dropped
		if err = cmp.Or(err, x.flush()); err == nil {
			u.over, u.state, u.flaw = t.signedParts(), x.state, x.flaw
		}
		return err
	})
	if errors.Is(err, errNoStore) {
		return nil
	}
	return err
}

// openToRead opens the index. If the log or its checkpoint fails a check, the
// stored index is of no use, and it returns an empty one that has a flaw.
func (s *Ledger) openToRead(t *tx) (x *indexed, err error) {
	key := s.auditor
	if key == nil {
		if key, err = s.PublicKey(); err != nil {
			return nil, err
		}
	}
	x, err = s.openIndex(t, key)
	bad, tampered := errors.AsType[*TamperError](err)
	if !tampered {
		return x, err
	}
	x = &indexed{tx: t, flaw: &bad.Faults[0]}
	if x.signed, err = s.openCheckpoint(t.meta.Get(checkpointKey), key); err != nil {
		x.signed = new(signedCheckpoint) // which proves nothing
	}
	x.attach()
	return x, nil
}
