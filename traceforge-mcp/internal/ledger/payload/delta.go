package payload

import (
	"encoding/binary"
	"math/bits"
)

// block is the shortest run of bytes that is looked for in a base. Shorter
// repeats are left to zstd.
//
// zstd could take the base as a dictionary and do without a delta, but it
// indexes every byte of one, which makes compression three times as slow.
const block = 16

// hurryAfter is how many new bytes in a row make the search for repeats take longer strides.
const hurryAfter = 128

func hashBlock(b []byte, shift int) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return (binary.LittleEndian.Uint64(b)*odd + binary.LittleEndian.Uint64(b[8:])) * odd >> shift
}

// delta describes plain as a series of steps. Each step is some new bytes, after
// their length, and then the length and the offset of a piece of base.
func delta(base, plain []byte) []byte {
	tableBits := bits.Len(uint(len(base)/block)) + 1
	offsets := make([]uint32, 1<<tableBits)
	// Backwards, so that a block which repeats is known by its first place.
	for at := len(base)/block*block - block; at >= 0; at -= block {
		offsets[hashBlock(base[at:], 64-tableBits)] = uint32(at)
	}

	steps := make([]byte, 0, 2048)
	step := func(fresh []byte, length, offset int) {
		steps = append(binary.AppendUvarint(steps, uint64(len(fresh))), fresh...)
		steps = binary.AppendUvarint(binary.AppendUvarint(steps, uint64(length)), uint64(offset))
	}
	done := 0
	for at := 0; at+block <= len(plain); at++ {
		from := int(offsets[hashBlock(plain[at:], 64-tableBits)])
		length := commonPrefix(base[from:], plain[at:])
		if length < block {
			// Text that has long been new is mostly new. An even number more keeps the
			// stride odd, so it still meets the base's blocks.
			at += 2 * min((at-done)/hurryAfter, block-1)
			continue
		}
		for at > done && from > 0 && plain[at-1] == base[from-1] {
			at, from, length = at-1, from-1, length+1
		}
		step(plain[done:at], length, from)
		done = at + length
		at = done - 1
	}
	step(plain[done:], 0, 0)
	return steps
}

func commonPrefix(a, b []byte) (n int) {
	end := min(len(a), len(b))
	for ; n+8 <= end; n += 8 {
		if differ := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); differ != 0 {
			return n + bits.TrailingZeros64(differ)/8
		}
	}
	for n < end && a[n] == b[n] {
		n++
	}
	return n
}

// applyDelta follows steps, which must make exactly size bytes.
func applyDelta(base, steps []byte, size int) ([]byte, error) {
	plain := make([]byte, 0, size)
	for r := (fields{rest: steps}); len(r.rest) > 0; {
		fresh := r.bytes(r.number(size - len(plain)))
		length := r.number(min(len(base), size-len(plain)-len(fresh)))
		offset := r.number(len(base) - length)
		if r.bad {
			return nil, ErrCorrupt
		}
		plain = append(append(plain, fresh...), base[offset:offset+length]...)
	}
	if len(plain) != size {
		return nil, ErrCorrupt
	}
	return plain, nil
}

// fields reads untrusted bytes. A field that is missing or too large reads as
// empty, and sets bad.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) number(limit int) int {
	n, width := binary.Uvarint(f.rest)
	if width <= 0 || n > uint64(limit) {
		f.bad = true
		return 0
	}
	f.rest = f.rest[width:]
	return int(n)
}

func (f *fields) bytes(n int) (b []byte) {
	if n > len(f.rest) {
		f.bad = true
		return nil
	}
	b, f.rest = f.rest[:n], f.rest[n:]
	return b
}
