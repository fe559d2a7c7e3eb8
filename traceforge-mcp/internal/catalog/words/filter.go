package words

import (
	"bytes"
	"hash/maphash"
	"iter"
	"math/bits"
	"strings"
)

// A Filter rules out most words that some texts do not hold, and never one that
// they do. It is a Bloom filter of the texts' grams: each run of three or four
// folded bytes that has no space, control character or [separators] in it.
//
// It is made from content, and tells much of it, so it is erased with it.
type Filter []byte

const (
	// With these, about one absent gram in seventy passes.
	bitsPerGram = 9
	probes      = 5

	// maxGrams is where a filter stops paying. Encoded media can reach it.
	maxGrams = 1 << 18
)

// Anything is the filter that rules nothing out.
var Anything = Filter{0xff}

// Unmade rules nothing out either, and stands for a filter that is yet to be made.
var Unmade = Filter{0xff, 0xff}

// Admits reports whether the texts may hold every word of q.
func (f Filter) Admits(q Query) bool {
	for _, word := range q {
		for gram := range windows(word) {
			if !f.has(gram) || !f.has(gram&lastThree) {
				return false
			}
		}
	}
	return true
}

// Covers reports whether f admits all that o does.
func (f Filter) Covers(o Filter) bool {
	if len(f) != len(o) {
		return bytes.Equal(f, Anything) || bytes.Equal(f, Unmade)
	}
	for i := range f {
		if o[i]&^f[i] != 0 {
			return false
		}
	}
	return true
}

func (f Filter) has(gram uint32) bool {
	for bit := range f.places(gram) {
		if f[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

// places yields the bits that stand for a gram. They are part of the store's format.
func (f Filter) places(gram uint32) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		const odd = 0x9e3779b97f4a7c15
		hash := uint64(gram) * odd
		for i := 0; i < probes && len(f) > 0; i++ {
			hash = (hash ^ hash>>32) * odd
			if bit, _ := bits.Mul64(hash, 8*uint64(len(f))); !yield(bit) {
				return
			}
		}
	}
}

const lastThree = 0xffffff

// separators are JSON's own marks. They make many grams that nobody searches by.
const separators = `"\,{}[]`

var separates = func() (table [256]bool) {
	for c := range table {
		table[c] = c <= ' ' || strings.IndexByte(separators, byte(c)) >= 0
	}
	return table
}()

// windows yields, as big-endian numbers, the first three bytes of each word of a
// folded text and every four bytes in it. Its other grams are the ends of those.
func windows(folded []byte) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		window := uint32(0)
		for _, c := range folded {
			window = window<<8 | uint32(c)
			if separates[c] {
				window = 0
			} else if window >= 1<<16 && !yield(window) {
				return
			}
		}
	}
}

// Collector makes the filter of some texts. The zero value is ready. Its memory
// is bounded, and the order of the texts does not matter.
type Collector struct {
	grams  gramSet
	pieces map[uint64]struct{} // the hashes of those taken in lately
	long   string              // the latest text that is likely to be a conversation
	folded []byte
	into   Filter
}

// Into returns a collector that adds to a filter, whose size stays as it is.
func Into(f Filter) *Collector { return &Collector{into: f} }

// Crowded reports whether so much has been added to f that a larger one would pay.
func (f Filter) Crowded() bool {
	set := 0
	for _, b := range f {
		set += bits.OnesCount8(b)
	}
	return len(f) > len(Anything) && len(f) < maxGrams*bitsPerGram/8 && set > 5*len(f)
}

// A text of at least minSplit bytes is taken in pieces, of which so many are remembered.
const (
	minSplit  = 512
	maxPieces = 1 << 15
)

var pieceSeed = maphash.MakeSeed()

// Add takes in a text.
//
// Most of a model call repeats the one before it. So of a long text, the words
// with which that one started too are passed over. The rest is cut where its
// sentences end, and a piece that has been seen is passed over as well.
func (c *Collector) Add(text string) {
	if len(text) < minSplit {
		c.take(text)
		return
	}
	shared := 0
	for step := minSplit; step >= 16; step /= 2 {
		for shared+step <= min(len(text), len(c.long)) && text[shared:shared+step] == c.long[shared:shared+step] {
			shared += step
		}
	}
	if len(text) >= len(c.long)/2 {
		c.long = text
	}
	for text = text[strings.LastIndexByte(text[:shared], ' ')+1:]; text != ""; {
		end := strings.IndexByte(text, '.') + 1
		if space := strings.IndexByte(text[end:], ' '); end > 0 && space >= 0 {
			end += space + 1
		} else {
			end = len(text)
		}
		if c.pieces == nil || len(c.pieces) == maxPieces {
			c.pieces = map[uint64]struct{}{}
		}
		hash := maphash.String(pieceSeed, text[:end])
		if _, seen := c.pieces[hash]; !seen {
			c.pieces[hash] = struct{}{}
			c.take(text[:end])
		}
		text = text[end:]
	}
}

func (c *Collector) take(text string) {
	if text == "" || c.grams.count > maxGrams {
		return
	}
	c.folded = Fold(c.folded[:0], []byte(text))
	for gram := range windows(c.folded) {
		if !c.grams.add(gram) {
			continue
		}
		c.grams.add(gram & lastThree)
		if c.grams.count > maxGrams && c.into == nil {
			return
		} else if c.grams.count > maxGrams {
			c.fill(c.into)
			c.grams = gramSet{}
		}
	}
}

// Filter returns the filter of the texts so far.
func (c *Collector) Filter() Filter {
	switch {
	case c.into != nil:
		return c.fill(c.into)
	case c.grams.count > maxGrams:
		return Anything
	}
	return c.fill(make(Filter, c.grams.count*bitsPerGram/8+1))
}

func (c *Collector) fill(f Filter) Filter {
	for _, gram := range c.grams.slots {
		if gram != 0 {
			for bit := range f.places(gram) {
				f[bit/8] |= 1 << (bit % 8)
			}
		}
	}
	return f
}

// gramSet is a hash table of numbers other than zero. It is asked about nearly
// every byte of a text, for which a map is several times too slow.
type gramSet struct {
	slots []uint32
	count int
}

// slotSeed keeps a sender from choosing grams that all fall in one place.
var slotSeed = maphash.String(pieceSeed, "") | 1

// add reports whether gram is new.
func (s *gramSet) add(gram uint32) bool {
	if 2*s.count >= len(s.slots) {
		s.grow()
	}
	mask := len(s.slots) - 1
	hash := uint64(gram) * slotSeed
	for i := int((hash^hash>>32)*0x9e3779b97f4a7c15>>40) & mask; s.slots[i] != gram; i = (i + 1) & mask {
		if s.slots[i] == 0 {
			s.slots[i] = gram
			s.count++
			return true
		}
	}
	return false
}

func (s *gramSet) grow() {
	old := s.slots
	s.slots, s.count = make([]uint32, max(4*len(old), 1024)), 0
	for _, gram := range old {
		if gram != 0 {
			s.add(gram)
		}
	}
}
