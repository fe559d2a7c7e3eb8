package ledger

import (
	"cmp"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/index"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
)

// SetClock and SetLockTimeout let the package's external tests set what a
// user cannot.
func (s *Ledger) SetClock(now func() time.Time)  { s.now = now }
func (s *Ledger) SetLockTimeout(d time.Duration) { s.file.Timeout = d }

// LinkSlice is how many events of an older store a write waits for.
const LinkSlice = linkSlice

// RoundEvents is the length of the longest trace that is read ahead.
const RoundEvents = roundEvents

// Unread returns the ids of the traces that the next read will wait for.
func (s *Ledger) Unread() (ids []string) {
	_ = s.viewIndex(func(x *indexed) error {
		for head := range x.links.Unread(0) {
			ids = append(ids, head.ID)
		}
		return nil
	})
	return ids
}

// SetReading signs the index as if another version of the reading had made it.
func (s *Ledger) SetReading(version int) error {
	return s.change(func(x *indexed) error { x.Reading = version; return nil })
}

// BlankFilter signs, for a record, a filter that rules out every word.
func (s *Ledger) BlankFilter(record Summary) error {
	return s.change(func(x *indexed) error {
		for key := range x.recordMap.Descend([]byte("w"), slices.Concat([]byte("w"), numberBytes(record.Position().Start+1))) {
			return x.recordMap.Put(key, []byte{0})
		}
		return ErrNotFound
	})
}

// Downgrade makes the store one of format 1: nothing is compressed, and the index
// is not signed.
func (s *Ledger) Downgrade() error {
	return s.update(func(t *tx) error {
		legacy, err := t.meta.Tx().CreateBucket(legacyBucket)
		if err != nil {
			return err
		}
		links, payloads := index.NewLinks(kv{legacy}, 0), new(payload.Reader)
		var plain []put
		for _, entry := range (kv{t.log}).Ascend(nil, nil) {
			r := t.record(readEventKey(entry), payloads)
			r.openEvent()
			r.checkPayload()
			links.Add(r.key.trace, &r.Event)
			plain = append(plain, put{t.events, r.key.bytes(), append(numberBytes(r.Leaf), r.sealed...)}, put{t.payloads, r.key.bytes(), r.payload})
		}
		if err := putAll(plain...); err != nil {
			return err
		}
		return cmp.Or(links.Flush(), t.drop(linksBucket), t.drop(recordsBucket), t.meta.Delete(stateKey), t.meta.Put(formatKey, []byte("1")))
	})
}
