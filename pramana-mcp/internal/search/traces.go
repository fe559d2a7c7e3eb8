package search

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/api"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/period"
)

// Position is a place in a list that runs newest first, and by id within one
// instant. Unlike an offset, it stays put when newer entries arrive.
type Position struct {
	Nanos int64  `json:"ns"`
	ID    string `json:"id"`
}

// Compare is negative if p comes before q in the list.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(q.Nanos, p.Nanos), strings.Compare(p.ID, q.ID))
}

// PositionOf returns a trace's place in the list of traces.
func PositionOf(trace api.Record[api.Trace]) Position {
	return Position{Nanos: int64(trace.Fields.StartNanos), ID: trace.Fields.ID}
}

func byPosition(a, b api.Record[api.Trace]) int {
	return PositionOf(a).Compare(PositionOf(b))
}

// TraceQuery selects traces. Every filter applies before Limit.
type TraceQuery struct {
	Started  period.Period
	Diverged *bool     // nil for either
	Agent    string    // an agent id, in any letter case; empty for any
	After    *Position // where an earlier search left off
	Limit    int
	MaxOpen  int // how many traces may be opened to look for Agent
	Progress Progress
}

// TraceResult is what [Traces] found.
type TraceResult struct {
	Traces []api.Record[api.Trace] // newest first
	Next   *Position               // where to go on; nil at the end of the list
	Notes  []string
}

// Traces returns the newest traces that match q.
func Traces(ctx context.Context, client *api.Client, q TraceQuery) (TraceResult, error) {
	within := q.Started
	if q.After != nil {
		within = within.NoLaterThan(q.After.Nanos)
	}
	var (
		listing    = client.List(within)
		matches    = &traceMatches{client: client, agent: q.Agent, opener: newOpener(q.Progress), agents: map[string]bool{}}
		last       Position
		examined   int
		candidates int
		stopped    bool
	)
	for trace := range settleTies(listing, listing.All(ctx)) {
		if q.After != nil && PositionOf(trace).Compare(*q.After) <= 0 {
			continue
		}
		// One match past the limit shows that there is a next page.
		stopped = ctx.Err() != nil || int(matches.count.Load()) > q.Limit || (q.Agent != "" && candidates == q.MaxOpen)
		if stopped {
			break
		}
		examined, last = examined+1, PositionOf(trace)
		if q.Diverged == nil || *q.Diverged == trace.Fields.Diverged {
			candidates++
			matches.consider(ctx, trace)
		}
	}
	unread, err := matches.opener.wait()
	if examined == 0 {
		err = cmp.Or(listing.Err, ctx.Err())
	}
	if err != nil {
		return TraceResult{}, err
	}

	slices.SortFunc(matches.traces, byPosition)
	result := TraceResult{Traces: matches.traces}
	reach := "That is all of them."
	switch {
	case len(result.Traces) > q.Limit:
		result.Traces = result.Traces[:q.Limit]
		result.Next = new(PositionOf(result.Traces[q.Limit-1]))
		reach = "More match than limit allows."
	case stopped || listing.Err != nil:
		result.Next = &last
		reach = fmt.Sprintf("Those that started before %s were not searched.", period.FormatNanos(last.Nanos))
	case listing.Doubt != "" || q.After != nil:
		reach = "The list ends there."
	}
	result.Notes = slices.Concat(
		[]string{fmt.Sprintf("Looked at %s that started %s, newest first. %s", count(examined, "trace"), within, reach)},
		matches.notes(q.MaxOpen), unread, listingNotes(ctx, listing))
	return result, nil
}

// settleTies orders the traces that share a start by id, whichever pages they
// came on, so that a Position means the same in every call.
func settleTies(listing *api.Listing, traces iter.Seq[api.Record[api.Trace]]) iter.Seq[api.Record[api.Trace]] {
	return func(yield func(api.Record[api.Trace]) bool) {
		var tied []api.Record[api.Trace]
		flush := func() bool {
			slices.SortFunc(tied, byPosition)
			for _, trace := range tied {
				if !yield(trace) {
					return false
				}
			}
			tied = tied[:0]
			return true
		}
		for trace := range traces {
			if len(tied) > 0 && tied[0].Fields.StartNanos != trace.Fields.StartNanos && !flush() {
				return
			}
			tied = append(tied, trace)
		}
		if listing.Err == nil { // else the last group may be partial: leave it to the next call
			flush()
		}
	}
}

// traceMatches collects the traces in which an agent took part, or all of them
// if agent is empty.
type traceMatches struct {
	client *api.Client
	agent  string
	opener *opener
	count  atomic.Int64
	traces []api.Record[api.Trace]
	agents map[string]bool // every agent that was seen
}

func (m *traceMatches) consider(ctx context.Context, trace api.Record[api.Trace]) {
	if m.agent == "" {
		m.add(trace)
		return
	}
	open(ctx, m.opener, trace.Fields.ID, m.client.Events, func(events []api.Record[api.Event]) {
		found := false
		for _, event := range events {
			m.agents[event.Fields.AgentID] = true
			found = found || strings.EqualFold(event.Fields.AgentID, m.agent)
		}
		if found {
			m.add(trace)
		}
	})
}

func (m *traceMatches) add(trace api.Record[api.Trace]) {
	m.traces = append(m.traces, trace)
	m.count.Add(1)
}

func (m *traceMatches) notes(maxOpen int) []string {
	if m.agent == "" {
		return nil
	}
	note := fmt.Sprintf("Opened %s to look for the agent (max_traces is %d).", count(m.opener.read, "trace"), maxOpen)
	if len(m.traces) == 0 && len(m.agents) > 0 {
		note += fmt.Sprintf(" The agents in them include: %.1000s.", strings.Join(slices.Sorted(maps.Keys(m.agents)), ", "))
	}
	return []string{note}
}
