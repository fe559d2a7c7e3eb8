package catalog

import (
	"bytes"
	"context"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/cores"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// Transcripts are imported by the thousand, most often to be added up. Their filters of
// words would take half the time of reading them, and a third of their disk. So a short
// imported session has [words.Unmade] until a search has had to read it.

// step runs one slice of a search, and makes the filters that it has missed.
func (s *search) step(v *view) error {
	err := v.run(s.slice)
	if err == nil && len(s.unmade) > 0 && (!s.paused || len(s.unmade) >= roundTraces) {
		_ = v.store.makeFilters(v.ctx, s.unmade) // without them, the next search is only as slow as this one
		s.unmade = nil
	}
	return err
}

// noteUnmade remembers a run that has been searched, if it has no filter yet.
func (s *search) noteUnmade(x entries, summary *Summary) {
	if bytes.Equal(x.Table.Get(wordKey(summary.position())), words.Unmade) {
		s.unmade = append(s.unmade, &reading{Summary: *summary})
	}
}

// makeFilters gives their filters to runs of one short trace, unless they have changed.
func (s *Store) makeFilters(ctx context.Context, held []*reading) error {
	made := make([]words.Filter, len(held))
	cores.Each(len(held), 1, func(i int) { made[i] = s.filterOf(ctx, &held[i].Summary) })
	return s.derived.Update(func(tx *ledger.Tx) error {
		x := entries{tx}
		for i, r := range held {
			erased := x.Head(r.number()).ErasureSeq != r.Traces[0].ErasureSeq
			if !erased && x.holds(r.ID, runName, r) {
				x.Table.Put(wordKey(r.position()), made[i])
			}
		}
		return nil
	})
}

// filterOf returns the filter of a run, or [words.Unmade] if it cannot be read whole.
func (s *Store) filterOf(ctx context.Context, summary *Summary) words.Filter {
	in := &intake{store: s, ctx: ctx, texts: new(words.Collector)}
	for stored, err := range s.EventsOf(summary.Traces, 1) {
		if err != nil || ctx.Err() != nil || len(stored.Faults) > 0 {
			return words.Unmade
		}
		in.take(stored, true)
	}
	for _, name := range summary.Names() {
		in.texts.Add(name)
	}
	return in.texts.Filter()
}
