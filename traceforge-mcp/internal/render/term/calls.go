package term

import (
	"io"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/outline"
)

// targetWidth is the most bytes that a table shows of a call's path or command.
const targetWidth = 160

// WriteCalls writes a row for each call, with its time in zone.
func WriteCalls(out io.Writer, calls []*query.Call, zone *time.Location) error {
	return writeColumns(out, []column[*query.Call]{
		{"TIME", false, func(c *query.Call) string {
			if c.Time.IsZero() {
				return "unknown"
			}
			return c.Time.In(zone).Format(time.DateTime)
		}},
		{"TRACE", false, func(c *query.Call) string { return text.Isolate(text.Line(c.Run.ID)) }},
		{"AGENT", false, func(c *query.Call) string { return outline.Quote(c.Agent, nameWidth) }},
		{"USER", true, func(c *query.Call) string { return outline.Quote(c.Run.User, nameWidth) }},
		{"SENDER", true, func(c *query.Call) string { return outline.Quote(c.Sender, nameWidth) }},
		{"STATUS", false, func(c *query.Call) string {
			if c.Tampered {
				return "TAMPERED"
			}
			return outline.Name(c.Status)
		}},
		{"REVIEW", true, func(c *query.Call) string { return outline.Name(c.Verdict) }},
		{"TOOK", false, func(c *query.Call) string {
			if c.Duration == 0 {
				return ""
			}
			return text.Duration(c.Duration)
		}},
		{"COST", true, callCost},
		{"CALL", false, func(c *query.Call) string { return outline.Quote(c.Name, nameWidth) }},
		{"TARGET", true, func(c *query.Call) string { return outline.Quote(c.Target, targetWidth) }},
	}, calls)
}

func callCost(c *query.Call) string {
	switch {
	case c.Cost != nil && c.Guessed:
		return "~" + text.Dollars(c.Cost.USD(), 0)
	case c.Cost != nil:
		return text.Dollars(c.Cost.USD(), 0)
	case c.Kind == event.ModelCall || c.Tokens > 0:
		return "unpriced"
	}
	return ""
}
