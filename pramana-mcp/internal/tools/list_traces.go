package tools

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/api"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/fit"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/period"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/search"
)

// maxRow bounds one entry of a list, in bytes. Real ones are far smaller.
const maxRow = 2000

var listTracesTool = newTool("list_traces", "List recorded runs",
	"List the agent runs (traces) that Pramana recorded, newest first. Each has its id, counts of events "+
		"and agents, start and end, and whether a replay ever diverged from it.",
	mcp.WithString("agent", mcp.Description("Only runs in which the agent with this id took part. "+
		"Slower, as traces must be opened.")),
	mcp.WithString("status", mcp.Enum("diverged", "not_diverged"),
		mcp.Description("Only runs from which a replay did, or did not, diverge.")),
	withSearchArgs("runs that started", "Only the agent filter opens any."),
	withLimit,
)

type listTracesArgs struct {
	searchArgs
	Agent  string `json:"agent"`
	Status string `json:"status"`
	Limit  int    `json:"limit"`
}

type listTracesReply struct {
	Traces []jsontext.Value `json:"traces"`
	Count  int              `json:"count"`
	footer
}

func listTraces(ctx context.Context, c *call, args listTracesArgs) (any, error) {
	query := search.TraceQuery{
		Agent:    args.Agent,
		Limit:    c.clamp("limit", args.Limit, defaultLimit, maxLimit),
		Progress: c.progress,
	}
	if args.Status != "" {
		query.Diverged = new(args.Status == "diverged")
	}
	var err error
	if query.Started, query.MaxOpen, err = args.read(c); err != nil {
		return nil, err
	}
	if query.After, err = positionOf[*search.Position](c); err != nil {
		return nil, err
	}
	found, err := search.Traces(ctx, c.api, query)
	if err != nil {
		return nil, err
	}
	c.notes = append(c.notes, found.Notes...)

	var reply listTracesReply
	reply.Traces = fit.Take(c.page(reply), found.Traces, fit.MaxReply, traceRow)
	reply.Count, reply.footer = len(reply.Traces), c.last()
	if reply.Count < len(found.Traces) {
		reply.footer = c.more(search.PositionOf(found.Traces[reply.Count-1]))
	} else if found.Next != nil {
		reply.footer = c.more(found.Next)
	}
	return reply, nil
}

func traceRow(trace api.Record[api.Trace]) jsontext.Value {
	row, _ := fit.Shorten(trace.JSON, maxRow)
	return fit.Merge(row, struct {
		StartedAt string `json:"started_at,omitempty"`
		EndedAt   string `json:"ended_at,omitempty"`
	}{readable(trace.Fields.StartNanos), readable(trace.Fields.EndNanos)})
}

// readable returns a time as text, or "" if the API gave none.
func readable(nanos api.Int) string {
	if nanos == 0 {
		return ""
	}
	return period.FormatNanos(int64(nanos))
}
