package answer

import (
	"cmp"
	"context"
	"io"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/sheet"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

// Stats asks for totals.
type Stats struct {
	Filters
	// By is as [catalog.ParseBy] takes it, or empty for the usual divisions.
	By     string
	Format Format
}

func (*Stats) command() string { return "stats" }

// Answer implements [Question].
func (q *Stats) Answer(ctx context.Context, from Source, out io.Writer) ([]string, error) {
	f, zone, err := q.Parse()
	shown := catalog.UsualDivisions()
	if err == nil && q.By != "" {
		shown = shown[:1]
		shown[0], err = catalog.ParseBy(q.By)
	}
	if err = cmp.Or(err, f.Check()); err != nil {
		return nil, err
	}
	asked := shown
	if q.Format == JSON {
		asked = append(catalog.UsualDivisions(), shown...)
	}
	stats, err := from.TimedStats(ctx, f, zone, asked...)
	switch {
	case err != nil:
		return nil, err
	case q.Format == JSON:
		err = reply.Write(out, reply.StatsOf(stats))
	case q.Format == CSV:
		err = sheet.Write(out, shown[0], stats.Groups[shown[0]])
	default:
		err = term.WriteStats(out, stats, shown)
	}
	return nil, cmp.Or(err, stats.Err())
}
