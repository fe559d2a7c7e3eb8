package query

import (
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Tree returns every step, plumbing included, as [Nest] orders them.
func (r *Run) Tree() []Place { return Nest(r.Steps) }

// InOrder returns some of the run's steps in the order in which they happened.
func (r *Run) InOrder(steps []Place) []Place {
	if len(steps) == len(r.Steps) {
		return r.Steps
	}
	chosen := make(map[*run.Step]bool, len(steps))
	for _, place := range steps {
		chosen[place.Step] = true
	}
	return slices.DeleteFunc(slices.Clone(r.Steps), func(p Place) bool { return !chosen[p.Step] })
}

// Conversation returns the steps that tell the story of the run, in the order in
// which they happened. The depth of each counts the steps that it lies in.
//
// Plumbing is left out, and so is a framework's one span round the whole run. But
// a step that has been tampered with or reviewed stays, as does one where a
// failure began: it failed, and nothing inside it did.
func (r *Run) Conversation() []Place {
	failsInside := map[*run.Step]bool{}
	parents := parentsOf(r.Steps)
	for i, step := range r.Steps {
		for above := parents[i]; step.Status.Failed() && above >= 0 &&
			!failsInside[r.Steps[above].Step]; above = parents[above] {
			failsInside[r.Steps[above].Step] = true
		}
	}
	notable := func(s *run.Step) bool {
		return s.Status.Failed() && !failsInside[s] || r.rulings[s] != nil ||
			slices.ContainsFunc(s.Sources, func(from run.Source) bool { return r.faulty[keyOf(from)] })
	}

	var spans []*run.Step // those that are no plumbing, and lie in no other step
	tree := r.Tree()
	for step, depth := range depthsOf(tree, func(s *run.Step) bool { return !s.Plumbing }) {
		if depth == 0 && step.Kind == event.Span {
			spans = append(spans, step)
		}
	}
	depths := depthsOf(tree, func(s *run.Step) bool {
		wraps := len(spans) == 1 && s == spans[0] &&
			s.Sources[0].Channel != event.MCP && s.Agent == r.Agent && r.Events() > 0
		return !s.Plumbing && !wraps || notable(s)
	})
	conversation := make([]Place, 0, len(depths))
	for _, step := range r.Steps {
		if depth, shown := depths[step.Step]; shown {
			conversation = append(conversation, Place{step.Step, depth})
		}
	}
	return conversation
}

// depthsOf returns, for each step of a tree that is shown, how many of the steps
// above it are.
func depthsOf(tree []Place, shown func(*run.Step) bool) map[*run.Step]int {
	depths := map[*run.Step]int{}
	above := []int{0} // by depth in the tree
	for _, place := range tree {
		depth := above[place.Depth]
		if shown(place.Step) {
			depths[place.Step] = depth
			depth++
		}
		above = append(above[:place.Depth+1], depth)
	}
	return depths
}

// Select returns the places of [Run.Tree] that pass f's Agent, Status, Tool, Text and
// period, as if each step were a run, with the spans that they lie in.
func (r *Run) Select(tree []Place, f catalog.Filter) ([]Place, error) {
	wanted, err := words.Parse(f.Text)
	if err != nil || f == (catalog.Filter{}) {
		return tree, err
	}
	passing := slices.DeleteFunc(slices.Clone(tree), func(s Place) bool {
		return f.Agent != "" && f.Agent != s.Agent || f.Status != "" && f.Status != string(s.Status) ||
			f.Tool != "" && (s.Kind != event.ToolCall || f.Tool != s.Name) ||
			s.Time.Before(f.Since) || !f.Until.IsZero() && !s.Time.Before(f.Until)
	})
	keep := make(map[*run.Step]bool, len(passing))
	for _, place := range passing {
		keep[place.Step] = true
	}
	if len(wanted) > 0 {
		for e, err := range r.Entries(passing) {
			if err != nil {
				return nil, err
			}
			keep[e.Place.Step] = e.holds(wanted)
		}
	}

	var path []*run.Step // a step, and each span above it
	for _, place := range tree {
		path = append(path[:place.Depth], place.Step)
		for i := place.Depth - 1; keep[place.Step] && i >= 0 && !keep[path[i]]; i-- {
			keep[path[i]] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(tree), func(p Place) bool { return !keep[p.Step] }), nil
}

// holds matches a step as a search matches what is stored. A model call is
// matched by its reply alone, since its input repeats all that went before.
func (e *Entry) holds(wanted words.Query) bool {
	content := event.Content{
		Text: e.Text + "\n" + e.Error, Name: e.Name, Input: e.Input, Output: e.Output, Extra: e.Requested,
		Action: e.Action, Alternatives: slices.Clone(e.Alternatives), Person: e.Person,
	}
	if e.Kind != event.ModelCall {
		content.Metadata = e.Sealed().Metadata
	} else {
		content.Input = ""
	}
	if e.Kind == event.ModelCall && e.Model != nil && e.Model.Reply != nil {
		for _, part := range e.Model.Reply.Parts {
			content.Alternatives = append(content.Alternatives, part.Tool, part.Text)
		}
	}
	payload, _, err := content.Seal()
	return err == nil && len(wanted.NotIn(payload)) == 0
}
