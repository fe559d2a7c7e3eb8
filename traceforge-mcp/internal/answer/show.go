package answer

import (
	"context"
	"io"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

// Show asks for one run. Its filters select steps.
type Show struct {
	Filters
	ID        string
	Full, Raw bool
	Format    Format
}

func (*Show) command() string { return "show" }

// Answer implements [Question].
func (q *Show) Answer(ctx context.Context, from Source, out io.Writer) ([]string, error) {
	r, err := query.Read(ctx, from.Store, q.ID)
	if err != nil {
		return nil, err
	}
	return nil, q.Write(out, r)
}

// Write shows a run that has been read. If it was tampered with, it gives a [*VerdictError].
func (q *Show) Write(out io.Writer, r *query.Run) error {
	f, zone, err := q.Parse()
	if err != nil {
		return err
	}
	// A filter looks among all the steps, plumbing included.
	tree := r.Conversation
	if q.Raw || q.Format == JSON || f != (catalog.Filter{}) {
		tree = r.Tree
	}
	steps, err := r.Select(tree(), f)
	switch {
	case err != nil:
		return err
	case q.Format == JSON:
		err = reply.Write(out, reply.Trace(r, r.InOrder(steps)))
	default:
		err = term.WriteRun(out, r, r.Entries(steps), term.View{Full: q.Full, Raw: q.Raw, Zone: zone})
	}
	if err == nil && r.Err() != nil {
		return &VerdictError{r.Err()}
	}
	return err
}
