package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Order names an order of runs. The empty one is [Newest].
type Order string

// The orders. Each puts the most first, and what is not known last.
const (
	Newest     Order = "newest"
	MostCostly Order = "cost"
	Longest    Order = "duration"
	MostErrors Order = "errors"
)

var measures = map[Order]func(*Summary) int64{
	MostCostly: func(s *Summary) int64 { return int64(s.Cost) },
	MostErrors: func(s *Summary) int64 { return s.Errors },
	Longest: func(s *Summary) int64 {
		if s.Undated {
			return -1
		}
		return int64(s.Elapsed())
	},
}

// Orders returns the name of every order.
func Orders() []string { return asStrings([]Order{Newest, MostCostly, Longest, MostErrors}) }

// ParseOrder reads what a user gave, which may be nothing.
func ParseOrder(name string) (Order, error) {
	name = cmp.Or(strings.ToLower(strings.TrimSpace(name)), string(Newest))
	if !slices.Contains(Orders(), name) {
		return "", fmt.Errorf("sort must be one of %s, not %.30q", strings.Join(Orders(), ", "), name)
	}
	return Order(name), nil
}

// rank is a run's place in an order.
type rank struct {
	measure, started int64
	id               string
}

func (a rank) compare(b rank) int {
	return cmp.Or(cmp.Compare(b.measure, a.measure), cmp.Compare(b.started, a.started), cmp.Compare(a.id, b.id))
}

// Sorted is [Store.Search] in any order. For any but [Newest] it must look at every run
// that passes f, and so it fails if ctx ends first.
func (s *Store) Sorted(ctx context.Context, f Filter, order Order, before string, limit int) (Found, error) {
	measure := measures[order]
	if measure == nil {
		return s.Search(ctx, f, before, limit)
	}
	rankOf := func(s *Summary) rank { return rank{measure(s), nanoseconds(s.Started), s.ID} }
	var after rank
	if before != "" {
		last, err := s.Find(ctx, before)
		if err != nil {
			return Found{}, err
		}
		after = rankOf(&last)
	}

	var found Found
	var best []rank
	keepBest := func() {
		slices.SortFunc(best, rank.compare)
		found.More, best = found.More || len(best) > limit, best[:min(len(best), limit)]
	}
	for row, err := range s.every(ctx, f, rows) {
		if err != nil {
			return Found{}, err
		}
		if r := rankOf(row); before == "" || after.compare(r) < 0 {
			best = append(best, r)
		}
		if len(best)/2 > limit {
			keepBest()
		}
	}
	keepBest()

	err := s.newView(ctx, s.mayBeSeen(ctx)).run(func(x entries) error {
		for _, r := range best {
			summary, held := x.find(r.id)
			if held && caller.Of(ctx).Sees(summary.Senders) { // as it may have joined another run since
				found.Runs = append(found.Runs, summary)
			}
		}
		return nil
	})
	return found, err
}

// Period says when the steps of a run began. Its times are zero if they were not recorded.
type Period struct {
	ID          string
	First, Last time.Time
}

// Periods returns one for each run that may pass f and has a subtotal that fits. It does
// not read a run to see whether it really holds f's words.
func (s *Store) Periods(ctx context.Context, f Filter, fits func(run.Subtotal) bool) (all []Period, err error) {
	for row, err := range s.every(ctx, f, likelyRows) {
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(row.Subtotals, fits) {
			continue
		}
		p := Period{ID: row.ID}
		if steps := row.extent(); steps != undated {
			p.First, p.Last = time.Unix(0, steps.first).UTC(), time.Unix(0, steps.last).UTC()
		}
		all = append(all, p)
	}
	return all, nil
}
