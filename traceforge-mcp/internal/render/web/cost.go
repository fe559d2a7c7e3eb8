package web

//revive:disable:unexported-return These methods are exported only so that templates can call them.

import (
	"slices"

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
	// Link leads to the group's runs, if they can be selected.
	Link  *Address
	Share string
}

type division struct {
	By    catalog.By
	Label string
}

var divisions = []division{
	{catalog.ByAgent, "Agent"}, {catalog.ByModel, "Model"}, {catalog.ByProject, "Project"}, {catalog.ByUser, "Person"},
	{catalog.ByDay, "Day"}, {catalog.BySession, "Session"}, {catalog.ByTool, "Tool"},
}

// Divisions returns the ways to divide the totals.
func (*Cost) Divisions() []division { return divisions }

// Label returns what a reader calls the page's division.
func (p *Cost) Label() string {
	return divisions[slices.IndexFunc(divisions, func(d division) bool { return d.By == p.By })].Label
}

// Turn lays out one page of the groups: the dearest first, or the latest day.
func (p *Cost) Turn(page int) {
	groups, dearest := slices.Clone(p.Stats.Groups[p.By]), event.Cost(0)
	if p.By == catalog.ByDay {
		slices.Reverse(groups)
	}
	for _, g := range groups {
		dearest = max(dearest, g.Cost)
	}
	groups, p.Pager = paginate(groups, page, p.Self)
	for _, g := range groups {
		row, runs := costRow{Group: g, Share: percent(float64(g.Cost), float64(dearest))}, p.Self.At("/").With("by", "")
		switch {
		case g.Name == "" || p.By == catalog.ByModel:
		case p.By == catalog.ByDay:
			row.Link = new(runs.With("since", g.Name).With("until", g.Name))
		case p.By == catalog.BySession:
			row.Link = new(Link("/session").With("id", g.Name))
		default:
			row.Link = new(runs.With(string(p.By), g.Name))
		}
		p.Rows = append(p.Rows, row)
	}
}
