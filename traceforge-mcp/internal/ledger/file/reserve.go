package file

import (
	"encoding/binary"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

// bbolt writes new pages before it frees the old, so even a deletion needs room. The
// file therefore keeps some pages of zeros, which an erasure gives up if the disk is full.
var reserveBucket = []byte("reserve")

// The reserve has so many pages at least and at most, and otherwise a share of the file's.
const (
	minReserve   = 64
	maxReserve   = 4096
	reserveShare = 128
)

// ErrNoRoom is returned when an erasure cannot commit even with the reserve. It has
// changed nothing, and a smaller one may succeed.
var ErrNoRoom = errors.New("there is no room to record the erasure")

// write runs do in a write transaction. The caller holds the lock.
func (f *File) write(path string, do func(*bbolt.Tx) error) error {
	committing := false
	attempt := func() error {
		return Transact(path, bbolt.Options{}, func(tx *bbolt.Tx) error {
			err := do(tx)
			if err == nil {
				err = keepReserve(path, tx)
			}
			committing = err == nil
			return err
		})
	}
	err := attempt()
	// bbolt does not always say why a commit failed, so any failure may be for room.
	if err == nil || !committing || !f.erasing.Load() {
		return err
	}
	if Transact(path, bbolt.Options{}, func(tx *bbolt.Tx) error { return tx.DeleteBucket(reserveBucket) }) == nil {
		err = attempt()
	}
	if err != nil && committing {
		return hint.With(fmt.Errorf("%w: %w", ErrNoRoom, err), "free a few megabytes on that disk, and try again")
	}
	return err
}

// keepReserve fills the reserve up, unless an erasure may be using its pages.
func keepReserve(path string, tx *bbolt.Tx) error {
	const perPage, overhead = 2, 40 // bbolt puts two values on a page at least
	pageSize := tx.DB().Info().PageSize
	pages := min(max(tx.Size()/int64(pageSize)/reserveShare, minReserve), maxReserve)
	want := perPage * uint64(pages) //nolint:gosec // it is positive
	if reserve := tx.Bucket(reserveBucket); reserve != nil && reserve.Sequence() > want/2 || exists(path+scrubSuffix) {
		return nil
	}
	reserve, err := tx.CreateBucketIfNotExists(reserveBucket)
	if err != nil {
		return err
	}
	reserve.FillPercent = 1
	zeros := make([]byte, pageSize/perPage-overhead)
	for n := reserve.Sequence(); n < want; n++ {
		if err := reserve.Put(binary.BigEndian.AppendUint64(nil, n), zeros); err != nil {
			return err
		}
	}
	return reserve.SetSequence(want)
}
