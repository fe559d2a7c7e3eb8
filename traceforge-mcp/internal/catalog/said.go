package catalog

import (
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// sightings follows a query's words through the events of one run. A word counts if it
// was said or done, or if it was attached and is in none of the run's instructions.
type sightings struct {
	// Each has the words that have not been seen in that place.
	unsaid, unattached, uninstructed words.Query
}

func (w *sightings) take(texts run.Texts) {
	w.unsaid = w.unsaid.NotInText(texts.Said...)
	if len(w.unsaid) > 0 {
		w.unattached = w.unattached.NotInText(texts.Rest...)
		w.uninstructed = w.uninstructed.NotInText(texts.Instructions...)
	}
}

// all reports, after the last event, whether every word counts.
func (w *sightings) all() bool {
	return !slices.ContainsFunc(w.unsaid, func(word []byte) bool {
		return w.unattached.Has(word) || !w.uninstructed.Has(word)
	})
}

// holdsWords reports whether a run holds all the words, or pauses the search. One
// whose content cannot be unpacked may hold them, and is given a fault.
func (s *search) holdsWords(x entries, summary *Summary, deadline time.Time) bool {
	if s.within != summary.ID {
		missing := s.text.NotInText(summary.Names()...)
		s.within, s.nextTrace, s.nextSeq, s.sighted = summary.ID, 0, 0, sightings{missing, missing, missing}
	}
	for _, head := range summary.Traces {
		if head.Number < s.nextTrace {
			continue
		} else if head.Number > s.nextTrace {
			s.nextTrace, s.nextSeq = head.Number, 0
		}
		for seq, packed := range x.Payloads(head.Number, s.nextSeq, &s.payloads) {
			if len(s.sighted.unsaid) == 0 {
				return true
			}
			plain, err := packed.Bytes()
			if err != nil {
				summary.Faults = []ledger.Fault{
					{TraceID: head.ID, Seq: seq, Problem: "its compressed content is damaged"},
				}
				return true
			}
			if missing := s.sighted.unsaid.NotIn(plain); len(missing) < len(s.sighted.unsaid) {
				s.sight(x.Event(head.Number, seq), plain, missing)
			}
			s.nextSeq = max(seq, s.nextSeq) + 1
			s.paused = time.Now().After(deadline)
			if s.paused {
				return false
			}
		}
	}
	return s.sighted.all()
}

// sight takes in an event whose payload has all the words but the missing ones. The
// event is nil if it is damaged.
func (s *search) sight(e *event.Event, payload []byte, missing words.Query) {
	switch {
	case e != nil && e.Kind == event.Comparison:
	case e == nil || s.filter.Everywhere:
		s.sighted.unsaid = missing
	default:
		content, _ := event.OpenContent(payload) // the words were found in it
		s.sighted.take(run.TextsOf(e, &content))
	}
}
