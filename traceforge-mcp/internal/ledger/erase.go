package ledger

import (
	"cmp"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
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

// Erase runs choose, and carries out the erasures that it returns in the same
// transaction. choose must take out of the table all that quotes their traces.
func (e Eraser) Erase(choose func(*Tx) []Erasure) error {
	l := e.derived.ledger
	return l.change(e.derived.writing(func(t *Tx) error {
		for _, erasure := range choose(t) {
			if err := l.erase(t.x, erasure); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (l *Ledger) erase(x *indexed, erasure Erasure) error {
	number := erasure.trace.Number
	for seq := range x.links.Numbered(number).LastSeq {
		if err := x.payloads.Delete(eventKey{number, seq + 1}.bytes()); err != nil {
			return err
		}
	}
	err := l.write(x, []*Pending{erasure.write})
	return cmp.Or(err, erasure.write.err)
}
