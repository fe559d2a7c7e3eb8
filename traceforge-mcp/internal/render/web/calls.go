package web

//revive:disable:unexported-return These methods are exported only so that templates can call them.

import (
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
)

// Calls is the page that lists calls across runs.
type Calls struct {
	Frame
	Search
	query.CallPage
	// Later says that this page is not the first.
	Later bool
}

func (*Calls) template() string { return "calls.html" }

// Cost describes what a call cost, which is nothing for most tools.
func (*Calls) Cost(c *query.Call) figure {
	switch {
	case c.Cost != nil && c.Guessed:
		return figure{Value: "~" + money(*c.Cost), Lacks: "a guess"}
	case c.Cost != nil:
		return figure{Value: money(*c.Cost)}
	case c.Kind == event.ModelCall || c.Tokens > 0:
		return figure{Value: "unpriced", Unknown: true}
	}
	return figure{}
}
