package ledger

import (
	"cmp"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
)

// SetClock and SetLockTimeout let the package's external tests set what a
// user cannot.
func (l *Ledger) SetClock(now func() time.Time)  { l.now = now }
func (l *Ledger) SetLockTimeout(d time.Duration) { l.file.Timeout = d }

// DeletedAtOnce is how many payloads one transaction deletes.
const DeletedAtOnce = deletedAtOnce

// LeaveDeletionsUnfinished has an erasure stop after its first transaction, as if it were killed.
func (l *Ledger) LeaveDeletionsUnfinished() { l.file.Unfinished = nil }

// LinkSlice is how many events of an older store one transaction upgrades.
const LinkSlice = linkSlice

// Downgrade makes the store one of format 1: nothing is compressed, and the index
// is not signed.
func (l *Ledger) Downgrade() error {
	return l.update(func(t *tx) error {
		_, err := t.meta.Tx().CreateBucket(unsignedIndex)
		if err != nil {
			return err
		}
		payloads := new(payload.Reader)
		var plain []put
		for _, entry := range (kv{t.log}).Ascend(nil, nil) {
			r := t.storedEvent(readEventKey(entry), payloads)
			r.openEvent()
			r.checkPayload()
			plain = append(plain, put{t.events, r.key.bytes(), append(numberBytes(r.Leaf), r.sealed...)}, put{t.payloads, r.key.bytes(), r.payload})
		}
		if err := putAll(plain...); err != nil {
			return err
		}
		return cmp.Or(t.drop(linksBucket), t.drop(derivedBucket), t.meta.Delete(stateKey), t.meta.Put(formatKey, []byte("1")))
	})
}
