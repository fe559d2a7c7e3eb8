package web

//revive:disable:unexported-return These methods are exported only so that templates can call them.

import (
	"cmp"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Cost is the page that adds up runs, and divides the totals one way.
type Cost struct {
	Frame
	Search
	By    catalog.By
	Stats catalog.Stats
	Rows  []costRow
	Pager pager
}

func (*Cost) template() string { return "cost.html" }

type costRow struct {
	catalog.Group
	// Nameless is what stands for the group if it has no name.
	Nameless string
	// Link leads to the group's runs, if they can be selected.
	Link  *Address
	Share string
}

// Divisions leads to each way to divide the totals.
func (p *Cost) Divisions() (tabs []tab) {
	for _, by := range catalog.Divisions() {
		tabs = append(tabs, tab{labelOf(by), new(p.Self.With("by", string(by))), by == p.By})
	}
	return tabs
}

// Label returns what a reader calls the page's division.
func (p *Cost) Label() string { return labelOf(p.By) }

// filterAmong returns the filter whose values are the groups of a division.
func filterAmong(by catalog.By) (_ catalog.Field, found bool) {
	for _, f := range catalog.Fields() {
		if f.Among == by {
			return f, true
		}
	}
	return catalog.Field{}, false
}

func labelOf(by catalog.By) string {
	if f, found := filterAmong(by); found {
		return f.Label
	}
	return strings.ToUpper(string(by[:1])) + string(by[1:])
}

// Turn lays out one page of the groups: the dearest first, or the latest period.
func (p *Cost) Turn(page int) {
	groups, dearest := slices.Clone(p.Stats.Groups[p.By]), event.Cost(0)
	if p.By.OfTime() {
		slices.Reverse(groups)
	}
	for _, g := range groups {
		dearest = max(dearest, g.Cost)
	}
	groups, p.Pager = paginate(groups, page, p.Self)
	for _, g := range groups {
		row := p.rowOf(g)
		row.Share = percent(float64(g.Cost), float64(dearest))
		p.Rows = append(p.Rows, row)
	}
}

func (p *Cost) rowOf(g catalog.Group) costRow {
	row, runs := costRow{Group: g, Nameless: "none recorded"}, p.Self.At("/").With("by", "")
	calls := Link("/calls").Keep(runs.query, FilterNames()...).With("status", "") // a call's is not its run's
	filter, selectable := filterAmong(p.By)
	switch {
	case g.Name == "" && p.By == catalog.ByModel && g.ModelCalls == 0 && g.ToolCalls > 0:
		row.Nameless, row.Link = "calls to tools", new(calls.With("kind", "tool"))
	case g.Name == "" && p.By == catalog.ByTool && g.ToolCalls == 0 && g.ModelCalls > 0:
		row.Nameless, row.Link = "calls to models", new(calls.With("kind", "model"))
	case g.Name != "" && p.By == catalog.BySession:
		row.Link = new(Link("/session").With("id", g.Name))
	case g.Name != "" && p.By.OfTime():
		row.Link = new(runs.With("since", g.Name).With("until", g.Name))
	case selectable:
		row.Link = new(runs.With(filter.Parameter, cmp.Or(g.Name, catalog.None)))
	}
	return row
}
