package ledger

import (
	"bytes"
	"cmp"

	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/cores"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
	"agent-evidence.example/mcp.git/verify"
)

// fetcher copies a log out of its transactions, one slice after another.
type fetcher struct {
	next     int64 // the leaf with which the next slice starts
	payloads payload.Reader
}

// batch is one slice of the log.
type batch struct {
	entries []entry
	// caughtUp says that the entries reach the log's end, which note signs.
	caughtUp bool
	note     []byte
}

// entry is a leaf of the log with all that is needed to check it.
type entry struct {
	*StoredEvent
	leaf     int64
	hashes   []byte    // that the log stores with the leaf
	previous tlog.Hash // the leaf hash of the trace's event before this one
	traceID  string    // according to its neighbours, if the event is gone
}

func (f *fetcher) fetch(t *tx) batch {
	b := batch{caughtUp: true, note: bytes.Clone(t.meta.Get(checkpointKey))}
	f.payloads.ByTurns = true
	enough := f.payloads.Fetched() + maxSliceBytes
	erasures, latest := map[int64]int64{}, map[int64]entry{} // by trace number
	for leaf, value := range (kv{t.log}).Ascend(nil, numberBytes(f.next)) {
		if len(b.entries) == 2*maxSlice || f.payloads.Fetched() >= enough {
			b.caughtUp = false
			break
		}
		e := entry{StoredEvent: t.storedEvent(readEventKey(value), &f.payloads), leaf: readNumber(leaf)}
		e.hashes = bytes.Clone(value[min(eventKeySize, len(value)):])
		if before := latest[e.key.trace]; before.StoredEvent != nil && before.key.seq == e.key.seq-1 {
			e.previous = before.logged()
		} else if e.key.seq > 1 {
			e.previous, _ = t.tree.Node(0, readNumber(t.events.Get(eventKey{e.key.trace, e.key.seq - 1}.bytes())))
		}
		if len(e.sealed) == 0 {
			e.traceID = t.traceID(e.key.trace)
		}
		if _, known := erasures[e.key.trace]; e.packed == nil && !known {
			erasures[e.key.trace] = t.lastErasure(e.key.trace)
		}
		e.Erased = e.packed == nil && e.key.seq < erasures[e.key.trace]
		b.entries, latest[e.key.trace], f.next = append(b.entries, e), e, max(e.leaf, f.next)+1
	}
	return b
}

// traceID returns the id that a trace's first or last stored event gives.
func (t *tx) traceID(trace int64) string {
	first, last := t.sealedEvent(eventKey{trace, 1}), t.sealedEvent(eventKey{trace, t.lastSeq(trace)})
	first.openEvent()
	last.openEvent()
	return cmp.Or(first.TraceID, last.TraceID)
}

// lastErasure returns the Seq of the trace's latest erasure event, or 0. It goes
// by the events and not the index, as only an event excuses a missing payload.
func (t *tx) lastErasure(trace int64) int64 {
	for key, value := range (kv{t.events}).Descend(numberBytes(trace), numberBytes(trace+1)) {
		if _, sealed := splitEvent(value); event.IsErasure(sealed) {
			return readEventKey(key).seq
		}
	}
	return 0
}

// entriesPerCore is how many entries are worth another processor.
const entriesPerCore = 16

// open decodes and checks each entry by itself, on every core: the event, its
// content, and its link to the event before it.
func (b batch) open() {
	cores.Each(len(b.entries), entriesPerCore, func(i int) {
		e := b.entries[i]
		if e.openEvent() {
			e.checkPlace()
		} else if len(e.sealed) == 0 {
			e.Faults[0].TraceID = e.traceID
		}
		e.checkPayload()
	})
}

// logged returns the hash that the log holds for the entry.
func (e entry) logged() (hash tlog.Hash) {
	copy(hash[:], e.hashes)
	return hash
}

func (e entry) checkPlace() {
	own, _ := verify.LeafHash(e.Hash)
	previous, _ := verify.LeafHash(e.PrevHash)
	switch {
	case own != e.logged() || e.Leaf != e.leaf:
		e.fault(notSigned)
	case e.Seq == 1 && (e.PrevHash != "" || e.key.trace != e.leaf), e.Seq > 1 && previous != e.previous:
		e.fault("the event does not follow the one stored before it")
	}
}
