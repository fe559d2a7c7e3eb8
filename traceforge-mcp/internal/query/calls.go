package query

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// callPlace is a place in the order of calls.
type callPlace struct {
	time int64
	run  string
	step int
}

// nanoseconds returns 0 for a time that is not known.
func nanoseconds(t time.Time) int64 { return max(int64(t.Sub(time.Unix(0, 0))), 0) }

// compare puts the newest first.
func (a callPlace) compare(b callPlace) int {
	return cmp.Or(cmp.Compare(b.time, a.time), cmp.Compare(a.run, b.run), cmp.Compare(b.step, a.step))
}

func (a callPlace) String() string { return fmt.Sprintf("%d.%d.%s", a.time, a.step, a.run) }

// ErrBadCursor is returned for a cursor that no list of calls gave.
var ErrBadCursor = errors.New("that is not a cursor from a list of calls")

// beforeSteps is the step of the place just before a run's calls of one time.
const beforeSteps = math.MaxInt32

func parseCallPlace(cursor string) (callPlace, error) {
	if cursor == "" {
		return callPlace{time: math.MaxInt64, step: beforeSteps}, nil
	}
	parts := strings.SplitN(cursor, ".", 3)
	if len(parts) < 3 {
		return callPlace{}, ErrBadCursor
	}
	at, badTime := strconv.ParseInt(parts[0], 10, 64)
	step, badStep := strconv.Atoi(parts[1])
	if badTime != nil || badStep != nil {
		return callPlace{}, ErrBadCursor
	}
	return callPlace{at, parts[2], step}, nil
}

// StoppedError ends a list of calls whose context has ended.
type StoppedError struct {
	// Cursor is where to go on from.
	Cursor string
}

func (*StoppedError) Error() string { return "the search was stopped before its end" }

// Calls yields the calls that pass f, newest first by their own time, after the one with
// the given cursor if that is not empty. Those of unknown time come last. If ctx ends, it
// yields a [*StoppedError].
//
// It reads a run when the list reaches that run's last step. So beside an id for each
// run, it holds only the calls of runs that were at work at the same time.
func Calls(ctx context.Context, st *catalog.Store, f CallFilter, cursor string) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		list, err := newCallList(context.WithoutCancel(ctx), st, f, cursor)
		for err == nil {
			var c *Call
			if c, err = list.next(ctx); err == nil && (c == nil || !yield(c, nil)) {
				return
			}
		}
		yield(nil, err)
	}
}

// callList merges the calls of many runs.
type callList struct {
	store  *catalog.Store
	filter CallFilter
	wanted words.Query
	after  callPlace
	// unread is in the order of the runs' last steps. waiting has the calls that have been
	// read and not yet given, the next one first.
	unread  []catalog.Period
	waiting callHeap
}

// placeOf returns a place that all the calls of a run come after.
func placeOf(p catalog.Period) callPlace { return callPlace{nanoseconds(p.Last), p.ID, beforeSteps} }

func newCallList(ctx context.Context, st *catalog.Store, f CallFilter, cursor string) (*callList, error) {
	after, badCursor := parseCallPlace(cursor)
	wanted, badWords := words.Parse(f.Text)
	if err := cmp.Or(f.Check(), badCursor, badWords); err != nil {
		return nil, err
	}
	periods, err := st.Periods(ctx, f.ofRuns(), f.mayFit)
	periods = slices.DeleteFunc(periods, func(p catalog.Period) bool {
		return callPlace{nanoseconds(p.First), p.ID, 0}.compare(after) <= 0
	})
	slices.SortFunc(periods, func(a, b catalog.Period) int { return placeOf(a).compare(placeOf(b)) })
	return &callList{store: st, filter: f, wanted: wanted, after: after, unread: periods}, err
}

// next returns nil after the last call.
func (l *callList) next(ctx context.Context) (*Call, error) {
	for len(l.unread) > 0 {
		place := placeOf(l.unread[0])
		if len(l.waiting) > 0 && l.waiting[0].place.compare(place) < 0 {
			break
		}
		if ctx.Err() != nil && l.after.compare(place) < 0 { // so that each search gets further
			return nil, &StoppedError{place.String()}
		}
		if err := l.read(context.WithoutCancel(ctx), l.unread[0]); err != nil {
			return nil, err
		}
		l.unread = l.unread[1:]
	}
	if len(l.waiting) == 0 {
		return nil, nil
	}
	return heap.Pop(&l.waiting).(*Call), nil
}

func (l *callList) read(ctx context.Context, within catalog.Period) error {
	r, err := Read(ctx, l.store, within.ID)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && r.ID != within.ID {
		return nil // it has joined another run since the list began
	} else if err != nil {
		return err
	}
	calls, err := l.filter.callsOf(r, within, l.wanted)
	for _, c := range calls {
		if l.after.compare(c.place) < 0 {
			heap.Push(&l.waiting, c)
		}
	}
	return err
}

// callHeap implements [heap.Interface].
type callHeap []*Call

func (h callHeap) Len() int           { return len(h) }
func (h callHeap) Less(i, j int) bool { return h[i].place.compare(h[j].place) < 0 }
func (h callHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *callHeap) Push(c any)        { *h = append(*h, c.(*Call)) }

func (h *callHeap) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return c
}

// CallPage is one page of [Calls].
type CallPage struct {
	Calls []*Call
	// Next is the cursor of the next page, or empty if there is none. Stopped says that
	// time ran out with this one not yet full.
	Next    string
	Stopped bool
}

// PageOfCalls returns up to limit of [Calls].
func PageOfCalls(
	ctx context.Context, st *catalog.Store, f CallFilter, cursor string, limit int,
) (page CallPage, err error) {
	for c, err := range Calls(ctx, st, f, cursor) {
		if stopped, ok := errors.AsType[*StoppedError](err); ok {
			page.Next, page.Stopped = stopped.Cursor, true
			break
		} else if err != nil {
			return CallPage{}, err
		}
		if len(page.Calls) == limit {
			page.Next = page.Calls[limit-1].Cursor()
			break
		}
		page.Calls = append(page.Calls, c)
	}
	return page, nil
}
