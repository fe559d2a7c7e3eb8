package ledger

// This file is all that knows of older formats. Their events, payloads and log are read
// as they are, so format 2 needs only the new number, which keeps older programs off.
//
// Format 1 also has no signed index. Its upgrade derives the links from the events, in
// slices that are each saved, so it can be stopped at any time. The same is done for a
// backup that was made without the signing key and, in memory, for a store that cannot
// be written.

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/links"
	"agent-evidence.example/mcp.git/verify"
)

// linkSlice is how many events one transaction of an upgrade takes.
const linkSlice = 2000

// unsignedIndex is the bucket of format 1's index. It is never read.
var unsignedIndex = []byte("index")

// The files of an upgrade, which lie beside the database.
const (
	upgradeLock   = dbFile + ".upgrade-lock"
	waitingPrefix = dbFile + ".waiting-"
)

// linked reports whether the index knows of every event.
func (x *indexed) linked() bool { return x.Linked >= x.logSize() }

// A transactor runs a function on the index, in one transaction.
type transactor func(func(*indexed) error) error

// whenLinked has run run f on an index that knows of every event. If an upgrade must
// come first, step runs its transactions.
func (l *Ledger) whenLinked(step, run transactor, f func(*indexed) error) error {
	l.firstUse.Do(l.storeWaiting)
	for {
		behind := false
		err := run(func(x *indexed) error {
			behind = !x.linked() || x.key != nil && x.format() < formatVersion
			if behind {
				return errBehind
			}
			return f(x)
		})
		if !errors.Is(err, errBehind) {
			return err
		}
		if err := l.linkAll(step); err != nil {
			return err
		}
		l.storeWaiting()
	}
}

var errBehind = errors.New("the store has yet to be upgraded")

// Upgrade brings the store to this build's format, and stores the drafts that were
// set aside meanwhile. Any other call does so too, by itself.
func (l *Ledger) Upgrade() error {
	if _, err := l.locate(); err != nil {
		return err
	}
	return l.change(func(*indexed) error { return nil })
}

// linkAll brings the links up to the end of the log.
func (l *Ledger) linkAll(step transactor) error {
	progress, finish := l.LongWork("Upgrading the store")
	defer finish()
	lock := flock.New(filepath.Join(l.dir, upgradeLock))
	defer lock.Unlock() //nolint:errcheck // closing the file releases it in any case
	for {
		var old bool
		var linked, size int64
		err := step(func(x *indexed) error {
			old = x.key != nil && x.hasOldFormat()
			err := x.link()
			linked, size = x.Linked, x.logSize()
			return err
		})
		if err != nil {
			return err
		}
		if old && !l.unsaved.inUse() {
			l.announceUpgrade()
		}
		if linked >= size {
			return nil
		}
		progress(linked, size)
		// One process does most of the work, so that a hook never queues behind many.
		if first, err := lock.TryLock(); !first && err == nil {
			time.Sleep(time.Second)
		}
	}
}

func (t *tx) hasOldFormat() bool {
	return t.format() < formatVersion || t.meta.Tx().Bucket(unsignedIndex) != nil
}

func (l *Ledger) announceUpgrade() {
	l.Notify("upgrading the store in %s to format %d, which older programs cannot open", l.dir, formatVersion)
}

// announceCopy says so if a copy that is about to take the store's place upgrades it.
func (l *Ledger) announceCopy() error {
	old := false
	err := l.view(func(t *tx) error {
		old = t.hasOldFormat()
		return nil
	})
	if old {
		l.announceUpgrade()
	}
	return err
}

// link adds the next slice of the log to the links, from the signed events alone.
//
// An event that fails a check could have been of any trace, so after it none is
// known to be complete. Then nothing is saved, and an unsaved index has a flaw.
func (x *indexed) link() error {
	faults := x.linkEvents()
	switch {
	case x.key == nil && len(faults) > 0:
		x.flaw = cmp.Or(x.flaw, &faults[0])
		return nil
	case x.key == nil:
		return nil
	case len(faults) > 0:
		return Tampered(faults[:min(len(faults), maxFaults)]...)
	}
	err := x.meta.Put(formatKey, []byte(strconv.Itoa(formatVersion)))
	if err != nil || !x.linked() {
		return err
	}
	return x.drop(unsignedIndex)
}

