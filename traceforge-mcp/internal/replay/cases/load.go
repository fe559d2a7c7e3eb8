package cases

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
)

// Load is [replay.Load], but also takes the id of a session whose turns are separate
// traces. It returns those as one recording.
func Load(ctx context.Context, st *catalog.Store, id string) (*replay.Recording, error) {
	r, notFound := replay.Load(ctx, st, id)
	if id == "" || !errors.Is(notFound, ledger.ErrNotFound) {
		return r, notFound
	}
	var runs []catalog.Summary
	for s, err := range st.Summaries(ctx, catalog.Filter{Session: id}) {
		if err != nil {
			return nil, err
		}
		runs = append(runs, s)
	}
	if len(runs) == 0 {
		return nil, notFound
	}
	slices.Reverse(runs) // which came newest first
	slices.SortStableFunc(runs, func(a, b catalog.Summary) int { return a.Started.Compare(b.Started) })

	for _, s := range runs {
		next, err := replay.Load(ctx, st, s.ID)
		if err != nil {
			return nil, err
		}
		if r == nil {
			r, next.ID = next, id
			continue
		}
		r.Turns, r.Steps = append(r.Turns, next.Turns...), append(r.Steps, next.Steps...)
		r.Calls = append(r.Calls, next.Calls...)
		r.Tools = append(r.Tools, next.Tools...)
		r.Requests = append(r.Requests, next.Requests...)
		r.Proxied, r.Untouched = r.Proxied && next.Proxied, append(r.Untouched, next.Untouched...)
		r.User, r.ExitCode, r.Lost = cmp.Or(r.User, next.User), cmp.Or(r.ExitCode, next.ExitCode), r.Lost+next.Lost
	}
	slices.Sort(r.Untouched)
	r.Untouched = slices.Compact(r.Untouched)
	return r, nil
}
