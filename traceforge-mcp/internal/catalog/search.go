package catalog

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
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

// Found is one page of a search.
type Found struct {
	Runs []Summary
	// More says that other runs follow the last of those.
	More bool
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
	search, err := newSearch(ctx, f, min(limit, math.MaxInt-1)+1) // one more shows whether the list is cut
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
	search.found = make([]Summary, 0, min(limit, DefaultLimit)+1)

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
	found.Runs, found.More = search.found[:min(limit, len(search.found))], len(search.found) > limit
	if search.paused {
		found.StoppedAt = search.last
	}
	return found, nil
}

// Summaries yields every run that passes f, newest first.
func (s *Store) Summaries(ctx context.Context, f Filter) iter.Seq2[Summary, error] {
	return func(yield func(Summary, error) bool) {
		for summary, err := range s.every(ctx, f, wholeSummaries) {
			if !yield(*summary, err) {
				return
			}
		}
	}
}

// depth says how much of each run a search reads.
type depth int

const (
	wholeSummaries depth = iota
	// rows may give only a run's row.
	rows
	// likelyRows is [rows], and takes a run that may hold the words without reading it.
	likelyRows
)

// every yields each run that passes f, in memory that a later one reuses.
func (s *Store) every(ctx context.Context, f Filter, reads depth) iter.Seq2[*Summary, error] {
	return func(yield func(*Summary, error) bool) {
		search, err := newSearch(ctx, f, sliceRuns)
		search.reads = reads
		v := s.newView(ctx, s.mayBeSeen(ctx))
		for err == nil {
			search.found = search.found[:0]
			if err = cmp.Or(ctx.Err(), search.step(v)); err != nil {
				break
			}
			for i := range search.found {
				if !yield(&search.found[i], nil) {
					return
				}
			}
			if !v.ran || !search.paused && len(search.found) < sliceRuns {
				return
			}
		}
		yield(new(Summary), err)
	}
}

// search is a search between two slices.
type search struct {
	filter Filter
	text   words.Query
	who    caller.Caller
	limit  int
	reads  depth
	passes func(*Summary) bool
	// rowsFirst says that many runs of the list may fail the filter.
	rowsFirst bool

	found   []Summary
	current Summary // the run that is being looked at
	paused  bool
	at      position // of the last run that was looked at
	last    string   // the id of the last one that the caller may see

	// Within the next run: the event to read, and the words seen so far.
	within             string
	nextTrace, nextSeq int64
	sighted            sightings
	payloads           payload.Reader

	unmade []*reading // the runs that were searched for want of a filter
}

func newSearch(ctx context.Context, f Filter, limit int) (*search, error) {
	who := caller.Of(ctx)
	if !who.May(caller.ReadAll) && f.Sender == "" {
		f.Sender = who.Name // whose list is shorter
	}
	s := &search{filter: f, who: who, limit: limit, at: newest, paused: true}
	s.rowsFirst = slices.ContainsFunc(f.fields(), func(field *Field) bool { return field.listed == 0 })
	var badWords, err error
	s.text, badWords = words.Parse(f.Text)
	s.passes, err = s.filter.test()
	return s, cmp.Or(badWords, err)
}

// look reads as much of a run as the search needs into s.current, and reports whether it
// passes but for its words. may is false if it is known not to.
func (s *search) look(x entries, at position, may bool) (passes, held bool) {
	summary := &s.current
	if s.rowsFirst || s.reads != wholeSummaries || !may {
		*summary, held = x.row(at)
		passes = may && s.who.Sees(summary.Senders) && s.passes(summary)
		if !passes || s.reads != wholeSummaries && !s.readsContent() {
			return passes, held
		}
	}
	*summary, held = x.numbered(at.number)
	return s.who.Sees(summary.Senders) && s.passes(summary), held
}

func (s *search) readsContent() bool { return len(s.text) > 0 && s.reads != likelyRows }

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
		passes, held := s.look(x, at, may)
		summary := &s.current
		if !held {
			break
		}
		searched := passes && s.readsContent()
		if searched {
			passes = s.holdsWords(x, summary, deadline)
		}
		if s.paused {
			break
		}
		if searched {
			s.noteUnmade(x, summary)
		}
		s.at = at
		if s.who.Sees(summary.Senders) {
			s.last = summary.ID
		}
		if passes {
			s.found = append(s.found, *summary)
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