func (x *indexed) linkEvents() (faults []Fault) {
	if x.linked() {
		return nil
	}
	first, edge := x.Linked, x.tree.EdgeAt(x.Linked)
	for leaf, entry := range (kv{x.log}).Ascend(nil, numberBytes(first)) {
		if x.Linked >= first+linkSlice {
			break
		}
		r := x.sealedEvent(readEventKey(entry))
		if r.openEvent() {
			r.checkLink(x.links, readNumber(leaf))
		}
		faults = append(faults, r.Faults...)
		if r.Seq == 1 || x.links.Numbered(r.key.trace).ID != "" {
			x.links.Add(r.key.trace, &r.Event)
		}
		hash, _ := verify.LeafHash(r.Hash) // without it, the root differs
		edge.Push(hash)
		x.Linked = max(readNumber(leaf), x.Linked) + 1
	}
	if x.Linked == first { // the rest of the log has keys that are no numbers
		x.Linked = x.logSize()
	}
	reached := verify.Checkpoint{Origin: x.signed.Origin, Size: x.Linked, Root: edge.Root()}
	if !x.tree.Extends(x.signed.Checkpoint, reached) {
		faults = append(faults, Fault{Problem: logNotSigned})
	}
	return faults
}

// checkLink checks that r, found at a leaf, is the next event of its trace.
func (r *StoredEvent) checkLink(index *links.Index, leaf int64) {
	head, exists := index.Head(r.TraceID)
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

// Upgrading reports whether a write would wait for more than a moment, while the
// store is upgraded. One who must not wait then calls [Ledger.SetAside].
func (l *Ledger) Upgrading() (long bool) {
	_ = l.read(func(x *indexed) error { // the write meets any error too
		long = x.flaw == nil && x.logSize()-x.Linked > linkSlice
		return nil
	})
	return long
}

// SetAside filters drafts, and returns once they wait on disk. Whoever finishes the
// upgrade stores them, or else the next process that opens the store.
func (l *Ledger) SetAside(drafts []event.Draft) error {
	drafts = slices.Clone(drafts)
	for i := range drafts {
		d := &drafts[i]
		if _, err := l.seal(d); err != nil {
			return err
		}
		d.Key = cmp.Or(d.Key, rand.Text()) // so that it is stored once, whoever is killed
		if d.Time.IsZero() {
			d.Time = l.now()
		}
	}
	name := fmt.Sprintf("%s%020d-%.8s", waitingPrefix, l.now().UnixNano(), rand.Text())
	return l.WriteFile(filepath.Join(l.dir, name), func(w io.Writer) error { return json.NewEncoder(w).Encode(drafts) })
}

// storeWaiting stores what was set aside, oldest first. What cannot be stored stays
// on disk, and stops no other call.
func (l *Ledger) storeWaiting() {
	if l.auditor != nil {
		return
	}
	names, _ := fs.Glob(os.DirFS(l.dir), waitingPrefix+"*") // the pattern is sound
	if len(names) == 0 {
		return
	}
	if err := l.linkAll(l.save); err != nil {
		l.Notify("events wait in %s, and cannot be stored yet: %v", l.dir, err)
		return
	}
	for _, name := range names {
		path := filepath.Join(l.dir, name)
		if err := l.storeFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) { // or another process was first
			l.Notify("the events in %s cannot be stored yet: %v", path, err)
		}
	}
}

func (l *Ledger) storeFile(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var drafts []event.Draft
	if err := json.Unmarshal(content, &drafts); err != nil {
		return err
	}
	batch := l.prepareAll(drafts)
	if err := firstRefusal(batch); err != nil {
		return err
	}
	err = l.save(func(x *indexed) error { return l.write(x, batch) })
	if err = cmp.Or(err, firstRefusal(batch)); err != nil {
		return err
	}
	return os.Remove(path)
}

func firstRefusal(batch []*Pending) (err error) {
	for _, p := range batch {
		err = cmp.Or(err, p.err)
	}
	return err
}
