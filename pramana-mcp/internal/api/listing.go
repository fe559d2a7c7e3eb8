package api

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/period"
)

const (
	usualPage   = 200
	largestPage = usualPage << 8
)

// Trace is one recorded run, as the account's list shows it.
type Trace struct {
	ID         string `json:"trace_id"`
	StartNanos Int    `json:"started_at_ns"`
	EndNanos   Int    `json:"ended_at_ns"`
	Diverged   bool   `json:"diverged"`
}

// Listing is one walk through the account's traces. Check its fields once the
// loop over [Listing.All] has ended.
type Listing struct {
	// Err is why the walk ended early, if it did.
	Err error
	// Doubt, if not empty, is a sentence on why traces may have been missed.
	Doubt string

	client *Client
	within period.Period
}

// List prepares a walk through the traces that started within a period.
func (c *Client) List(within period.Period) *Listing {
	return &Listing{client: c, within: within}
}

// All yields each trace once, newest start first, fetching pages as needed.
//
// The API's cursor means "started strictly before", so pages are asked to
// overlap by a nanosecond, lest traces that share a start fall between them. A
// short page proves nothing, as a server may cap its pages.
func (l *Listing) All(ctx context.Context) iter.Seq[Record[Trace]] {
	return func(yield func(Record[Trace]) bool) {
		var (
			seen    = map[string]bool{}
			latest  = l.within.Last() // the newest start that the next page may hold
			oldest  = int64(math.MaxInt64)
			size    = usualPage
			longest = 0
		)
		for oldest >= l.within.First() {
			var page []Record[Trace]
			if page, l.Err = l.page(ctx, size, latest); l.Err != nil || len(page) == 0 {
				return
			}
			known := len(seen)
			for _, trace := range page {
				id, start := trace.Fields.ID, int64(trace.Fields.StartNanos)
				if seen[id] {
					continue
				}
				seen[id], oldest = true, min(oldest, start)
				if l.within.Contains(start) && !yield(trace) {
					return
				}
			}

			switch {
			case len(seen) > known:
				latest = min(latest, oldest)
			case len(page) >= size && size < largestPage:
				size *= 2 // full of repeats: look past them
			case int64(page[0].Fields.StartNanos) > latest:
				l.Doubt = fmt.Sprintf("The API does not page, and lists only %d traces; older ones may exist.", len(seen))
				return
			case len(page) < longest:
				return
			default: // one start time fills a page, which may be capped: step over it
				if len(page) > 1 {
					l.Doubt = fmt.Sprintf("A whole page of traces started at %s, and the API cannot page within "+
						"one instant; more may have started then.", period.FormatNanos(oldest))
				}
				latest = min(latest, oldest) - 1
			}
			longest = max(longest, len(page))
		}
	}
}

func (l *Listing) page(ctx context.Context, size int, latest int64) ([]Record[Trace], error) {
	path := fmt.Sprintf("/v1/traces?limit=%d", size)
	if latest < math.MaxInt64 {
		path += fmt.Sprintf("&before=%d", latest+1)
	}
	page, err := get[[]Record[Trace]](ctx, l.client, path)
	slices.SortStableFunc(page, func(a, b Record[Trace]) int {
		return cmp.Compare(b.Fields.StartNanos, a.Fields.StartNanos)
	})
	return page, err
}
