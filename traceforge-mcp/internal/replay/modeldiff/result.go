package modeldiff

import (
	"fmt"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/ask"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

// measure sets the new set-up's first answer to a call beside the recorded one.
func (b *batch) measure(recorded *replay.Call, q rebuild.Question, a ask.Answer, reply provider.Reply) {
	cost, priced := b.Money.cost(q, reply.Response)
	b.mu.Lock()
	defer b.mu.Unlock()
	if recorded.Priced && priced {
		b.cost.Recorded += float64(recorded.Cost)
		b.cost.New += float64(cost)
		b.cost.Calls++
	}
	if recorded.Duration > 0 {
		b.oldTook, b.newTook = append(b.oldTook, recorded.Duration), append(b.newTook, time.Duration(a.Nanos))
	}
}

func medianMS(times []time.Duration) float64 {
	slices.Sort(times)
	return float64((times[(len(times)-1)/2]+times[len(times)/2]).Microseconds()/2) / 1000
}

// conclude works out all that follows from the calls.
func (b *batch) conclude(r *comparison.Result, stopped error) {
	unrepeated, otherResults := 0, false
	for _, trace := range r.Traces {
		rooted := false
		for i := range trace.Calls {
			c := &trace.Calls[i]
			c.Consequent, rooted = rooted && c.Class.Stands(), rooted || c.Class.Stands()
			r.Counts.Add(*c)
			otherResults = otherResults || c.Class == comparison.Behavioural && c.Control == ""
			if c.Class == comparison.Unstable && c.Control == comparison.Inconclusive {
				unrepeated++
			}
		}
	}
	switch n := r.Counts; {
	case n.Roots() > 0:
		r.Verdict = comparison.Changed
	case n.Unjudged() > 0 || b.lacking || n.Calls == unrepeated:
		r.Verdict = comparison.Incomplete
	default:
		r.Verdict = comparison.Passed
	}
	r.Completed = time.Now().UTC()
	if stopped != nil {
		r.Stopped = stopped.Error()
	}
	r.GatherVolatile()
	r.Adapted = slices.Sorted(slices.Values(b.adapted))
	b.addFigures(r)

	note := func(applies bool, format string, args ...any) {
		if applies {
			r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
		}
	}
	note(unrepeated > 0,
		"At %s neither set-up told the reader what the recorded reply did, so only a steady change can be seen there.",
		text.Count(unrepeated, "call"))
	note(b.inferred > 0,
		"For %s the record lacks the tools' definitions, so those were inferred from the calls that were made.",
		text.Count(b.inferred, "call"))
	note(otherResults, "If part of a tool's result differs on every run, as a time or an id does, leave it out with --ignore.")
	note(b.unkept != nil, "Answers could not be kept for a second try: %v", b.unkept)
}

func (b *batch) addFigures(r *comparison.Result) {
	spent := b.budget.Spent()
	r.Requests, r.SpentUSD, r.Unpriced = spent.Requests, spent.Cost.USD(), spent.Unpriced
	r.Reused, r.JudgeRequests = b.reused, int(b.judgeRequests.Load())
	if c := b.cost; c.Calls > 0 {
		r.CostUSD = &comparison.Shift{Recorded: event.Cost(c.Recorded).USD(), New: event.Cost(c.New).USD(), Calls: c.Calls}
	}
	if len(b.oldTook) > 0 {
		r.LatencyMS = &comparison.Shift{Recorded: medianMS(b.oldTook), New: medianMS(b.newTook), Calls: len(b.oldTook)}
	}
}
