package web

//revive:disable:unexported-return These methods are exported only so that templates can call them.

import (
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
)

// Comparison is the page of two runs side by side.
type Comparison struct {
	Frame
	*compare.Result
	Self Address
	// Shown is a page of the rows: of all, or only of those that differ.
	Shown []sideBySide
	All   bool
	Pager pager
}

// sideBySide is a row of a comparison, with what its template needs.
type sideBySide struct {
	Number int
	Sides  [2]side
	*compare.Finding
	IsRoot bool
}

// side is one run's half of a row. Step is nil if that run has none.
type side struct {
	Letter, TraceID string
	*compare.Step
	Values []sideValue
}

// Repeats reports whether the step's text would only repeat its first value.
func (s side) Repeats() bool { return len(s.Values) > 0 && s.Values[0].Value == s.Text }

type sideValue struct{ Field, Value string }

func sidesOf(changes []compare.Change) (a, b []sideValue) {
	for _, c := range changes {
		a, b = append(a, sideValue{c.Field, c.A}), append(b, sideValue{c.Field, c.B})
	}
	return a, b
}

func (*Comparison) template() string { return "compare.html" }

// NewComparison returns one page of a result, whose address is self.
func NewComparison(result *compare.Result, self Address, page int) *Comparison {
	p := &Comparison{Result: result, Self: self}
	p.All = self.Get("show") == "all" || self.Get("show") == "" && len(result.Rows) <= pageSize
	var numbers []int
	for i, row := range result.Rows {
		if p.All || row.Finding != nil {
			numbers = append(numbers, i+1)
		}
	}
	numbers, p.Pager = paginate(numbers, page, self)
	for _, n := range numbers {
		p.Shown = append(p.Shown, p.Row(n))
	}
	return p
}

// Row returns the step at the given place, from 1.
func (p *Comparison) Row(number int) sideBySide {
	row := p.Rows[number-1]
	a, b := side{Letter: "A", TraceID: p.A.TraceID, Step: row.A}, side{Letter: "B", TraceID: p.B.TraceID, Step: row.B}
	if row.Finding != nil && row.Finding.Type != compare.Tool {
		a.Values, b.Values = sidesOf(row.Finding.Changes)
	}
	return sideBySide{number, [2]side{a, b}, row.Finding, row.Finding != nil && row.Finding == p.Root}
}

// Shares returns the counts, laid end to end.
func (p *Comparison) Shares() []share {
	of := func(class compare.Class, steps int) share {
		return share{Name: string(class), Class: string(class), Steps: steps}
	}
	n := p.Counts
	return endToEnd([]share{
		of(compare.Behavioural, n.Behavioural), of(compare.World, n.World),
		of(compare.Cosmetic, n.Cosmetic), of("unchanged", n.Unchanged),
	})
}

// share is one class's part of what was compared.
type share struct {
	Name, Class, X, Width string
	Steps                 int
}

func endToEnd(shares []share) []share {
	before, all := 0, 0
	for _, s := range shares {
		all += s.Steps
	}
	for i, s := range shares {
		shares[i].X, shares[i].Width = percent(float64(before), float64(all)), percent(float64(s.Steps), float64(all))
		before += s.Steps
	}
	return shares
}
