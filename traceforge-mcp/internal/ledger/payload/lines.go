package payload

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"sync"
)

// The lines of a transcript are short, and each is like several earlier ones rather
// than like the last. So a line is packed against the whole of its chain, its history.
//
// Its steps each begin with a uvarint, whose two low bits give the kind and whose
// others a count n.
const (
	stepBytes = iota // n bytes follow
	stepHex          // n bytes follow, which stand for 2n lower-case hexadecimal digits
	stepCopy         // a uvarint follows: n bytes are as they were so far back, or with 0 as in the last copy
	stepUUID         // 16 bytes follow, which stand for a UUID in lower case
	kindBits  = 2
)

const (
	// A chain has at most so many lines, of so many bytes, before its last.
	maxLines   = 255
	maxHistory = 256 << 10
	// maxLine is the size of the longest payload that is packed as a line.
	maxLine = 128 << 10
	// minFrame is the size from which steps are worth compressing further.
	minFrame = 1 << 10

	// A copy is at least so long, or so long if it is from as far back as the last.
	minCopy    = 8
	minResumed = 4
	tableBits  = 13
)

// history is a chain of lines that this process has stored.
type history struct {
	text  []byte
	lines int
	last  stored
	// offsets has, by the hash of [minCopy] bytes, where in text they last were.
	offsets [1 << tableBits]uint32
}

// histories keeps those of the few traces that are written at one time.
type histories struct {
	sync.Mutex
	all  [4]*history
	next int
}

// of returns the history on which the next line of a trace may build. It is empty
// unless its last line lies after a Seq, and is in the bucket just as it was stored.
func (hs *histories) of(b Bucket, at place, after int64) *history {
	for _, h := range hs.all {
		if h == nil || h.last.trace != at.trace {
			continue
		}
		full := h.lines > maxLines || len(h.text) > maxHistory
		if full || h.last.seq <= after || h.last.seq >= at.seq || !bytes.Equal(b.Get(h.last.key()), h.last.value) {
			h.reset()
		}
		return h
	}
	hs.next = (hs.next + 1) % len(hs.all)
	if hs.all[hs.next] == nil {
		hs.all[hs.next] = new(history)
	}
	hs.all[hs.next].reset()
	return hs.all[hs.next]
}

// reset leaves the offsets, since each is checked before it is used.
func (h *history) reset() { h.text, h.lines = h.text[:0], 0 }

// putLine stores a payload as the next line of its trace.
func (hs *histories) putLine(b Bucket, at place, after int64, plain []byte) error {
	hs.Lock()
	defer hs.Unlock()
	h, back := hs.of(b, at, after), int64(0)
	if h.lines > 0 {
		back = at.seq - h.last.seq
	}
	value := append(make([]byte, 0, len(plain)/3+32), lineMark)
	value = binary.AppendUvarint(binary.AppendUvarint(value, uint64(back)), uint64(len(plain)))
	head := len(value)
	value = h.appendSteps(value, plain)
	if len(value) >= minFrame {
		framed := encoder().EncodeAll(value[head:], append(make([]byte, 0, len(value)), value[:head]...))
		if len(framed) < len(value) {
			value, framed[0] = framed, framedLineMark
		}
	}
	h.lines, h.last = h.lines+1, stored{at, value}
	return b.Put(at.key(), value)
}

func hashOf(word uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return word * odd >> (64 - tableBits)
}

