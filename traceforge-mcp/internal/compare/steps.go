package compare

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// side is what is compared of one run.
type side struct {
	*run.Run
	steps   []*step // in run order
	outcome *step

	models           map[string]bool
	withoutArguments int
	redacted         bool
}

// step is a step to compare.
type step struct {
	// Step lacks what is ignored, which recorded still has.
	*run.Step
	recorded *run.Step
	key
	// said is the prose of a model's reply. The calls that the reply asks for are
	// steps of their own.
	said string
	// unseen marks a call whose arguments or reply were not recorded.
	unseen bool
}

// acts reports whether the step is something that the agent did, as opposed
// to words that it read or wrote.
func (s *step) acts() bool { return s.Kind == event.ToolCall || s.Kind == event.Decision }

// comparer holds what the two sides of one comparison share.
type comparer struct {
	ignore  Ignore
	symbols map[[sha256.Size]byte]symbol
}

func newComparer(ignore Ignore) *comparer {
	return &comparer{ignore: ignore, symbols: map[[sha256.Size]byte]symbol{}}
}

// read picks from r the steps to compare.
func (c *comparer) read(r *run.Run) *side {
	outcome := &run.Step{Kind: event.End, Name: status(r), Text: c.ignore.From(r.Answer)}
	s := &side{Run: r, models: map[string]bool{}, outcome: &step{Step: outcome, recorded: outcome}}
	for i := range r.Steps {
		switch from := &r.Steps[i]; {
		case from.Kind == event.End && r.Outcome != "":
			outcome.Sources = from.Sources
		case !from.Plumbing && slices.Contains([]event.Kind{event.ToolCall, event.Decision, event.ModelCall, event.Prompt}, from.Kind):
			s.add(c.step(from))
		}
	}
	return s
}

func status(r *run.Run) string {
	if r.Outcome == "" {
		return "active"
	}
	return string(r.Outcome)
}

// add appends a step, and gathers what the result's notes need.
func (s *side) add(next *step) {
	s.steps = append(s.steps, next)
	if next.Kind == event.ModelCall && next.Name != "" {
		s.models[next.Name] = true
	}
	if next.Kind == event.ToolCall && next.Input == "" {
		s.withoutArguments++
	}
	if next.said == s.outcome.Text {
		s.outcome.Text = "" // the same words are compared once
	}
	s.redacted = s.redacted || slices.ContainsFunc([]string{next.Input, next.Output, next.Text, next.said},
		func(text string) bool { return strings.Contains(text, "[REDACTED:") })
}

// minCallID is the length from which a call's id is taken to be random.
const minCallID = 12

func (c *comparer) step(from *run.Step) *step {
	less := *from
	if id := from.CallID; len(id) >= minCallID {
		less.Input = strings.ReplaceAll(from.Input, id, "(call id)")
		less.Output = strings.ReplaceAll(from.Output, id, "(call id)")
	}
	for _, content := range []*string{&less.Input, &less.Output, &less.Error, &less.Text, &less.Action} {
		*content = c.ignore.From(*content)
	}
	s := &step{Step: &less, recorded: from}
	kind := []byte(s.Kind + ":")
	name, what := kind, []byte(nil)
	switch s.Kind {
	case event.ToolCall:
		name, what = fmt.Appendf(kind, "%q", s.Name), canonical(arguments(s.Input))
		s.unseen = s.Input == "" && s.optional() && !s.Inferred
	case event.Decision:
		what = canonical(words(s.Action))
	case event.ModelCall:
		s.said = c.ignore.From(said(from))
		what = []byte(words(s.Text + " " + s.said))
		s.unseen = (s.Model == nil || s.Model.Reply == nil) && s.Text == "" && !s.Status.Failed()
	default:
		what = []byte(words(s.Text))
	}
	s.key = key{kind: c.symbol(kind), name: c.symbol(name), exact: c.symbol(append(name, what...))}
	return s
}

// said returns the prose of a model call's reply.
func said(s *run.Step) string {
	if s.Model == nil {
		return ""
	}
	return s.Model.Reply.Text()
}

func (s *step) source() (first run.Source) {
	if len(s.Sources) > 0 {
		return s.Sources[0]
	}
	return first
}

// optional reports whether the step came by a way in which content may be
// switched off, so that a missing text is unknown and not empty.
func (s *step) optional() bool {
	return s.source().Channel == event.OTLP || s.source().Channel == event.Import
}

// symbol returns the same small number for the same bytes.
func (c *comparer) symbol(b []byte) symbol {
	sum := sha256.Sum256(b)
	s, known := c.symbols[sum]
	if !known {
		s = symbol(len(c.symbols))
		c.symbols[sum] = s
	}
	return s
}

// arguments returns a call's arguments, for which none is the same as {}.
func arguments(input string) string {
	if input == "" {
		return "{}"
	}
	return input
}

// words returns s with its spacing made uniform.
func words(s string) string { return strings.Join(strings.Fields(s), " ") }

func sameWords(a, b string) bool { return a == b || words(a) == words(b) }
