package run

import (
	"slices"
	"strconv"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// This file says what stays in the window of [Continue] beside its last events.

// These bound each kind of report that stays.
const (
	maxRunning   = 4096 // spans that last beyond the start of the last events
	maxWaiting   = 128  // calls with no result yet, and spans that never end
	maxKinds     = 64   // kinds of report, of each of which the latest stays
	maxFollowers = 16   // reports of one step
	maxAncestors = 64   // spans above one report
)

// keep marks reports to stay. Any of them may be nil.
func keep(reports ...*report) {
	for _, p := range reports {
		if p != nil {
			p.kept = true
		}
	}
}

// keepNeeded marks the reports that one from the given time on may have to do with.
// They have been read, and are in chronological order.
func keepNeeded(reports []*report, since int64) {
	type kind struct {
		sender, reporter string
		kind             event.Kind
	}
	kinds := map[kind]bool{}
	followers := map[*report][]*report{}
	var running []*report
	waiting, open := 0, 0
	for _, p := range slices.Backward(reports) {
		if p.passed {
			continue
		}
		if step := p.lead(); step != p && len(followers[step]) < maxFollowers {
			followers[step] = append(followers[step], p)
		}
		if k := (kind{p.Sender, p.Reporter, p.Kind}); !kinds[k] && len(kinds) < maxKinds {
			kinds[k], p.kept = true, true
		}
		switch {
		case p.kept || p.Keep:
			p.kept = true
		case p.Timed && p.end().UnixNano() >= since:
			running = append(running, p)
		case p.lead() != p:
		case (p.awaited || p.isCall() && p.Status == "") && waiting < maxWaiting:
			p.kept, waiting = true, waiting+1
		case p.Kind == event.Span && (!p.Timed || p.request()) && open < maxWaiting:
			p.kept, open = true, open+1
		}
	}
	slices.SortStableFunc(running, func(a, b *report) int { return b.end().Compare(a.end()) })
	keep(running[:min(len(running), maxRunning)]...)

	keepWhole := func(p *report) {
		keep(p, p.node, p.lead())
		keep(followers[p.lead()]...)
	}
	for _, p := range slices.DeleteFunc(slices.Clone(reports), func(p *report) bool { return !p.kept || p.passed }) {
		keepWhole(p)
		for above, n := p.parent, 0; above != nil && n < maxAncestors; above, n = above.parent, n+1 {
			keepWhole(above)
		}
	}
}

// passedCalls stands for calls that have left the window. A span around them that
// repeats their usage, and a coding agent's running total, must not count it again.
type passedCalls struct {
	passedGroup
	Time  time.Time
	Seq   int64
	Usage event.Usage
	// Cost is their sum, and Stated says that a sender stated the cost of one.
	Cost   event.Cost
	Stated bool
}

// passedGroup is what such calls have in common.
type passedGroup struct {
	TraceID, ParentID, Model, Sender string
	Channel                          event.Channel
	Coding                           bool
}

// condense returns what stands for the steps that do not stay. Those on either side of
// a report that a coding agent's dialect keeps are not added together.
func condense(steps []*report) (all []passedCalls) {
	places := map[passedGroup]int{}
	for _, p := range steps {
		if p.Keep {
			clear(places)
		}
		if p.kept && !p.passed || p.bill == nil || p.Usage.Total() == 0 && !p.bill.stated {
			continue
		}
		g := passedGroup{Model: p.bill.model, Sender: p.Sender, Channel: p.Channel, Coding: p.Coding != nil}
		above := p.parent
		for above != nil && !above.kept {
			above = above.parent
		}
		if above != nil {
			g.TraceID, g.ParentID = above.TraceID, above.SpanID
		}
		if _, known := places[g]; !known {
			places[g], all = len(all), append(all, passedCalls{passedGroup: g})
		}
		sum := &all[places[g]]
		sum.Time, sum.Seq, sum.Usage = p.Time.UTC(), p.Seq, sum.Usage.Plus(p.Usage)
		sum.Cost, sum.Stated = min(sum.Cost+min(p.Cost, event.MaxCost), event.MaxCost), sum.Stated || p.bill.stated
	}
	return all
}

// report returns the calls as the nth such report, which matches no other.
func (c *passedCalls) report(nth int) (p report) {
	p.Report = dialect.Report{
		Step: Step{
			Kind: event.ModelCall, Sender: c.Sender, Time: c.Time, Status: event.OK, ParentID: c.ParentID, Usage: c.Usage,
		},
		Source:    Source{TraceID: c.TraceID, Seq: c.Seq, Channel: c.Channel},
		ModelName: c.Model, ResponseID: "\x00" + strconv.Itoa(nth), Stated: c.Stated,
	}
	if c.Stated {
		p.Cost = c.Cost
	}
	if c.Coding {
		coding.Adopt(&p.Report)
	}
	p.passed = true
	return p
}
