package payload

import (
	"bytes"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/recent"
)

// Reader fetches payloads. It remembers those that it fetched lately, so that
// reading a trace in order unpacks each payload once.
// The zero value is ready. One may serve many transactions, one at a time.
type Reader struct {
	// ByTurns has it remember enough to follow many traces at once.
	ByTurns bool

	values  recent.Map[place, *Value]
	fetched int
}

// Fetched returns how many bytes all the payloads that r has fetched take, with
// their bases, once they are unpacked. A caller bounds its memory by that.
func (r *Reader) Fetched() int { return r.fetched }

func (r *Reader) remember(at place, v *Value, size int) {
	budget := oneTraceBudget
	if r.ByTurns {
		budget = manyTracesBudget
	}
	r.values.Put(at, v, size, budget)
}

// Value is a payload that has been copied out of its transaction, with all that
// is needed to unpack it. It is safe for concurrent use.
type Value struct {
	stored []byte
	size   int
	// The length and the plain bytes of its chain, itself left out.
	bases, baseBytes int

	once  sync.Once
	frame []byte
	base  *Value
	plain []byte
	err   error
	// history is a line's chain with the line at its end. extended says that another
	// line has been appended to it.
	history  []byte
	extended atomic.Bool
}

// Get returns the payload of the event at seq in the trace with that number,
// or nil if there is none. It is quick: nothing is unpacked yet.
func (r *Reader) Get(b Bucket, trace, seq int64) *Value { return r.get(b, place{trace, seq}, maxLines) }

func (r *Reader) get(b Bucket, at place, basesLeft int) *Value {
	stored := b.Get(at.key())
	if stored == nil {
		return nil
	}
	if v, ok := r.values.Get(at); ok && bytes.Equal(v.stored, stored) {
		return v
	}
	v := &Value{stored: bytes.Clone(stored), size: len(stored)}
	r.fetched += len(stored)
	if len(stored) == 0 || stored[0] != packedMark && !v.isLine() {
		v.plain = v.stored
		if v.size >= minPacked {
			r.remember(at, v, v.size)
		}
		return v
	}

	head := fields{rest: v.stored[1:]}
	back, size := head.number(math.MaxInt32), head.number(maxSize)
	mostBases, mostBytes := maxBases, maxBaseBytes
	if v.isLine() {
		mostBases, mostBytes = maxLines, maxHistory
		head.bad = head.bad || size > maxLine
	}
	if back > 0 && basesLeft > 0 {
		v.base = r.get(b, place{at.trace, at.seq - int64(back)}, min(basesLeft, mostBases)-1)
	}
	if v.base != nil {
		v.bases, v.baseBytes = v.base.bases+1, v.base.baseBytes+v.base.size
	}
	if head.bad || back > 0 && v.base == nil || v.bases > mostBases || v.baseBytes > mostBytes {
		return &Value{bases: maxLines, err: ErrCorrupt} // and so is whatever builds on it
	}
	v.frame, v.size = head.rest, size
	r.fetched += size
	r.remember(at, v, len(stored)+size)
	return v
}

// Bytes returns the plain payload, which the caller must not change, or nil if v
// is. It needs no transaction. Whatever the bucket held, it takes no more memory
// than a few times the largest payload, and fails only with [ErrCorrupt].
func (v *Value) Bytes() ([]byte, error) {
	if v == nil {
		return nil, nil
	}
	v.once.Do(func() {
		if v.frame != nil {
			v.plain, v.err = v.unpack()
			v.base = nil
		}
	})
	return v.plain, v.err
}

func (v *Value) isLine() bool {
	return len(v.stored) > 0 && (v.stored[0] == lineMark || v.stored[0] == framedLineMark)
}

// decompress returns the content of a frame, unless that is over the limit.
func decompress(frame []byte, limit int) ([]byte, error) {
	var header zstd.Header
	if header.Decode(frame) != nil || header.FrameContentSize > uint64(limit) {
		return nil, ErrCorrupt
	}
	const slack = 16 // with which the decoder copies faster
	return decoder().DecodeAll(frame, make([]byte, 0, header.FrameContentSize+slack))
}

func (v *Value) unpackLine() (plain []byte, err error) {
	steps := v.frame
	if v.stored[0] == framedLineMark {
		steps, err = decompress(v.frame, 2*maxLine)
	}
	if _, baseErr := v.base.Bytes(); err != nil || baseErr != nil {
		return nil, ErrCorrupt
	}
	var history []byte
	if v.base != nil {
		history = v.base.history
		if v.base.extended.Swap(true) {
			history = slices.Clip(history)
		}
	}
	if cap(history)-len(history) < v.size {
		history = append(make([]byte, 0, 3*(len(history)+v.size)), history...)
	}
	if v.history, err = applySteps(history, steps, v.size); err != nil {
		return nil, err
	}
	return slices.Clip(v.history[len(history):]), nil
}

func (v *Value) unpack() ([]byte, error) {
	if v.isLine() {
		return v.unpackLine()
	}
	// A delta is longer than what it makes by a step's numbers at most.
	const stepNumbers = 16
	source, err := decompress(v.frame, v.size+stepNumbers)
	if err != nil || v.base == nil && len(source) != v.size {
		return nil, ErrCorrupt
	}
	if v.base == nil {
		return source, nil
	}
	base, err := v.base.Bytes()
	if err != nil {
		return nil, err
	}
	return applyDelta(base, source, v.size)
}

var decoder = sync.OnceValue(func() *zstd.Decoder {
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0),
		zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(2*maxSize))
	if err != nil {
		panic(err) // the options are constant
	}
	return d
})
