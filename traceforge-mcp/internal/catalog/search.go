package catalog

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
)

// DefaultLimit is how many runs a list has unless told otherwise.
const DefaultLimit = 20

// A search holds the lock so long at a time, and takes so many runs at most.
const (
	sliceTime = 15 * time.Millisecond
	sliceRuns = 1024
)

// Found is one page of a search, newest first.
type Found struct {
	Runs []Summary
	// StoppedAt, if set, says that time ran out with the page not yet full. It is
	// the id of the last run that was looked at, to go on from.
	StoppedAt string
	// Unread holds the ids of long traces that a server is still reading. Their runs
	// may be missing from the page, or out of date in it.
	Unread []string
}

// UnreadNote returns the sentence that must be shown if there are unread traces, or "".
func (f Found) UnreadNote() string {
	if len(f.Unread) == 0 {
		return ""
	}
	return fmt.Sprintf("The server is still reading %s (%.100q), which this list may lack or show out of date.",
		text.Count(len(f.Unread), "very long trace"), f.Unread[0])
}

// Search returns up to limit runs that pass f, after the run with the id before
// if that is not empty. If ctx ends first, it returns what it has found.
func (s *Store) Search(ctx context.Context, f Filter, before string, limit int) (Found, error) {
	search, err := newSearch(ctx, f, limit)
	if err != nil {
		return Found{}, err
	}
	if before != "" {
		last, err := s.Find(ctx, before)
		if err != nil {
			return Found{}, err
		}
		search.at = last.position()
	}
	search.found = make([]Summary, 0, min(limit, DefaultLimit))

	var found Found
	mayBeSeen := s.mayBeSeen(ctx)
	// The time is for searching: a catalog that is behind would give wrong answers.
	v := s.newView(context.WithoutCancel(ctx), func(long ledger.Head) bool {
		if !mayBeSeen(long) {
			return false
		}
		if s.readByServer() {
			found.Unread = append(found.Unread, long.ID)
			return false
		}
		return true
	})
	for search.paused && (ctx.Err() == nil || search.last == "") {
		if err := search.step(v); err != nil {
			return Found{}, err
		}
		search.paused = search.paused && v.ran
	}
	found.Runs = search.found
	if search.paused {
		found.StoppedAt = search.last
	}
	return found, nil
}

// Summaries yields every run that passes f, newest first.
func (s *Store) Summaries(ctx context.Context, f Filter) iter.Seq2[Summary, error] {
	return func(yield func(Summary, error) bool) {
		search, err := newSearch(ctx, f, sliceRuns)
		v := s.newView(ctx, s.mayBeSeen(ctx))
		for err == nil {
			search.found = nil
			if err = cmp.Or(ctx.Err(), search.step(v)); err != nil {
				break
			}
			for _, summary := range search.found {
				if !yield(summary, nil) {
					return
				}
			}
			if !v.ran || !search.paused && len(search.found) < sliceRuns {
				return
			}
		}
		yield(Summary{}, err)
	}
}

// search is a search between two slices.
type search struct {
	filter Filter
	text   words.Query
	who    caller.Caller
	limit  int

	found  []Summary
	paused bool
	at     position // of the last run that was looked at
	last   string   // the id of the last one that the caller may see

	// Within the next run: the event to read, and the words not yet seen.
	within             string
	nextTrace, nextSeq int64
	missing            words.Query
	payloads           payload.Reader

	unmade []*reading // the runs that were searched for want of a filter
}

func newSearch(ctx context.Context, f Filter, limit int) (*search, error) {
	who := caller.Of(ctx)
	if !who.May(caller.ReadAll) && f.Sender == "" {
		f.Sender = who.Name // whose list is shorter
	}
	query, err := words.Parse(f.Text)
	return &search{filter: f, text: query, who: who, limit: limit, at: newest, paused: true}, err
}

// passedOver is how many runs in a row a slice rules out before it looks at the clock.
const passedOver = 512

func (s *search) slice(x entries) error {
	deadline := time.Now().Add(sliceTime)
	s.paused = false
	ruledOut := 0
	for at, may := range x.candidates(&s.filter, s.text, s.at) {
		ruledOut++
		if !may && ruledOut < passedOver {
			continue
		}
		ruledOut = 0
		summary, held := x.numbered(at.number)
		if !held {
			break
		}
		seen := s.who.Sees(summary.Senders)
		searched := may && seen && s.filter.passes(&summary)
		passes := searched && s.holdsWords(x, &summary, deadline)
		if s.paused {
			break
		}
		if searched {
			s.noteUnmade(x, &summary)
		}
		s.at = at
		if seen {
			s.last = summary.ID
		}
		if passes {
			s.found = append(s.found, summary)
		}
		if len(s.found) >= s.limit {
			break
		}
		if s.paused = time.Now().After(deadline); s.paused {
			break
		}
	}
	return nil
}

// holdsWords reports whether a run holds all the words, or pauses the search. One
// whose content cannot be unpacked may hold them, and is given a fault.
func (s *search) holdsWords(x entries, summary *Summary, deadline time.Time) bool {
	if len(s.text) == 0 {
		return true
	}
	if s.within != summary.ID {
		s.within, s.nextTrace, s.nextSeq, s.missing = summary.ID, 0, 0, s.text.NotInText(summary.Names()...)
	}
	for _, head := range summary.Traces {
		if head.Number < s.nextTrace {
			continue
		} else if head.Number > s.nextTrace {
			s.nextTrace, s.nextSeq = head.Number, 0
		}
		for seq, packed := range x.Payloads(head.Number, s.nextSeq, &s.payloads) {
			if len(s.missing) == 0 {
				return true
			}
			plain, err := packed.Bytes()
			if err != nil {
				summary.Faults = []ledger.Fault{{TraceID: head.ID, Seq: seq, Problem: "its compressed content is damaged"}}
				return true
			}
			missing := s.missing.NotIn(plain)
			if len(missing) < len(s.missing) && x.Kind(head.Number, seq) != event.Comparison {
				s.missing = missing
			}
			s.nextSeq = max(seq, s.nextSeq) + 1
			if s.paused = time.Now().After(deadline); s.paused {
				return false
			}
		}
	}
	return len(s.missing) == 0
}
