package catalog

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
)

// The first byte of a key. A run's number is that of its first trace.
const (
	bookmarkKeys = 'b' // run number → the bookmark of a long run
	counterKeys  = 'c' // division, name → Totals
	expiryKeys   = 'e' // when a run with content was last recorded, its number → nothing
	listKeys     = 'l' // hash of a filter and a name, position → when the run's steps lie
	nameKeys     = 'n' // an id in lower case, a zero byte, the id, whose it is → run number
	rowKeys      = 'r' // position → the run's row
	summaryKeys  = 's' // run number → Summary
	wordKeys     = 'w' // position → words.Filter
)

// Whose id a name is. A session and its hooks' trace have the same one.
const (
	runName   = 'r'
	traceName = 't'
)

func appendNumber(key []byte, n int64) []byte { return binary.BigEndian.AppendUint64(key, uint64(n)) }

// lastNumber returns the number with which a key or a value ends.
func lastNumber(b []byte) int64 { return int64(binary.BigEndian.Uint64(b[len(b)-8:])) }

func summaryKey(number int64) []byte { return appendNumber([]byte{summaryKeys}, number) }

func bookmarkKey(number int64) []byte { return appendNumber([]byte{bookmarkKeys}, number) }

func rowKey(at position) []byte { return at.append([]byte{rowKeys}) }

func wordKey(at position) []byte { return at.append([]byte{wordKeys}) }

func expiryKey(recorded time.Time, number int64) []byte {
	return position{nanoseconds(recorded), number}.append([]byte{expiryKeys})
}

func namePrefix(prefix string) []byte { return append([]byte{nameKeys}, strings.ToLower(prefix)...) }

func nameKey(id string, whose byte) []byte {
	return append(append(append(namePrefix(id), 0), id...), whose)
}

// entries is the catalog within one transaction.
type entries struct{ *ledger.Tx }

// find returns the run that has the given id, or holds a trace that has it.
func (x entries) find(id string) (Summary, bool) {
	if s, found := x.named(id, runName); found {
		return s, true
	}
	return x.named(id, traceName)
}

func (x entries) named(id string, whose byte) (Summary, bool) {
	number := x.Table.Get(nameKey(id, whose))
	if number == nil {
		return Summary{}, false
	}
	return x.numbered(lastNumber(number))
}

func (x entries) numbered(number int64) (Summary, bool) {
	s := proven.Shared[Summary](x.Table, summaryKey(number))
	if len(s.Traces) == 0 {
		x.Table.Corrupt(summaryKey(number))
	}
	return s, len(s.Traces) > 0
}

// ids yields the ids of runs and traces that start with prefix, in any letter
// case, each with the number of its run.
func (x entries) ids(prefix string) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		previous := ""
		for key, value := range x.Table.Ascend(namePrefix(prefix), namePrefix(prefix)) {
			name := decodeName(key)
			if name != previous && !yield(name, lastNumber(value)) {
				return
			}
			previous = name
		}
	}
}

// decodeName returns the id in a name's key. An id may itself hold zero bytes,
// and then its lower case holds as many, so the middle one divides the two.
func decodeName(key []byte) string {
	parts := strings.Split(string(key[1:len(key)-1]), "\x00")
	return strings.Join(parts[len(parts)/2:], "\x00")
}

// add puts a run in. To change one, remove it as it is held and add it as it should be.
func (x entries) add(r *reading) {
	s := &r.Summary
	proven.Set(x.Table, summaryKey(s.number()), *s)
	x.Table.Put(wordKey(s.position()), r.words)
	if r.bookmark != nil {
		x.Table.Put(bookmarkKey(s.number()), r.bookmark)
	}
	for key, value := range s.pointers() {
		x.Table.Put([]byte(key), value)
	}
	x.count(+1, s)
}

// remove takes out a run, given just as it is held.
func (x entries) remove(s *Summary) {
	x.Table.Remove(summaryKey(s.number()))
	x.Table.Delete(wordKey(s.position()))
	x.Table.Delete(bookmarkKey(s.number()))
	for key := range s.pointers() {
		x.Table.Delete([]byte(key))
	}
	x.count(-1, s)
}

// pointers returns each entry that leads to s: its names, its row and its places in the lists.
func (s *Summary) pointers() map[string][]byte {
	number := appendNumber(nil, s.number())
	all := map[string][]byte{string(nameKey(s.ID, runName)): number}
	for _, h := range s.Traces {
		all[string(nameKey(h.ID, traceName))] = number
	}
	if s.HasContent() {
		all[string(expiryKey(s.Recorded(), s.number()))] = []byte{}
	}
	at, steps := s.position(), s.extent()
	all[string(rowKey(at))] = s.encodeRow()
	value := steps.encode(at)
	for list := range s.lists() {
		all[string(at.append(list.prefix(false)))] = value
		if steps.strays(at) {
			all[string(at.append(list.prefix(true)))] = value
		}
	}
	return all
}

// reading returns what is held of the run that has an id, or nil.
func (x entries) reading(id string, whose byte) *reading {
	s, found := x.named(id, whose)
	if !found {
		return nil
	}
	return &reading{
		s, slices.Clone(x.Table.Get(wordKey(s.position()))), slices.Clone(x.Table.Get(bookmarkKey(s.number()))),
	}
}

// holds reports whether the run that has an id is still the one that was seen, or still absent.
func (x entries) holds(id string, whose byte, seen *reading) bool {
	s, found := x.named(id, whose)
	if !found || seen == nil {
		return !found && seen == nil
	}
	return s.ID == seen.ID && len(s.Faults) == len(seen.Faults) && slices.Equal(s.Traces, seen.Traces)
}
