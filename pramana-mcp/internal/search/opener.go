// Package search answers the questions for which Pramana's API has no route, by
// walking the account's traces and opening several at a time.
//
// A search that runs out of time, or cannot read some traces, returns what it
// has, with notes that say how far it went. It fails only if it read nothing.
package search

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/api"
)

// Progress is told how many traces have been taken up so far. Calls do not
// overlap, and each has a larger number than the last.
type Progress func(traces int)

// opener reads traces concurrently, each once, and keeps count.
type opener struct {
	group    errgroup.Group
	progress Progress

	mu      sync.Mutex // guards what follows, and is held while a result is kept
	claimed map[string]bool
	begun   int
	read    int
	failed  []failure
}

type failure struct {
	traceID string
	err     error
}

func newOpener(progress Progress) *opener {
	o := &opener{progress: progress, claimed: map[string]bool{}}
	o.group.SetLimit(api.MaxInFlight)
	return o
}

// open waits for a free worker, then fetches a trace in the background and gives
// the result to keep. Calls of keep do not overlap. A trace that is reached
// after ctx has ended counts as failed.
func open[T any](ctx context.Context, o *opener, id string, fetch func(context.Context, string) (T, error), keep func(T)) {
	if !o.claim(id) {
		return
	}
	o.group.Go(func() error {
		o.begin(ctx)
		result, err := fetch(ctx, id)

		o.mu.Lock()
		defer o.mu.Unlock()
		if err != nil {
			o.failed = append(o.failed, failure{id, err})
			return nil
		}
		o.read++
		keep(result)
		return nil
	})
}

func (o *opener) claim(id string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	fresh := !o.claimed[id]
	o.claimed[id] = true
	return fresh
}

func (o *opener) begin(ctx context.Context) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.begun++; o.progress != nil && ctx.Err() == nil {
		o.progress(o.begun)
	}
}

// wait waits for every trace, and returns notes on those that could not be read,
// or an error if that is all of them.
func (o *opener) wait() (notes []string, err error) {
	_ = o.group.Wait() // failures are kept in o.failed
	if len(o.failed) == 0 {
		return nil, nil
	}
	slices.SortFunc(o.failed, func(a, b failure) int { return strings.Compare(a.traceID, b.traceID) })
	var ids, causes []string
	for _, f := range o.failed {
		ids = append(ids, f.traceID)
		if cause := f.err.Error(); len(causes) < 3 && !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	if o.read == 0 {
		return nil, fmt.Errorf("no trace could be read: %w (tried %s)", o.failed[0].err, nameAll(ids))
	}
	return []string{fmt.Sprintf("This answer may be incomplete: %s could not be read: %s. Why: %s.",
		count(len(ids), "trace"), nameAll(ids), strings.Join(causes, " | "))}, nil
}

// nameAll lists names, as far as a reply has room for them.
func nameAll(names []string) string {
	room := 12_000
	for i, name := range names {
		if room -= len(name) + len(", "); room < 0 {
			return strings.Join(append(names[:i:i], fmt.Sprintf("and %d more", len(names)-i)), ", ")
		}
	}
	return strings.Join(names, ", ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// listingNotes says what kept a walk from seeing the whole list.
func listingNotes(ctx context.Context, listing *api.Listing) []string {
	var notes []string
	switch {
	case ctx.Err() != nil:
		notes = append(notes, "Time ran out, so this is what had been read by then.")
	case listing.Err != nil:
		notes = append(notes, fmt.Sprintf("The list of traces broke off, so older ones were not searched: %v.", listing.Err))
	}
	if listing.Doubt != "" {
		notes = append(notes, listing.Doubt)
	}
	return notes
}
