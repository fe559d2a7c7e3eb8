package catalog

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// A run's row is the part of its [Summary] that filters, orders and totals go by. It is
// packed, and lies apart from the summaries, so that going through every run reads a
// tenth of the bytes and decodes no JSON.

// row lists the fields of a row, for a codec to write or read.
func (c *codec) row(s *Summary) {
	names := [...]*string{
		&s.ID, &s.Agent, (*string)(&s.Outcome), &s.Session, &s.User, &s.Project, &s.Branch, &s.Release,
	}
	for _, name := range names {
		c.name(name)
	}
	for _, names := range [...]*[]string{&s.Senders, &s.Sessions, &s.Users} {
		for i := range length(c, names) {
			c.name(&(*names)[i])
		}
	}
	c.time(&s.Started)
	c.time(&s.Ended)
	c.time(&s.Latest)
	c.flag(&s.Undated)
	c.flag(&s.Housekeeping)
	c.number(&s.Repeat.Times)
	length(c, &s.Faults)
	for i := range length(c, &s.Verdicts) {
		c.name((*string)(&s.Verdicts[i]))
	}
	for i := range length(c, &s.Scores) {
		c.score(&s.Scores[i])
	}
	for i := range length(c, &s.Subtotals) {
		c.subtotal(&s.Subtotals[i])
	}
}

func (c *codec) score(s *run.Score) {
	c.name(&s.Name)
	c.name(&s.Label)
	valued, bits := s.Value != nil, int64(0)
	if valued {
		bits = int64(math.Float64bits(*s.Value))
	}
	c.flag(&valued)
	c.number(&bits)
	if valued && c.reading {
		s.Value = new(math.Float64frombits(uint64(bits)))
	}
}

func (c *codec) subtotal(s *run.Subtotal) {
	c.time(&s.Time)
	for _, name := range [...]*string{&s.Agent, &s.Sender, &s.Model, &s.Tool} {
		c.name(name)
	}
	counts := [...]*int64{
		&s.Spans, &s.ToolCalls, &s.ModelCalls, &s.Prompts, &s.Errors, &s.Denied, &s.Decisions, &s.Reviews, &s.Notes,
		&s.Tokens, &s.InputTokens, &s.OutputTokens, &s.CacheReadTokens, &s.CacheWriteTokens, &s.Unpriced, &s.Guessed,
		(*int64)(&s.Cost), &s.Excess.Billions, (*int64)(&s.Excess.Rest),
	}
	present := int64(0) // a bit for each that is not zero
	for i, n := range counts {
		if *n != 0 {
			present |= 1 << i
		}
	}
	c.number(&present)
	for i, n := range counts {
		if present&(1<<i) != 0 {
			c.number(n)
		}
	}
}

func (s *Summary) encodeRow() []byte {
	c := &codec{places: map[string]int{"": 0}}
	c.row(s)
	return c.bytes
}

// row returns the row of the run at a position. Its faults are only counted, and its
// other fields are empty.
func (x entries) row(at position) (s Summary, held bool) {
	c := codec{reading: true, bytes: x.Table.Get(rowKey(at)), names: make([]string, 1, 16)}
	c.row(&s)
	if c.short {
		x.Table.Corrupt(rowKey(at))
	}
	for i := range s.Subtotals {
		s.Add(+1, s.Subtotals[i].Counts)
	}
	if len(s.Faults) > 0 {
		s.Faults = []ledger.Fault{{TraceID: s.ID, Problem: "one of its events failed its check"}}
	}
	return s, !c.short
}

// A codec appends each value that it is given to its bytes or, if it is reading, sets
// the value from them.
type codec struct {
	bytes   []byte
	reading bool
	short   bool // the bytes ended early

	// A name is written once, and then by its place among the names so far.
	places map[string]int
	names  []string
	// second is that of the last time, from which the next is counted.
	second int64
}

func (c *codec) number(n *int64) {
	if !c.reading {
		c.bytes = binary.AppendVarint(c.bytes, *n)
		return
	}
	value, width := binary.Varint(c.bytes)
	*n, c.bytes, c.short = value, c.bytes[max(width, 0):], c.short || width <= 0
}

func (c *codec) flag(b *bool) {
	n := int64(0)
	if *b {
		n = 1
	}
	c.number(&n)
	if c.reading {
		*b = n == 1
	}
}

// name writes a new name as its length, negated, and its bytes.
func (c *codec) name(s *string) {
	if !c.reading {
		place, known := c.places[*s]
		if known {
			c.number(new(int64(place)))
			return
		}
		c.number(new(-int64(len(*s))))
		c.bytes, c.places[*s] = append(c.bytes, *s...), len(c.places)
		return
	}
	var n int64
	c.number(&n)
	switch {
	case n >= int64(len(c.names)) || n < -int64(len(c.bytes)):
		c.short = true
	case n >= 0:
		*s = c.names[n]
	default:
		*s, c.bytes = string(c.bytes[:-n]), c.bytes[-n:]
		c.names = append(c.names, *s)
	}
}

func (c *codec) time(t *time.Time) {
	seconds, rest := t.Unix()-c.second, int64(t.Nanosecond())
	c.number(&seconds)
	c.number(&rest)
	c.second += seconds
	if c.reading {
		*t = time.Unix(c.second, rest).UTC()
	}
}

// length writes or reads how long a list is, and returns that.
func length[T any](c *codec, list *[]T) int {
	n := int64(len(*list))
	c.number(&n)
	if c.reading && n > 0 {
		n = min(n, int64(len(c.bytes))+maxFaults)
		*list = slices.Grow(*list, int(n))[:n]
	}
	return len(*list)
}
