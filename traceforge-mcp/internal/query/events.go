package query

import (
	"cmp"
	"iter"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// stretch is the events of one trace from first to last.
type stretch struct {
	trace       string
	first, last int64
}

// stretches returns the fewest stretches that hold exactly the given events.
func stretches(keys []eventKey) (all []stretch) {
	slices.SortFunc(keys, func(a, b eventKey) int {
		return cmp.Or(cmp.Compare(a.trace, b.trace), cmp.Compare(a.seq, b.seq))
	})
	for _, key := range keys {
		if n := len(all); n > 0 && all[n-1].trace == key.trace && key.seq <= all[n-1].last+1 {
			all[n-1].last = key.seq
		} else {
			all = append(all, stretch{key.trace, key.seq, key.seq})
		}
	}
	return all
}

// wholeRun returns all of the run's events.
func wholeRun(s *catalog.Summary) (all []stretch) {
	for _, h := range s.Traces {
		all = append(all, stretch{h.ID, 1, h.LastSeq})
	}
	return all
}

// read yields the events of some stretches, and notes their faults.
func (r *Run) read(stretches []stretch) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		for _, s := range stretches {
			i := slices.IndexFunc(r.Traces, func(h ledger.Head) bool { return h.ID == s.trace })
			h := r.Traces[i]
			if s.last < h.LastSeq {
				h.LastSeq, h.Hash = s.last, ""
			}
			for stored, err := range r.store.TraceEvents(h, s.first) {
				if err != nil {
					yield(nil, err)
					return
				}
				e := &Event{stored.Event, stored.Content, stored.Erased, stored.Faults, stored.Partner}
				r.note(e)
				if !yield(e, nil) {
					return
				}
			}
		}
	}
}

// ownTrace returns the index of the trace that has the run's id or, for a session
// that has none, of its first trace.
func ownTrace(s *catalog.Summary) int { return max(slices.Index(s.TraceIDs(), s.ID), 0) }

// readEnds reads the events that opened and closed the run's own trace.
func (r *Run) readEnds() error {
	h := r.Traces[ownTrace(&r.Summary)]
	for _, end := range []struct {
		seq int64
		to  *Event
	}{{h.StartSeq, &r.Start}, {h.EndSeq, &r.End}} {
		if end.seq == 0 {
			continue
		}
		if kept := r.events[eventKey{h.ID, end.seq}]; kept != nil {
			*end.to = *kept
			continue
		}
		for e, err := range r.read([]stretch{{h.ID, end.seq, end.seq}}) {
			if err != nil {
				return err
			}
			*end.to = *e
		}
	}
	return nil
}
