package payload

import (
	"bytes"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/recent"
)

// minPacked is the size below which a payload stays plain, unless its trace has a
// base. Compressing it would save little, and would slow a hook's only write.
const minPacked = 768

// Packer chooses the base for each payload, among those that this process has
// lately stored. The zero value is ready, and it is safe for concurrent use.
type Packer struct {
	mu    sync.Mutex
	bases recent.Map[string, base]
	lines histories
}

// base is a payload on which others may build.
type base struct {
	plain  []byte
	stored *atomic.Pointer[stored]
	// The length and the plain bytes of its chain, itself included.
	length, weight int
}

// stored says where a payload was put, and as what.
type stored struct {
	place
	value []byte
}

// Packed is a payload on its way into a bucket.
type Packed struct {
	plain  []byte
	frame  []byte
	base   base
	after  int64                   // the Seq that its base must lie after
	stored *atomic.Pointer[stored] // if others may build on it
	lines  *histories              // if it is a line
}

// Alone returns a payload that builds on no other, and on which none builds.
func Alone(plain []byte) *Packed { return &Packed{plain: plain} }

// Next returns the next payload of a trace. It is quick, and is best called in
// the order in which the payloads will be stored. plain must not change.
func (k *Packer) Next(traceID string, plain []byte) *Packed {
	p := Alone(plain)
	if traceID == "" {
		return p
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	last, _ := k.bases.Get(traceID)
	// A tool's short result does not take the place of the conversation.
	leads := len(plain) >= max(len(last.plain)/2, minPacked)
	if !leads || last.length < maxBases && last.weight+len(plain) <= maxBaseBytes {
		p.base = last
	}
	if leads && len(plain) <= maxBaseBytes {
		p.stored = new(atomic.Pointer[stored])
		k.bases.Put(traceID, base{
			plain, p.stored, p.base.length + 1, p.base.weight + len(plain),
		}, len(plain), manyTracesBudget)
	}
	return p
}

// NextLine is [Packer.Next] for a line of a transcript.
func (k *Packer) NextLine(traceID string, plain []byte) *Packed {
	if len(plain) > maxLine {
		return k.Next(traceID, plain)
	}
	return &Packed{plain: plain, lines: &k.lines}
}

// Forget frees the memory of a trace's base, once no more is likely to come.
func (k *Packer) Forget(traceID string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.bases.Remove(traceID)
}

// BuildAfter keeps p from building on the payload at seq, or on an earlier one. Those
// have been erased, although some may not be deleted yet.
func (p *Packed) BuildAfter(seq int64) { p.after = seq }

// Size returns the size of the plain payload.
func (p *Packed) Size() int { return len(p.plain) }

// Compress does the slow part of [Packed.Put] beforehand. It needs no lock, and
// different payloads may be compressed at once, in any order.
func (p *Packed) Compress() {
	if p.frame != nil || p.lines != nil || len(p.plain) < minPacked && p.base.plain == nil {
		return
	}
	source := p.plain
	if p.base.plain != nil {
		source = delta(p.base.plain, p.plain)
	}
	p.frame = encoder().EncodeAll(source, make([]byte, 0, len(source)/2))
}

// Put stores the payload of the event at seq in the trace with that number.
//
// If its base is not in the bucket just as this process stored it, the payload
// is compressed again without one. The base may have been a duplicate, or
// have been erased, or its transaction may have failed.
func (p *Packed) Put(b Bucket, trace, seq int64) error {
	at, back := place{trace, seq}, int64(0)
	if p.lines != nil {
		return p.lines.putLine(b, at, p.after, p.plain)
	}
	if p.base.plain != nil {
		s := p.base.stored.Load()
		if s != nil && s.trace == trace && p.after < s.seq && s.seq < seq && bytes.Equal(b.Get(s.key()), s.value) {
			back = seq - s.seq
		} else {
			p.base, p.frame = base{}, nil
		}
	}
	p.Compress()
	value := p.plain
	if p.frame != nil && len(p.frame) < len(p.plain) {
		value = append(make([]byte, 0, 1+2*binary.MaxVarintLen32+len(p.frame)), packedMark)
		value = binary.AppendUvarint(binary.AppendUvarint(value, uint64(back)), uint64(len(p.plain)))
		value = append(value, p.frame...)
	}
	p.base, p.frame = (base{}), nil
	if p.stored != nil {
		p.stored.Store(&stored{at, value})
	}
	return b.Put(at.key(), value)
}

var encoder = sync.OnceValue(func() *zstd.Encoder {
	e, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
		zstd.WithAllLitEntropyCompression(true), zstd.WithLowerEncoderMem(true),
		zstd.WithWindowSize(1<<20), zstd.WithSingleSegment(true))
	if err != nil {
		panic(err) // the options are constant
	}
	return e
})
