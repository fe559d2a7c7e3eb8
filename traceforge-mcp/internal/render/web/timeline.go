package web

import (
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// axis is the stretch of a run that a page of the timeline draws, as offsets from
// its start.
type axis struct {
	From, To time.Duration
	bars     map[*run.Step]bar
}

// bar is a step's place on the axis, as shares of it. A step that is about the run
// and no part of it, such as a review days later, has none.
type bar struct {
	X, Width string
	Took     time.Duration
}

// axisOf places a tree of steps in time. A span with no duration lasts as long as
// its contents.
func axisOf(tree []query.Place, started time.Time) axis {
	type stretch struct{ from, to time.Duration }
	stretches := map[*run.Step]stretch{}
	ends := map[int]time.Duration{} // by depth, the latest among the siblings still to be claimed
	a := axis{From: 1<<63 - 1, bars: map[*run.Step]bar{}}
	for _, s := range slices.Backward(tree) {
		if (&event.Event{Kind: s.Kind}).Oversight() || s.Time.IsZero() || s.Undated {
			continue
		}
		from, inner := max(s.Time.Sub(started), 0), ends[s.Depth+1]
		to := from + s.Duration
		if s.Duration == 0 {
			to = max(to, inner)
		}
		delete(ends, s.Depth+1)
		stretches[s.Step], ends[s.Depth] = stretch{from, to}, max(ends[s.Depth], to, inner)
		a.From, a.To = min(a.From, from), max(a.To, to)
	}
	a.From = min(a.From, a.To)
	whole := float64(a.To - a.From)
	for s, at := range stretches {
		took := at.to - at.from
		width := max(float64(took), whole/100) // the briefest call still shows
		a.bars[s] = bar{percent(float64(at.from-a.From), whole), percent(width, whole), took}
	}
	return a
}
