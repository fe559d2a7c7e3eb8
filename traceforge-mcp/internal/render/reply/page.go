package reply

import (
	"iter"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/outline"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// The shares of a page, which together with its faults always fit in it.
const (
	headerBudget = 12_000
	stepBudget   = 20_000
)

const (
	moreSteps     = "More steps follow: call again with next_cursor as cursor. The totals are of the whole trace."
	partlyChecked = "Only a part of this long trace was checked: integrity is of the totals and of the events read for this page."
	cutFields     = "Fields named under truncated were shortened: get_event gives an event in full."
)

// stepShapes is a step in the shapes that the lists need of it.
type stepShapes struct {
	Span  spanJSON  `json:"span,omitzero"`
	Event eventJSON `json:"event,omitzero"`
}

// Page returns a run's header and its steps from a cursor on, as many as fit. Unlike
// [Trace] it leaves out a model's input and the records that the steps were read from.
func Page(r *query.Run, from StepCursor) (Reply, error) {
	shapes := map[*run.Step]stepShapes{}
	parents := map[string]bool{}
	for _, step := range r.Steps {
		parents[step.ParentID] = true
	}
	// A call with nothing inside it is only an event, in the span around it.
	inTree := func(step query.Place) bool {
		return step.Kind == event.Span || step.SpanID != "" && parents[step.SpanID]
	}
	load := func(steps []query.Place) iter.Seq2[stepShapes, error] {
		return func(yield func(stepShapes, error) bool) {
			for _, step := range steps {
				if !yield(shapes[step.Step], nil) {
					return
				}
			}
		}
	}
	return page(r, r.Steps, from,
		func(e *query.Entry) (size int) {
			shapes[e.Place.Step], size = within(stepBudget, func(c *clipper) (s stepShapes) {
				if inTree(e.Place) {
					s.Span = c.span(e)
				}
				if e.Kind != event.Span {
					s.Event = c.listed(r, e)
				}
				if !inTree(e.Place) {
					s.Event.SpanID = orNull(c.text("span_id", e.ParentID))
				}
				return s
			})
			return size
		},
		func(p *traceJSON, steps []query.Place) (cut bool) {
			p.stepsJSON = inLists(steps, inTree, load,
				func(s stepShapes) spanJSON { return s.Span }, func(s stepShapes) eventJSON { return s.Event })
			for _, step := range steps {
				s := shapes[step.Step]
				cut = cut || s.Span.Truncated != nil || s.Event.Truncated != nil
			}
			return cut
		})
}

// Outline is [Page] with a line for each step of the conversation.
func Outline(r *query.Run, from StepCursor) (Reply, error) {
	lines := []string{}
	return page(r, r.Conversation(), from,
		func(e *query.Entry) int {
			line, size := within(stepBudget, func(c *clipper) string { return c.text("", outline.Line(e)) })
			lines = append(lines, outline.Indent(e.Place.Depth)+line+outline.ID(e))
			return size
		},
		func(p *traceJSON, steps []query.Place) bool {
			p.Outline = lines[:len(steps)]
			return false
		})
}

// page gives steps from the cursor on to shape, until the sizes that it returns
// would overfill a reply, and returns as many of them as fit. fill puts the
// shapes of some steps on the page, and reports whether any of them was cut.
func page(
	r *query.Run, steps []query.Place, from StepCursor, shape func(*query.Entry) int, fill func(*traceJSON, []query.Place) bool,
) (Reply, error) {
	start, err := from.find(r, steps)
	if err != nil {
		return Reply{}, err
	}
	taken, size := 0, 0
	for e, err := range r.Entries(steps[start:]) {
		if err != nil {
			return Reply{}, err
		}
		taken, size = taken+1, size+shape(e)
		if size > maxJSON+maxJSON/4 {
			break
		}
	}

	header, _ := within(headerBudget, func(c *clipper) headerJSON { return c.header(r) })
	encoded, _ := fit(taken, func(n int) string {
		p := withVerdict(r, header)
		var notes []string
		if next := start + n; next < len(steps) {
			p.NextCursor = new(StepCursor{r.Part, next, markOf(steps[next].Sources[0])}.String())
		} else if r.Part+1 < r.Parts {
			p.NextCursor = new(StepCursor{Part: r.Part + 1}.String())
		}
		if p.NextCursor != nil {
			notes = append(notes, moreSteps)
		}
		if r.Parts > 1 {
			notes = append(notes, partlyChecked)
		}
		if fill(&p, steps[start:start+n]) || header.Truncated != nil {
			notes = append(notes, cutFields)
		}
		p.Note = strings.Join(notes, " ")
		return byLines(p)
	})
	return Reply{JSON: encoded}, nil
}
