package ledger

import (
	"cmp"

	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/file"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
)

// An Erasure is the event that will record the erasure of one trace.
type Erasure struct {
	trace Head
	write *Pending
}

// NewErasure prepares the erasure of a trace. Its event seals lastRead, which is
// whatever the caller wants to outlive the content.
//
// The caller must have read the trace and found no fault, since erasing it would hide
// what was done to it.
func (l *Ledger) NewErasure(trace Head, reason, lastRead string) (Erasure, error) {
	write := l.prepareAll([]event.Draft{{
		Event:   event.Event{TraceID: trace.ID, Kind: event.Erasure, Channel: event.CLI},
		Content: event.Content{Text: reason},
		Strict:  true,
	}})[0]
	write.draft.LastRead = lastRead
	return Erasure{trace, write}, write.err
}

// An Eraser deletes content, during [Derived.Erasing].
type Eraser struct{ derived Derived }

// Erasing runs job while no other long job runs, and then overwrites whatever the
// file still holds of the content that it deleted. Events, chains and the log stay.
func (d Derived) Erasing(job func(Eraser) error) error {
	return d.ledger.file.Erase(func() error {
		if err := d.ledger.removeStrayExports(); err != nil {
			return err
		}
		return job(Eraser{d})
	})
}

// ErrNoRoom is returned when the disk has no room for an erasure, which has then changed
// nothing. A smaller one may succeed.
var ErrNoRoom = file.ErrNoRoom

// Erase runs choose, and carries out the erasures that it returns in the same
// transaction. choose must take out of the table all that quotes their traces. It may
// be run more than once.
func (e Eraser) Erase(choose func(*Tx) []Erasure) error {
	l := e.derived.ledger
	return l.change(e.derived.writing(func(t *Tx) error {
		room := newDeletionRoom()
		for _, erasure := range choose(t) {
			if err := l.erase(t.x, erasure, room); err != nil {
				return err
			}
		}
		return nil
	}))
}

// MakeRoom empties the derived table, whose pages an erasure can then use.
func (e Eraser) MakeRoom() error {
	return e.derived.ledger.change(func(x *indexed) error {
		x.Derived, x.Swept = proven.Root{}, 0
		x.attach()
		return x.drop(derivedBucket)
	})
}

func (l *Ledger) erase(x *indexed, erasure Erasure, room *deletionRoom) error {
	number := erasure.trace.Number
	if err := x.deleteUpTo(eventKey{number, x.links.Numbered(number).LastSeq}, room); err != nil {
		return err
	}
	err := l.write(x, []*Pending{erasure.write})
	return cmp.Or(err, erasure.write.err)
}

// undeletedBucket notes, by a trace's number, the last of its erased payloads that is still
// stored. It is there only while a long trace is being erased. No read sees those payloads.
var undeletedBucket = []byte("undeleted")

// deletionRoom is how much more one transaction may delete. That bounds its memory, and
// how long writers wait.
type deletionRoom struct{ payloads, bytes int }

const deletedAtOnce = 1 << 13

func newDeletionRoom() *deletionRoom { return &deletionRoom{payloads: deletedAtOnce, bytes: 32 << 20} }

// deleteUpTo deletes a trace's payloads up to last, and notes those that there is no room
// for. It goes backwards, so that each one left can still be unpacked by an audit.
func (t *tx) deleteUpTo(last eventKey, room *deletionRoom) error {
	for ; last.seq > 0 && room.payloads > 0 && room.bytes > 0; last.seq-- {
		room.payloads, room.bytes = room.payloads-1, room.bytes-len(t.payloads.Get(last.bytes()))
		if err := t.payloads.Delete(last.bytes()); err != nil {
			return err
		}
	}
	if last.seq == 0 {
		return nil
	}
	return nodes{t, undeletedBucket}.Put(numberBytes(last.trace), numberBytes(last.seq))
}

// deleteMore goes on with what [tx.deleteUpTo] has noted.
func deleteMore(b *bbolt.Tx) (more bool, err error) {
	undeleted := b.Bucket(undeletedBucket)
	if undeleted == nil {
		return false, nil
	}
	t, err := newTx(b)
	if err != nil {
		return false, err
	}
	number, seq := undeleted.Cursor().First()
	if number == nil {
		return false, b.DeleteBucket(undeletedBucket)
	}
	last := eventKey{readNumber(number), readNumber(seq)}
	if err := undeleted.Delete(number); err != nil {
		return false, err
	}
	return true, t.deleteUpTo(last, newDeletionRoom())
}
