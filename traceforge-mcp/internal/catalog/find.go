package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// ErrAmbiguous is returned for the start of an id that fits several runs.
var ErrAmbiguous = errors.New("starts more than one trace id")

// leastOwnPrefix is the shortest start of an id for a caller who reads only their own
// runs, since every other run that it fits must be looked at.
const leastOwnPrefix = 4

// Find returns the run with the given id, which may be in any case, or be that of
// any of the run's traces. Any start of an id will do that no other run has which the
// caller may see. A run that they may not see is not found.
func (s *Store) Find(ctx context.Context, id string) (Summary, error) {
	who := caller.Of(ctx)
	summary, err := s.find(ctx, id, who.May(caller.ReadAll) || len(id) >= leastOwnPrefix)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && !who.Sees(summary.Senders) {
		return Summary{}, s.noSuchRun(ctx, id)
	}
	return summary, err
}

// noSuchRun tells one who gave the id of a conversation how to find its runs.
func (s *Store) noSuchRun(ctx context.Context, id string) error {
	if found, _ := s.Search(ctx, Filter{Session: id}, "", 1); id != "" && len(found.Runs) > 0 {
		return hint.With(fmt.Errorf("%s %q %w", "Trace", id, ledger.ErrNotFound),
			"that is the id of a session whose runs are separate traces: "+
				"select them with --session, or session_id in search_traces")
	}
	return ledger.TraceNotFound(id)
}

// RunOfEvent returns the run of the event with the given id, and where that is stored.
func (s *Store) RunOfEvent(ctx context.Context, id string) (_ Summary, traceID string, seq int64, err error) {
	trace, seq, err := s.FindEvent(id)
	if err != nil {
		return Summary{}, "", 0, err
	}
	summary, err := s.find(ctx, trace.ID, false)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && !caller.Of(ctx).Sees(summary.Senders) {
		err = ledger.EventNotFound(id)
	}
	return summary, trace.ID, seq, err
}

// Summary is [Store.Find] for a whole id, and for a caller who may read every run.
func (s *Store) Summary(id string) (Summary, error) { return s.find(context.Background(), id, false) }

// Resolve returns the id of the one run that has the given id, or else an id that
// starts with it.
func (s *Store) Resolve(prefix string) (string, error) {
	summary, err := s.find(context.Background(), prefix, true)
	return summary.ID, err
}

// find waits for a long trace to be read only if that may change the answer.
func (s *Store) find(ctx context.Context, id string, byPrefix bool) (summary Summary, err error) {
	found := false
	look := func(x entries) (err error) {
		summary, found, err = x.resolve(id, byPrefix, caller.Of(ctx))
		return err
	}
	ctx = context.WithoutCancel(ctx)
	v := s.newView(ctx, func(ledger.Head) bool { return false })
	err = v.run(look)
	// Any trace may turn out to belong to a coding agent's session.
	concerns := func(long ledger.Head) bool {
		mayBeSession := summary.Joins != "" || len(summary.Traces) > 1 || summary.Erased()
		return !found || mayBeSession || slices.Contains(summary.TraceIDs(), long.ID) ||
			summary.ID != id && strings.HasPrefix(strings.ToLower(long.ID), strings.ToLower(id))
	}
	if err == nil && slices.ContainsFunc(v.left, concerns) {
		err = s.newView(ctx, s.mayBeSeen(ctx)).run(look)
	}
	if err == nil && !found {
		err = ledger.TraceNotFound(id)
	}
	return summary, err
}

// resolve finds the run with an id. One in another letter case will do if only one
// fits, and then, if byPrefix is set, one that only starts with it.
func (x entries) resolve(id string, byPrefix bool, who caller.Caller) (Summary, bool, error) {
	if summary, found := x.find(id); found || id == "" {
		return summary, found, nil
	}
	first, number := "", int64(0)
	for other, n := range x.ids(id) { // those that differ only in case come first
		if !strings.EqualFold(other, id) && (!byPrefix || strings.EqualFold(first, id)) {
			break
		}
		if !strings.EqualFold(other, id) && !who.May(caller.ReadAll) {
			if summary, _ := x.numbered(n); !who.Sees(summary.Senders) {
				continue
			}
		}
		if first != "" && n != number {
			err := fmt.Errorf("%q %w, such as %q and %q", id, ErrAmbiguous, first, other)
			return Summary{}, false, hint.With(err, "give more of the id")
		}
		first, number = other, n
	}
	if summary, found := x.find(first); found {
		return summary, true, nil
	}
	return Summary{}, false, x.Flaw() // it may have been there
}

// IDs returns the ids of runs and traces that start with prefix, in any letter
// case, at most limit of them.
func (s *Store) IDs(prefix string, limit int) (ids []string, err error) {
	err = s.newView(context.Background(), everyTrace).run(func(x entries) error {
		for id := range x.ids(prefix) {
			if len(ids) == limit {
				break
			}
			ids = append(ids, id)
		}
		return nil
	})
	return ids, err
}
