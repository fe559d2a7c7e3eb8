// Package payload keeps the content of events compressed in a bucket.
//
// An agent sends its whole conversation again with every model call, so a
// payload is compressed against an earlier one of the same trace, its base.
// Nothing is shared between traces: erasing one leaves nothing of it behind,
// and harms no other.
//
// A key is the trace's number and the event's Seq, as two big-endian 64-bit
// numbers. A value is either the plain payload, which starts with '{', or:
//
//	0x01
//	uvarint  how many events back its base is, or 0 if it has none
//	uvarint  the plain size
//	a zstd frame: of the plain payload or, if it has a base, of its delta
//
// A line of a transcript has 0x02 in place of 0x01, and steps of its own kind in place
// of the frame, or 0x03 and those steps in a frame. They may copy from all its bases.
//
// A base may have a base of its own. Such a chain is bounded, so reading one
// event never means unpacking a long trace. Nothing here proves a payload: the
// caller checks the plain bytes against their hash.
package payload

import (
	"encoding/binary"
	"errors"
)

const (
	packedMark     = 0x01
	lineMark       = 0x02
	framedLineMark = 0x03

	// maxSize is the largest payload that can be sealed.
	maxSize = 128 << 20
	// Reading a payload unpacks at most so many others, of so many bytes in all.
	maxBases     = 31
	maxBaseBytes = 16 << 20
)

// How many bytes are kept at hand to follow one trace, or many by turns.
const (
	oneTraceBudget   = 2 << 20
	manyTracesBudget = 16 << 20
)

// ErrCorrupt is returned for a value that cannot be unpacked.
var ErrCorrupt = errors.New("the compressed content is damaged")

// Bucket is the part of a bbolt bucket that is used.
type Bucket interface {
	Get(key []byte) []byte
	Put(key, value []byte) error
}

// place names a payload by its trace's number and its event's Seq.
type place struct{ trace, seq int64 }

func (p place) key() []byte {
	key := binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(p.trace))
	return binary.BigEndian.AppendUint64(key, uint64(p.seq))
}
