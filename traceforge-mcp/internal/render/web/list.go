package web

//revive:disable:unexported-return These methods are exported only so that templates can call them.

import (
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// List is the page that lists runs.
type List struct {
	Frame
	Search
	Charts *Charts
	Runs   []catalog.Summary
	// Count is how many runs pass the filters, or at least so many if CountCut is set.
	Count    int64
	CountCut bool
	// Order is empty for the newest first.
	Order catalog.Order
	// Chosen is the first run of a comparison whose second is being picked.
	Chosen *catalog.Summary
	// Older is where the list goes on, if it does. Stopped says that this is because
	// time ran out, and Later that this page is not the first.
	Older          *Address
	Stopped, Later bool
	// Unread, if set, says that the list may lack a run that is still being read.
	Unread string
}

func (*List) template() string { return "list.html" }

// column is the heading of a column by which the list can be sorted.
type column struct {
	Label, Class string
	Link         Address
	Sorted       bool
}

// Columns returns those headings.
func (p *List) Columns() []column {
	by := func(label, class string, order catalog.Order) column {
		return column{label, class, p.Self.With("sort", string(order)), order == p.Order}
	}
	return []column{
		by("Started", "when", ""), by("Duration", "number", catalog.Longest),
		by("Calls, failed", "number calls", catalog.MostErrors), by("Cost", "number", catalog.MostCostly),
	}
}

// Session is the page of the runs that share a session.
type Session struct {
	Frame
	ID     string
	Totals catalog.Totals
	// Runs holds the latest runs, oldest first.
	Runs []catalog.Summary
}

// Said returns a run's answer, or nil if it has none.
func (*Session) Said(s catalog.Summary) *value {
	if strings.TrimSpace(s.Answer) == "" {
		return nil
	}
	v := answer("", s.Answer, pageRooms.prose)
	if clipped(s.Answer) {
		v.Cut, v.More = true, runLink(s.ID).String()
	}
	return v
}

func (*Session) template() string { return "session.html" }
