package catalog

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// DefaultLimit is how many runs a list has unless told otherwise.
const DefaultLimit = 20

// Find returns the run with the given id, which may be in any case, or be that of
// any of the run's traces. For a caller who may read every run, any start of an id
// that no other has will do. A run that the caller may not see is not found.
func (st *Store) Find(ctx context.Context, id string) (Summary, error) {
	who := caller.Of(ctx)
	record, err := st.Summary(id)
	if errors.Is(err, ledger.ErrNotFound) && who.May(caller.ReadAll) {
		var whole string
		if whole, err = st.Resolve(id); err == nil {
			record, err = st.Summary(whole)
		}
	}
	switch {
	case errors.Is(err, ledger.ErrNotFound), err == nil && !who.Sees(record.Senders):
		return Summary{}, noSuchRun(ctx, st, id)
	case err != nil:
		return Summary{}, err
	}
	return record, nil
}

// noSuchRun tells one who gave the id of a conversation how to find its runs.
func noSuchRun(ctx context.Context, st *Store, id string) error {
	if found, _ := st.Search(ctx, Filter{Session: id}, "", 1); id != "" && len(found.Runs) > 0 {
		return hint.With(notFound("Trace", id), "that is the id of a session whose runs are separate traces: select them with --session, or session_id in search_traces")
	}
	return TraceNotFound(id)
}

// TraceNotFound is the error for a run that is absent, or hidden from the caller.
func TraceNotFound(id string) error {
	return hint.With(notFound("Trace", id), "search_traces, or `traceforge-mcp list`, gives the ids of recorded traces")
}

// EventNotFound is the same for an event.
func EventNotFound(id string) error {
	return hint.With(notFound("Event", id), "get_trace gives the ids of a trace's events")
}

// notFound has the store's wording, so that what is hidden cannot be told from
// what is absent.
func notFound(what, id string) error { return fmt.Errorf("%s %q %w", what, id, ledger.ErrNotFound) }

// RunOfEvent returns the run of the event with the given id, and where that is stored.
func (st *Store) RunOfEvent(ctx context.Context, id string) (_ Summary, traceID string, seq int64, err error) {
	h, seq, err := st.FindEvent(id)
	if err != nil {
		return Summary{}, "", 0, err
	}
	record, err := st.Summary(h.ID)
	if err == nil && !caller.Of(ctx).Sees(record.Senders) {
		err = EventNotFound(id)
	}
	return record, h.ID, seq, err
}

// Found is one page of a search, newest start first.
type Found struct {
	Runs []Summary
	// StoppedAt, if set, says that time ran out with the page not yet full. It is
	// the id of the last run that was looked at, to go on from.
	StoppedAt string
}

// Search returns up to limit runs that pass f, after the run with the id before
// if that is not empty. If ctx ends first, it returns what it has found.
func (st *Store) Search(ctx context.Context, f Filter, before string, limit int) (page Found, err error) {
	q := f.query(ctx)
	if before != "" {
		last, err := st.Find(ctx, before)
		if err != nil {
			return Found{}, err
		}
		q.Before = last.ID
	}
	// A page comes short of the limit if the caller may not see all of it.
	for q.Limit = limit; q.Limit > 0; q.Limit = limit - len(page.Runs) {
		found, err := st.Ledger.Search(ctx, q)
		if err != nil {
			return Found{}, err
		}
		for _, record := range found.Traces {
			if q.Before = record.ID; caller.Of(ctx).Sees(record.Senders) {
				page.Runs = append(page.Runs, record)
			}
		}
		if page.StoppedAt = found.StoppedAt; len(found.Traces) < q.Limit {
			break
		}
	}
	return page, nil
}

// Summaries yields every run that passes f, newest start first.
func (st *Store) Summaries(ctx context.Context, f Filter) iter.Seq2[Summary, error] {
	return func(yield func(Summary, error) bool) {
		for record, err := range st.Ledger.Summaries(ctx, f.query(ctx)) {
			if err != nil {
				yield(Summary{}, err)
				return
			}
			if caller.Of(ctx).Sees(record.Senders) && !yield(record, nil) {
				return
			}
		}
	}
}
