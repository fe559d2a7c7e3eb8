package web

//revive:disable:unexported-return These methods are exported only so that templates can call them.

import (
	"fmt"
	"math"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/outline"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Changes is the page that lists the results of model-diff.
type Changes struct {
	Frame
	Results []*comparison.Result
	// Page counts from 1, and More says that there is another.
	Page int
	More bool
}

func (*Changes) template() string { return "changes.html" }

// Turned returns the address of the page that is so many further on.
func (p *Changes) Turned(by int) Address { return Link("/changes").With("page", fmt.Sprint(p.Page+by)) }

// Change is the page of one result of model-diff, or its report.
type Change struct {
	Frame
	*comparison.Result
	Findings []finding
	Pager    pager
}

func (*Change) template() string { return "change.html" }

// finding is a call at which the changed set-up did not simply agree with the record.
type finding struct {
	comparison.Call
	Trace *comparison.Trace
	Kind  *comparison.Kind
	// First marks the first finding of its kind on the page.
	First bool
}

// answerSide is what one set-up made of a call.
type answerSide struct {
	Name, Class, Model, Output string
	Values                     []sideValue
	Departures                 *comparison.Departures
}

// Sides returns the recorded set-up's side of the finding, and the new one's.
func (f finding) Sides() [2]answerSide {
	old := answerSide{Name: "Recorded", Class: "A", Model: f.RecordedModel, Output: f.RecordedOutput}
	changed := answerSide{Name: "New", Class: "B", Model: f.Model, Output: f.NewOutput}
	old.Values, changed.Values = sidesOf(f.Changes)
	if f.Control != "" {
		old.Departures, changed.Departures = &f.Old, &f.New
	}
	return [2]answerSide{old, changed}
}

// Tone returns the style of the finding's class.
func (f finding) Tone() outline.Tone {
	switch {
	case f.Kind.Stands && !f.Consequent:
		return outline.Bad
	case f.Kind.Stands, f.Kind.Open:
		return outline.Warn
	}
	return outline.Plain
}

// NewChange returns the page of r, with all of its findings.
func NewChange(r *comparison.Result) *Change {
	kinds := comparison.Kinds()
	byKind := make([][]finding, len(kinds))
	for i := range r.Traces {
		for _, c := range r.Traces[i].Calls {
			if k := slices.IndexFunc(kinds, func(kind comparison.Kind) bool { return kind.Holds(c) }); k >= 0 {
				byKind[k] = append(byKind[k], finding{c, &r.Traces[i], &kinds[k], len(byKind[k]) == 0})
			}
		}
	}
	return &Change{Result: r, Findings: slices.Concat(byKind...)}
}

// Turn keeps one page of the findings.
func (p *Change) Turn(page int) {
	p.Findings, p.Pager = paginate(p.Findings, page, Link("/change").With("id", p.ID))
	if len(p.Findings) > 0 {
		p.Findings[0].First = true
	}
}

// Shares returns the counts of the calls, laid end to end.
func (p *Change) Shares() []share {
	n := p.Counts
	return endToEnd([]share{
		{Name: "behavioural", Class: "bad", Steps: n.Behavioural}, {Name: "halted", Class: "bad", Steps: n.Halted},
		{Name: "consequent", Class: "warn", Steps: n.Consequent}, {Name: "not evaluated", Class: "live", Steps: n.Unjudged()},
		{Name: "unstable", Class: "world", Steps: n.Unstable}, {Name: "cosmetic", Class: "cosmetic", Steps: n.Cosmetic},
		{Name: "unchanged", Class: "unchanged", Steps: n.Unchanged},
	})
}

// shift is a figure before and after a change.
type shift struct{ Label, From, To, By string }

// Shifts returns how cost and latency moved. From is empty where that is not known.
func (p *Change) Shifts() []shift {
	describe := func(label string, s *comparison.Shift, format func(float64) string) shift {
		if s == nil {
			return shift{Label: label}
		}
		moved := shift{Label: label + ", " + plural(s.Calls, "call"), From: format(s.Recorded), To: format(s.New)}
		if s.Recorded > 0 {
			moved.By = fmt.Sprintf("%+.0f%%", 100*(s.New/s.Recorded-1))
		}
		return moved
	}
	return []shift{
		describe("Cost", p.CostUSD, func(usd float64) string { return money(costOf(usd)) }),
		describe("Median latency", p.LatencyMS, func(ms float64) string {
			return duration(time.Duration(ms * float64(time.Millisecond)))
		}),
	}
}

// Spent returns what the comparison itself cost.
func (p *Change) Spent() figure {
	if p.Unpriced == 0 {
		return figure{Value: money(costOf(p.SpentUSD))}
	}
	return spent(run.Spend{Cost: costOf(p.SpentUSD), Unpriced: int64(p.Unpriced)})
}

func costOf(usd float64) event.Cost { return event.Cost(math.Round(usd * 1e9)) }