// appendSteps adds plain to the history, and appends the steps that make it.
func (h *history) appendSteps(steps, plain []byte) []byte {
	done := len(h.text)
	h.text = append(h.text, plain...)
	text := h.text
	for at, back := done, 0; at+8 <= len(text); {
		word := binary.LittleEndian.Uint64(text[at:])
		offset := &h.offsets[hashOf(word)]
		known := int(*offset)
		*offset = uint32(at)
		// Lines differ most often in an id, after which the last copy goes on.
		from, length := at-back, 0
		if back >= minResumed && uint32(word) == binary.LittleEndian.Uint32(text[from:]) {
			length = commonPrefix(text[from:at], text[at:])
		}
		if known+minCopy <= at && known != from && word == binary.LittleEndian.Uint64(text[known:]) {
			if other := commonPrefix(text[known:at], text[at:]); other >= length+2 {
				from, length = known, other
			}
		}
		if length == 0 {
			at += 1 + (at-done)/hurryAfter
			continue
		}
		for at > done && from > 0 && from+length < at && text[at-1] == text[from-1] {
			at, from, length = at-1, from-1, length+1
		}
		steps = appendStep(appendFresh(steps, text[done:at]), stepCopy, length)
		if at-from == back {
			steps = append(steps, 0)
		} else {
			steps = binary.AppendUvarint(steps, uint64(at-from))
		}
		at, back = at+length, at-from
		done = at
	}
	return appendFresh(steps, text[done:])
}

func appendStep(steps []byte, kind, n int) []byte {
	return binary.AppendUvarint(steps, uint64(n<<kindBits|kind))
}

// appendFresh appends the steps for bytes that repeat nothing. Most are ids and hashes.
func appendFresh(steps, fresh []byte) []byte {
	const minDigits, uuidLength = 10, 36
	flush := func(n int) {
		if n > 0 {
			steps = append(appendStep(steps, stepBytes, n), fresh[:n]...)
		}
		fresh = fresh[n:]
	}
	for at := 0; at+minDigits <= len(fresh); {
		digits := countDigits(fresh[at:])
		switch {
		case digits == 8 && isUUID(fresh[at:]):
			flush(at)
			steps = appendStep(steps, stepUUID, 0)
			for _, group := range uuidGroups {
				steps, _ = hex.AppendDecode(steps, fresh[group[0]:group[1]]) // all are digits
			}
			fresh, at = fresh[uuidLength:], 0
		case digits >= minDigits:
			flush(at)
			steps, _ = hex.AppendDecode(appendStep(steps, stepHex, digits/2), fresh[:digits/2*2])
			fresh, at = fresh[digits/2*2:], 0
		default:
			at += digits + 1
		}
	}
	flush(len(fresh))
	return steps
}

// uuidGroups has where each group of a UUID's digits starts and ends.
var uuidGroups = [...][2]int{{0, 8}, {9, 13}, {14, 18}, {19, 23}, {24, 36}}

func isUUID(text []byte) bool {
	for _, group := range uuidGroups[1:] {
		if len(text) < group[1] || text[group[0]-1] != '-' || countDigits(text[group[0]:group[1]]) < group[1]-group[0] {
			return false
		}
	}
	return true
}

func countDigits(text []byte) (n int) {
	for n < len(text) && isDigit[text[n]] {
		n++
	}
	return n
}

var isDigit = func() (table [256]bool) {
	for _, digit := range "0123456789abcdef" {
		table[digit] = true
	}
	return table
}()

// applySteps appends to a history the line that steps make, which must be of the given size.
func applySteps(text, steps []byte, size int) ([]byte, error) {
	end, back := len(text)+size, 0
	for r := (fields{rest: steps}); len(r.rest) > 0; {
		step := r.number(size<<kindBits | stepUUID)
		n := step >> kindBits
		switch step & (1<<kindBits - 1) {
		case stepBytes:
			text = append(text, r.bytes(n)...)
		case stepHex:
			text = hex.AppendEncode(text, r.bytes(n))
		case stepCopy:
			back = cmp.Or(r.number(len(text)), back)
			if n > back {
				return nil, ErrCorrupt
			}
			text = append(text, text[len(text)-back:][:n]...)
		case stepUUID:
			for _, group := range uuidGroups {
				if group[0] > 0 {
					text = append(text, '-')
				}
				text = hex.AppendEncode(text, r.bytes((group[1]-group[0])/2))
			}
		}
		if r.bad || len(text) > end {
			return nil, ErrCorrupt
		}
	}
	if len(text) != end {
		return nil, ErrCorrupt
	}
	return text, nil
}
