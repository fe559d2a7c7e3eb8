package catalog

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
)

// position is a place in the order of runs. A run keeps the one that it is first given.
type position struct{ start, number int64 }

// newest is the position that every run lies before.
var newest = position{math.MaxInt64, math.MaxInt64}

func (s *Summary) position() position { return position{nanoseconds(s.listedAt()), s.number()} }

func (at position) append(key []byte) []byte {
	return appendNumber(appendNumber(key, at.start), at.number)
}

// positionOf returns the position with which a key ends.
func positionOf(key []byte) position { return position{lastNumber(key[:len(key)-8]), lastNumber(key)} }

// nanoseconds returns a time's place in a key. Sub saturates where UnixNano would wrap round.
func nanoseconds(t time.Time) int64 { return max(int64(t.Sub(time.Unix(0, 0))), 0) }

// extent is a stretch of time in nanoseconds, with both of its ends.
type extent struct{ first, last int64 }

// extent returns the period that f asks for.
func (f *Filter) extent() extent {
	switch {
	case !f.hasPeriod():
		return extent{undated.first, math.MaxInt64}
	case f.Until.IsZero():
		return extent{nanoseconds(f.Since), math.MaxInt64}
	}
	return extent{nanoseconds(f.Since), nanoseconds(f.Until) - 1}
}

// nearest returns the time within e that is nearest to t.
func (e extent) nearest(t int64) int64 { return min(max(t, e.first), e.last) }

func (e extent) overlaps(o extent) bool { return e.first <= o.last && o.first <= e.last }

func (e extent) encode(at position) []byte {
	return binary.AppendVarint(binary.AppendVarint(nil, e.first-at.start), e.last-at.start)
}

func decodeExtent(at position, value []byte) extent {
	first, n := binary.Varint(value)
	last, _ := binary.Varint(value[max(n, 0):])
	return extent{at.start + first, at.start + last}
}

// reach is how far from its position most runs have all their steps. Each list has a
// second part, which repeats the runs that stray further. So a search of a period walks
// the whole list only near that period, and elsewhere that part.
const reach = int64(time.Hour)

func (e extent) strays(at position) bool {
	return e != undated && (at.start-e.first > reach || e.last-at.start > reach)
}

// A list holds the runs that one filter selects with one name. The zero list holds all.
type list struct{ filter, name string }

// prefix holds a hash, which keeps keys short. Lists that share one are told apart by
// [Filter.test].
func (l list) prefix(strays bool) []byte {
	hash := sha256.Sum256([]byte(l.filter + "=" + l.name))
	hash[0] &^= 1
	if strays {
		hash[0] |= 1
	}
	return append(append(make([]byte, 0, 25), listKeys), hash[:8]...)
}

// lists yields each list that the run is in.
func (s *Summary) lists() iter.Seq[list] {
	return func(yield func(list) bool) {
		for _, field := range fields {
			if field.listed == 0 {
				continue
			}
			for _, name := range field.names(s) {
				if name != "" && !yield(list{field.Name, name}) {
					return
				}
			}
		}
		yield(list{})
	}
}

// list returns the shortest list that is likely to hold all that f selects.
func (f *Filter) list() (best list) {
	rank := 0
	for _, field := range f.fields() {
		if field.listed > rank && *field.text(f) != None {
			best, rank = list{field.Name, *field.text(f)}, field.listed
		}
	}
	return best
}

// candidates yields, newest first, the positions before a given one at which f's list
// has a run, each with whether that run may pass f and hold the words of text.
func (x entries) candidates(f *Filter, text words.Query, before position) iter.Seq2[position, bool] {
	l, period := f.list(), f.extent()
	if l == (list{}) && len(text) > 0 && !f.hasPeriod() {
		return x.admitting(text, before)
	}
	near := extent{period.first - reach, min(period.last, math.MaxInt64-reach-1) + reach}
	parts := []struct {
		strays bool
		extent
	}{{true, extent{near.last + 1, math.MaxInt64}}, {false, near}, {true, extent{0, near.first - 1}}}

	return func(yield func(position, bool) bool) {
		for _, part := range parts {
			from := before
			if part.last < before.start {
				from = position{part.last, math.MaxInt64}
			}
			if from.start < max(part.first, 0) {
				continue
			}
			prefix := l.prefix(part.strays)
			for key, value := range x.Table.Descend(prefix, from.append(slices.Clip(prefix))) {
				at := positionOf(key)
				if at.start < part.first {
					break
				}
				may := decodeExtent(at, value).overlaps(period) &&
					(len(text) == 0 || words.Filter(x.Table.Get(wordKey(at))).Admits(text))
				if !yield(at, may) {
					return
				}
			}
		}
	}
}

// admitting is candidates for words alone: their filters are themselves a list of every run.
func (x entries) admitting(text words.Query, before position) iter.Seq2[position, bool] {
	return func(yield func(position, bool) bool) {
		for key, filter := range x.Table.Descend([]byte{wordKeys}, wordKey(before)) {
			if !yield(positionOf(key), words.Filter(filter).Admits(text)) {
				return
			}
		}
	}
}
