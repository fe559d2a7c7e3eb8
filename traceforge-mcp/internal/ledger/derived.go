package ledger

import (
	"cmp"
	"iter"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
)

// Derived is the one signed table that the ledger keeps for whoever reads its traces.
// The ledger does not know what the table holds. It only notes which traces have grown
// since they were read into it. No write depends on the table, and a rebuild empties it.
type Derived struct {
	ledger  *Ledger
	version int
	cache   *proven.Cache // nil for an auditor, who checks what the file holds
}

// Derived returns the table as one version of its user sees it. To that user, a table
// that another version wrote is empty, and the first update replaces it.
func (l *Ledger) Derived(version int) Derived {
	if l.auditor != nil {
		return Derived{l, version, nil}
	}
	return Derived{l, version, new(proven.Cache)}
}

// View runs f in a read transaction, which should be short. With no store, it does nothing.
func (d Derived) View(f func(*Tx) error) error { return d.ledger.viewIndex(d.reading(f)) }

// Update runs f in a transaction, and signs what it did. If the store cannot be
// written, f runs again and its changes are kept in memory.
func (d Derived) Update(f func(*Tx) error) error {
	l := d.ledger
	return l.whenLinked(l.saveOrKeep, l.saveOrKeep, d.writing(f))
}

func (d Derived) reading(f func(*Tx) error) func(*indexed) error {
	return func(x *indexed) error {
		t := d.open(x)
		t.Table.Cache, x.links.Cache = d.cache, d.cache
		return f(t)
	}
}

func (d Derived) writing(f func(*Tx) error) func(*indexed) error {
	return func(x *indexed) error {
		t := d.open(x)
		if t.Stored != d.version && x.key != nil {
			if err := x.drop(derivedBucket); err != nil {
				return err
			}
		}
		x.Version = d.version
		return f(t)
	}
}

func (d Derived) open(x *indexed) *Tx {
	if x.Version != d.version {
		x.Derived, x.Swept = proven.Root{}, 0
		x.attach()
	}
	return &Tx{Table: x.derived, Stored: x.Version, x: x}
}

// Tx is a transaction on a [Derived] table. Its answers hold only if the call that
// began it returns no error.
type Tx struct {
	Table *proven.Table
	// Stored is the version that last wrote the table, or 0.
	Stored int

	x *indexed
}

// Root identifies what the table held when the transaction began.
func (t *Tx) Root() string { return string(t.x.Derived.Top) }

// Size returns how many events the log holds.
func (t *Tx) Size() int64 { return t.x.logSize() }

// Flaw returns a [*TamperError] if the store has a fault that may hide events.
func (t *Tx) Flaw() error { return t.x.flawError() }

// Head returns the head of the trace with the given number, or a zero one.
func (t *Tx) Head(number int64) Head { return t.x.links.Numbered(number) }

// Unread yields in order, from a number on, the head of each trace that has events
// which are not in the table.
func (t *Tx) Unread(from int64) iter.Seq[Head] { return t.x.links.Unread(from) }

// Swept returns the number from which on every trace is unread, whatever its mark.
func (t *Tx) Swept() int64 { return t.x.Swept }

// Sweep says that each trace with a number below next has been marked.
func (t *Tx) Sweep(next int64) { t.x.Swept = max(t.x.Swept, next) }

// MarkRead notes whether the table takes in the whole of a trace. The trace's next
// event makes it unread again.
func (t *Tx) MarkRead(number int64, read bool) { t.x.links.MarkRead(number, read) }

// Payloads yields the Seq and the payload of each event of a trace that has one, from
// a Seq on. They are not checked, and so serve only to search by.
func (t *Tx) Payloads(number, from int64, reader *payload.Reader) iter.Seq2[int64, *payload.Value] {
	return func(yield func(int64, *payload.Value) bool) {
		for key := range (kv{t.x.payloads}).Ascend(numberBytes(number), eventKey{number, from}.bytes()) {
			seq := readEventKey(key).seq
			if !yield(seq, reader.Get(t.x.payloads, number, seq)) {
				return
			}
		}
	}
}

// Event returns an event, or nil if it does not match its hash. It is not proved to a
// signature, and so serves only to search by.
func (t *Tx) Event(number, seq int64) *event.Event {
	r := t.x.sealedEvent(eventKey{number, seq})
	if !r.openEvent() {
		return nil
	}
	return &r.Event
}

// Sweep visits each entry of the table, in slices, which proves every node of it. It
// runs between after each slice, with no lock held.
func (d Derived) Sweep(visit func(t *Tx, key, value []byte), between func() error) error {
	for from := []byte{}; from != nil; {
		start := from
		from = nil
		err := d.View(func(t *Tx) error {
			from = visitSlice(t.Table.Map, start, func(key, value []byte) { visit(t, key, value) })
			return nil
		})
		if err = cmp.Or(err, between()); err != nil {
			return err
		}
	}
	return nil
}
