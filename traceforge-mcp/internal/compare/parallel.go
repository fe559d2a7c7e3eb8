package compare

import (
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// maxParallel is the most calls that can change places with one another.
const maxParallel = 1024

// inLikeOrder returns the steps of two runs, with those that ran in parallel put
// in the order in which the runs agree best. Other steps keep their order.
func inLikeOrder(a, b []*step) (orderedA, orderedB []*step) {
	x, y := newQueue(a), newQueue(b)
	for len(x.waiting) > 0 && len(y.waiting) > 0 {
		nextX, nextY := x.next(), y.next()
		i, j := firstAlike(nextX, nextY, func(s *step) symbol { return s.exact })
		if i < 0 {
			// A step with an equal still to come in the other run waits for it.
			i, j = slices.IndexFunc(nextX, y.lacks), slices.IndexFunc(nextY, x.lacks)
			k, l := firstAlike(nextX, nextY, func(s *step) symbol { return s.name })
			if k >= 0 && y.lacks(nextX[k]) && x.lacks(nextY[l]) {
				i, j = k, l
			}
		}
		switch {
		case i >= 0 || j >= 0:
			x.take(i)
			y.take(j)
		case len(x.waiting) >= len(y.waiting):
			x.take(0)
		default:
			y.take(0)
		}
	}
	return x.steps, y.steps
}

// firstAlike returns the first step of a that is like one of b, and that one. It
// returns -1 twice if there is none.
func firstAlike(a, b []*step, likeness func(*step) symbol) (i, j int) {
	places := map[symbol]int{}
	for j, s := range slices.Backward(b) {
		places[likeness(s)] = j
	}
	for i, s := range a {
		if j, found := places[likeness(s)]; found {
			return i, j
		}
	}
	return -1, -1
}

// queue is a run's steps while they are put in order. Those that are waiting
// are the last ones.
type queue struct {
	steps, waiting []*step
	left           map[symbol]int
}

func newQueue(steps []*step) *queue {
	q := &queue{steps: slices.Clone(steps), left: map[symbol]int{}}
	q.waiting = q.steps
	for _, s := range steps {
		q.left[s.exact]++
	}
	return q
}

func (q *queue) lacks(s *step) bool { return q.left[s.exact] == 0 }

// next returns the steps of which any could come next: those that one reply asked
// for together, and those that began before any of the others was over.
func (q *queue) next() []*step {
	first := q.waiting[0]
	over, n := first.over(), 1
	for ; n < min(len(q.waiting), maxParallel); n++ {
		s := q.waiting[n]
		together := first.Turn != 0 && s.Turn == first.Turn
		overlaps := !s.over().IsZero() && s.Time.Before(over)
		if !together && !overlaps {
			break
		}
		if s.over().Before(over) {
			over = s.over()
		}
	}
	return q.waiting[:n]
}

// over returns when a step ended, or the zero time if it is not known to have
// lasted. A model's report of its own call has the time of the report.
func (s *step) over() time.Time {
	if s.Duration == 0 || s.source().Channel == event.MCP {
		return time.Time{}
	}
	return s.Time.Add(s.Duration)
}

// take makes the ith waiting step the next in order, unless i is negative.
func (q *queue) take(i int) {
	if i < 0 {
		return
	}
	s := q.waiting[i]
	copy(q.waiting[1:], q.waiting[:i])
	q.waiting[0] = s
	q.waiting = q.waiting[1:]
	q.left[s.exact]--
}
