package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// rowOf compares a pair of steps.
func rowOf(p pair) Row {
	row := Row{A: briefStep(p.a), B: briefStep(p.b)}
	f := &Finding{A: row.A, B: row.B}
	switch {
	case p.b == nil:
		f.Class, f.Type, f.Summary = classAlone(p.a), OnlyInA, row.A.Name+text.Join(": ", "  only in A", row.A.Text)
	case p.a == nil:
		f.Class, f.Type, f.Summary = classAlone(p.b), OnlyInB, row.B.Name+text.Join(": ", "  only in B", row.B.Text)
	default:
		var found changes
		f.Class, f.Type = found.between(p.a, p.b)
		if len(found.list) == 0 {
			return row
		}
		f.Changes, f.MoreChanges = found.list[:min(len(found.list), maxChanges)], found.full()
		f.Summary = f.Changes[0].String()
		if f.Type != Tool && f.Type != Outcome {
			f.Summary = row.A.Name + "  " + f.Summary
		}
	}
	row.Finding = f
	return row
}

func classAlone(s *step) Class {
	switch {
	case s.acts():
		return Behavioural
	case s.Kind == event.Prompt:
		return World
	default:
		return Cosmetic
	}
}

// between notes the changes between two steps of one kind. It stops at the
// first class that has any, and returns what they are. What either run did not
// record makes no difference.
func (c *changes) between(a, b *step) (Class, Type) {
	seen := !a.unseen && !b.unseen
	switch a.Kind {
	case event.ToolCall:
		if a.name != b.name {
			c.exact("tool", a.Name, b.Name)
			return Behavioural, Tool
		}
		if a.exact != b.exact && seen {
			c.data("arguments", arguments(a.Input), arguments(b.Input), c.exact)
			return Behavioural, Arguments
		}
		if a.Status != "" && b.Status != "" {
			c.exact("status", string(a.Status), string(b.Status))
		}
		if a.hasResult() && b.hasResult() {
			c.data("result", cmp.Or(a.Output, a.Error), cmp.Or(b.Output, b.Error), c.prose)
		}
		return World, Answer
	case event.Decision:
		if a.exact != b.exact {
			c.data("action", words(a.Action), words(b.Action), c.exact)
			return Behavioural, Action
		}
		c.prose("reasoning", a.Text, b.Text)
		c.prose("alternatives", alternatives(a), alternatives(b))
		c.data("confidence", a.Confidence, b.Confidence, c.exact)
	case event.ModelCall:
		if a.Status.Failed() != b.Status.Failed() {
			c.exact("status", string(a.Status), string(b.Status))
			return World, Answer
		}
		if seen {
			c.prose("text", a.Text, b.Text)
			c.data("output", a.said, b.said, c.prose)
		}
	case event.Prompt:
		c.prose("text", a.Text, b.Text)
		return World, Prompt
	default:
		// A run that only "ended" was closed by something that could not judge it.
		both := []string{a.Name, b.Name}
		mayBeAlike := slices.Contains(both, string(event.Ended)) && slices.Contains(both, string(event.Success))
		if a.Name != b.Name && !mayBeAlike {
			c.exact("outcome", a.Name, b.Name)
			return Behavioural, Outcome
		}
		c.prose("summary", a.Text, b.Text)
	}
	return Cosmetic, Wording
}

func (s *step) hasResult() bool {
	return s.Output != "" || s.Error != "" || !s.optional() && !s.Inferred
}

// alternatives lists what a decision passed over, whose order means nothing.
func alternatives(s *step) string {
	return fmt.Sprintf("%q", slices.Sorted(slices.Values(s.Alternatives)))
}

func briefStep(s *step) *Step {
	if s == nil {
		return nil
	}
	var name, shown string
	switch s.Kind {
	case event.ToolCall:
		name = s.Name
		if !s.unseen {
			shown = arguments(s.recorded.Input)
		}
	case event.Decision:
		name, shown = "decision", s.recorded.Action
	case event.ModelCall:
		name, shown = "model", cmp.Or(s.recorded.Text, said(s.recorded))
	case event.Prompt:
		name, shown = "prompt", s.recorded.Text
	default:
		name, shown = "outcome", s.Name
	}
	return &Step{
		EventID: s.source().EventID, Seq: s.source().Seq, Kind: s.Kind, Name: text.Shorten(name, maxText), Text: start(shown),
	}
}

// start returns the start of a text, on one line.
func start(s string) string { return words(text.Shorten(strings.TrimSpace(s), maxText)) }
