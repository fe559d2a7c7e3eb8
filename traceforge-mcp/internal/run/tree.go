package run

import (
	"cmp"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// tree is how the spans of a run nest.
type tree struct {
	// downward has every report, each after the span that it lies in.
	downward []*report
}

// plant links the reports, which are in chronological order, to their parents.
// Where parents go in a circle, the span that began first is the top.
func plant(reports []*report) *tree {
	type spanKey struct{ trace, span string }
	spans := map[spanKey]*report{}
	for i, p := range reports {
		p.place = i
		if p.SpanID == "" {
			continue
		}
		key := spanKey{p.TraceID, p.SpanID}
		if other := spans[key]; other == nil || p.outranks(other) {
			spans[key] = p
		}
	}
	for _, p := range reports {
		p.parent = spans[spanKey{p.TraceID, p.ParentID}]
		switch whole := spans[spanKey{p.TraceID, p.SpanID}]; {
		case whole == p:
			p.spans = 1
		case whole != nil && (p.request() || p.Kind == whole.Kind):
			p.copyOf = whole
		}
	}

	t := &tree{downward: make([]*report, 0, len(reports))}
	const climbing, placed = 1, 2
	state := make([]byte, len(reports))
	var path []*report
	for _, start := range reports {
		for state[start.place] != placed {
			p := start
			for path = path[:0]; p != nil && state[p.place] == 0; p = p.parent {
				state[p.place], path = climbing, append(path, p)
			}
			if p != nil && state[p.place] == climbing {
				top := slices.MinFunc(path[slices.Index(path, p):], func(a, b *report) int { return a.place - b.place })
				top.parent, top.ParentID = nil, ""
				for _, p := range path {
					state[p.place] = 0
				}
				continue
			}
			for _, p := range slices.Backward(path) {
				state[p.place], t.downward = placed, append(t.downward, p)
			}
		}
	}
	t.findCalls()
	return t
}

// outranks reports whether p counts before an earlier copy of its span: one that has
// ended does, and then the first sender's.
func (p *report) outranks(other *report) bool {
	return cmp.Or(falseFirst(p.request(), other.request()), cmp.Compare(p.standing, other.standing)) < 0
}

// findCalls tells each report which call or agent it lies in.
func (t *tree) findCalls() {
	for _, p := range t.downward {
		above := p.parent
		if above != nil && p.InGraph && !above.InGraph && above.Kind == event.Span && p.standing <= above.standing {
			above.IsAgent, above.Plumbing, above.node = true, false, p
		}
	}
	for _, p := range t.downward {
		if above := p.parent; above != nil {
			p.call, p.inTool = above.call, above.inTool || above.Kind == event.ToolCall
			if above.dateless && p.Continues { // the spans that version 1 made of a log do not all show it
				p.dateless, p.Undated, p.Duration = true, true, 0
			}
			if above.isCall() || above.IsAgent {
				p.call = above
			}
		}
	}
}
