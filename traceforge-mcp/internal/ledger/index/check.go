package index

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
)

// Check finds out whether the names, lists and counters of [Records] are just
// those that its summaries call for. Its memory grows only with the counters.
type Check struct {
	// balance is the sum of the hashes of the entries that are called for, less
	// that of the entries that are there.
	balance  [2]uint64
	expected *Records
}

// NewCheck returns a check that has seen nothing.
func NewCheck() *Check { return &Check{expected: NewRecords(nothing{})} }

// Take takes in one stored entry of x. If that is a summary, it returns it.
func (c *Check) Take(x *Records, key, value []byte) (s Summary, isSummary bool) {
	if key[0] == wordKeys {
		value = nil // only reading the record again shows whether it is right
	}
	if key[0] != summaryKeys {
		c.weigh(-1, key, value)
		return s, false
	}
	if s = decode[Summary](&x.table, key, value); len(s.Traces) == 0 || s.Number() != lastNumber(key) {
		x.corrupt(key)
		return s, false
	}
	c.weigh(+1, wordKey(s.Position()), nil)
	for pointer := range s.pointers() {
		c.weigh(+1, pointer, encode(s.Number()))
	}
	c.expected.count(+1, &s)
	return s, true
}

// Balances reports, once every entry has been taken in, whether they agree.
func (c *Check) Balances() bool {
	for key, totals := range c.expected.edited {
		if totals != nil {
			c.weigh(+1, []byte(key), encode(totals))
		}
	}
	clear(c.expected.edited)
	return c.balance == [2]uint64{}
}

func (c *Check) weigh(sign int64, key, value []byte) {
	hash := sha256.Sum256(append(append(appendNumber(nil, int64(len(key))), key...), value...))
	for i := range c.balance {
		c.balance[i] += uint64(sign) * binary.BigEndian.Uint64(hash[8*i:])
	}
}

// nothing is a [KV] that is empty, and stays so.
type nothing struct{}

func (nothing) Get([]byte) []byte                             { return nil }
func (nothing) Put(_, _ []byte) error                         { return nil }
func (nothing) Delete([]byte) error                           { return nil }
func (nothing) Ascend(_, _ []byte) iter.Seq2[[]byte, []byte]  { return func(func(_, _ []byte) bool) {} }
func (nothing) Descend(_, _ []byte) iter.Seq2[[]byte, []byte] { return func(func(_, _ []byte) bool) {} }
