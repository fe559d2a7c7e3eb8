package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/api"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/comparison"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/period"
)

// ComparisonQuery selects comparisons. An empty field selects any.
type ComparisonQuery struct {
	ID       string // the search stops once this run is found
	ChangeID string
	Created  period.Period
	TraceID  string // if given, no other trace is opened
	MaxOpen  int    // how many of the newest traces to open, beside the baselines
	Progress Progress
}

// PositionOfComparison returns a comparison's place in the list of comparisons.
func PositionOfComparison(c comparison.Comparison) Position {
	return Position{Nanos: c.CreatedNanos, ID: c.ID}
}

// Comparisons returns the comparisons that match q, controls included, newest
// first. Controls inform the verdicts whether or not they match. Given a TraceID,
// it may fail with [api.ErrNotFound].
func Comparisons(ctx context.Context, client *api.Client, q ComparisonQuery) (found []comparison.Comparison, notes []string, err error) {
	if q.TraceID != "" {
		var runs []api.Run
		runs, err = client.Runs(ctx, q.TraceID)
		found, notes = q.filter(q.TraceID, runs), []string{fmt.Sprintf("Searched trace %s only.", q.TraceID)}
	} else {
		s := &sweep{client: client, query: q, opener: newOpener(q.Progress)}
		notes, err = s.run(ctx)
		found = s.found
	}
	if err != nil {
		return nil, nil, err
	}

	slices.SortFunc(found, func(a, b comparison.Comparison) int {
		return PositionOfComparison(a).Compare(PositionOfComparison(b))
	})
	if q.Created != (period.Period{}) {
		notes = append(notes, fmt.Sprintf("Kept the comparisons made %s.", q.Created))
		if slices.ContainsFunc(found, undated) {
			notes = append(notes, "Those whose created_at is not a time were kept too, and come last.")
		}
	}
	return found, notes, nil
}

func undated(c comparison.Comparison) bool { return c.CreatedNanos == 0 }

func (q ComparisonQuery) filter(traceID string, runs []api.Run) []comparison.Comparison {
	return slices.DeleteFunc(comparison.Interpret(traceID, runs), func(c comparison.Comparison) bool {
		return (q.ID != "" && c.ID != q.ID) ||
			(q.ChangeID != "" && c.ChangeID != q.ChangeID) ||
			(!undated(c) && !q.Created.Contains(c.CreatedNanos))
	})
}

// errFound ends a search for one id.
var errFound = errors.New("found")

// sweep is one search through the newest traces and the baselines.
type sweep struct {
	client *api.Client
	query  ComparisonQuery
	opener *opener
	stop   context.CancelCauseFunc
	found  []comparison.Comparison
}

// run reads both lists while it opens the traces on them, so that only the first
// page costs a round trip of its own.
func (s *sweep) run(ctx context.Context) (notes []string, err error) {
	ctx, s.stop = context.WithCancelCause(ctx)
	defer s.stop(nil)

	var (
		baselinesNote string
		baselinesDone sync.WaitGroup
	)
	baselinesDone.Go(func() { baselinesNote = s.openBaselines(ctx) })
	listing := s.client.List(period.Period{})
	newest, newestNote := s.openNewest(ctx, listing)
	if newest == 0 && listing.Err != nil {
		s.stop(nil)
	}
	baselinesDone.Wait()
	unread, err := s.opener.wait()

	switch {
	case errors.Is(context.Cause(ctx), errFound):
		return []string{fmt.Sprintf("Found after opening %s. Passing trace_id skips the search.", count(s.opener.read, "trace"))}, nil
	case newest == 0 && listing.Err != nil:
		return nil, listing.Err
	case err != nil:
		return nil, err
	}
	return slices.Concat([]string{newestNote, baselinesNote}, unread, listingNotes(ctx, listing)), nil
}

// openNewest returns how many traces it took up, and a note on its reach.
func (s *sweep) openNewest(ctx context.Context, listing *api.Listing) (taken int, note string) {
	var oldest int64
	more := false
	for trace := range listing.All(ctx) {
		if more = taken == s.query.MaxOpen || ctx.Err() != nil; more {
			break
		}
		taken, oldest = taken+1, int64(trace.Fields.StartNanos)
		s.open(ctx, trace.Fields.ID)
	}
	if !more && listing.Err == nil && listing.Doubt == "" {
		return taken, fmt.Sprintf("Searched the whole account: %s.", count(taken, "trace"))
	}
	note = fmt.Sprintf("Searched the newest %s, back to one that started at %s.", count(taken, "trace"), period.FormatNanos(oldest))
	if more {
		note += " Comparisons of older traces are not covered: raise max_traces (up to 1000), or give get_model_diff a trace_id."
	}
	return taken, note
}

// openBaselines returns a note on its reach.
func (s *sweep) openBaselines(ctx context.Context) string {
	baselines, err := s.client.Baselines(ctx)
	if err != nil {
		return fmt.Sprintf("The baselines could not be listed, so old traces that CI compares against may be missing: %v.", err)
	}
	for i, baseline := range baselines {
		if ctx.Err() != nil {
			return fmt.Sprintf("Searched %d of %s.", i, count(len(baselines), "baseline"))
		}
		if baseline.TraceID != "" {
			s.open(ctx, baseline.TraceID)
		}
	}
	return fmt.Sprintf("Searched %s.", count(len(baselines), "baseline"))
}

func (s *sweep) open(ctx context.Context, traceID string) {
	open(ctx, s.opener, traceID, s.client.Runs, func(runs []api.Run) {
		s.found = append(s.found, s.query.filter(traceID, runs)...)
		if s.query.ID != "" && len(s.found) > 0 {
			s.stop(errFound)
		}
	})
}
