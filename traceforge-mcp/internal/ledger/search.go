package ledger

import (
	"cmp"
	"context"
	"iter"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/index"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
)

// sliceTime is how long a search holds the lock at a time.
const sliceTime = 15 * time.Millisecond

// Query asks for records, newest start first.
type Query struct {
	index.Filter
	// Text holds words that must each occur somewhere in the record: in its
	// content, its ids, or the name of its agent, a tool or a model. What a
	// comparison quotes of another run does not count.
	Text string
	// Before is the id of the record after which to go on. From does the same by
	// a position, which stays put if that record moves.
	Before string
	From   *index.Position
	// Limit is the most records to return. It must be positive.
	Limit int
}

// Found is one page of a search.
type Found struct {
	Traces []Summary
	// StoppedAt, if set, says that time ran out with the page not yet full. It
	// is the id of the last record that was looked at, to pass as Before.
	StoppedAt string
}

// Search finds records. If ctx ends first, it returns what it has found, and
// where it stopped.
func (s *Ledger) Search(ctx context.Context, q Query) (Found, error) {
	search, err := s.startSearch(q)
	if err != nil {
		return Found{}, err
	}
	// The time is for searching: an index that is behind would give wrong answers.
	err = s.viewRecords(context.WithoutCancel(ctx), search.slice)
	for err == nil && search.paused && (ctx.Err() == nil || search.last == "") {
		err = s.viewIndex(search.slice)
	}
	switch {
	case err != nil:
		return Found{}, err
	case search.paused:
		return Found{search.found, search.last}, nil
	}
	return Found{Traces: search.found}, nil
}

// Summaries yields every record that q finds, whatever its Limit.
func (s *Ledger) Summaries(ctx context.Context, q Query) iter.Seq2[Summary, error] {
	return func(yield func(Summary, error) bool) {
		q.Limit = maxSlice
		search, err := s.startSearch(q)
		if err == nil {
			err = s.viewRecords(ctx, search.slice)
		}
		for err == nil {
			for _, record := range search.found {
				if !yield(record, nil) {
					return
				}
			}
			if !search.paused && len(search.found) < q.Limit {
				return
			}
			search.found = nil
			err = cmp.Or(ctx.Err(), s.viewIndex(search.slice))
		}
		yield(Summary{}, err)
	}
}

// search is a search between two slices.
type search struct {
	Query
	text   words.Query
	found  []Summary
	paused bool

	at   index.Position // of the last record that was looked at
	last string         // and its id

	// Within the next record: the event to read, and the words not yet seen.
	within   string
	next     eventKey
	missing  words.Query
	payloads payload.Reader
}

func (s *Ledger) startSearch(q Query) (*search, error) {
	text, err := words.Parse(q.Text)
	if err != nil {
		return nil, err
	}
	search := &search{Query: q, text: text, at: *cmp.Or(q.From, &index.Newest)}
	if q.Before != "" {
		before, err := s.Summary(q.Before)
		if err != nil {
			return nil, err
		}
		search.at = before.Position()
	}
	return search, nil
}

func (s *search) slice(x *indexed) error {
	deadline := time.Now().Add(sliceTime)
	s.paused = false
	for record, passes := range x.records.List(s.Filter, s.text, s.at) {
		if passes && len(s.text) > 0 {
			if passes = s.read(x.tx, &record, deadline); s.paused {
				break
			}
		}
		if s.at, s.last = record.Position(), record.ID; passes {
			s.found = append(s.found, record)
		}
		if len(s.found) >= s.Limit {
			break
		}
		if s.paused = time.Now().After(deadline); s.paused {
			break
		}
	}
	return nil
}

// read reports whether a record holds all the words, or pauses the search. One
// whose content cannot be unpacked may hold them, and is given as faulty.
func (s *search) read(t *tx, record *Summary, deadline time.Time) bool {
	if s.within != record.ID {
		s.within, s.next, s.missing = record.ID, eventKey{}, s.text.NotInText(record.Names()...)
	}
	for _, head := range record.Traces {
		if head.Number > s.next.trace {
			s.next = eventKey{head.Number, 0}
		}
		for key := range (kv{t.payloads}).Ascend(numberBytes(head.Number), s.next.bytes()) {
			if len(s.missing) == 0 {
				return true
			}
			seq := readEventKey(key).seq
			plain, err := s.payloads.Get(t.payloads, head.Number, seq).Bytes()
			if err != nil {
				record.Faults = []Fault{{TraceID: record.ID, Problem: "one of its events failed its check"}}
				return true
			}
			if missing := s.missing.NotIn(plain); len(missing) < len(s.missing) && !t.isComparison(eventKey{head.Number, seq}) {
				s.missing = missing
			}
			s.next.seq = max(seq, s.next.seq) + 1
			if s.paused = time.Now().After(deadline); s.paused {
				return false
			}
		}
	}
	return len(s.missing) == 0
}

func (t *tx) isComparison(key eventKey) bool {
	r := t.sealedRecord(key)
	return r.openEvent() && r.Kind == event.Comparison
}
