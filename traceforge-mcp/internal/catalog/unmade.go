package catalog

import (
	"bytes"
	"context"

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
	traces := make([]ledger.Head, len(held))
	for i, r := range held {
		traces[i] = r.Traces[0]
	}
	made, err := s.readEach(ctx, traces, true)
	if err != nil {
		return err
	}
	return s.derived.Update(func(tx *ledger.Tx) error {
		x := entries{tx}
		for i, r := range held {
			erased := x.Head(traces[i].Number).ErasureSeq != traces[i].ErasureSeq
			if !erased && x.holds(r.ID, runName, r) {
				x.Table.Put(wordKey(r.position()), made[i].words)
			}
		}
		return nil
	})
}
