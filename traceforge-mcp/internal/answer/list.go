package answer

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

// List asks for a page of runs.
type List struct {
	Filters
	Sort, Before string
	Limit        int
	Format       Format
}

func (*List) command() string { return "list" }

// Answer implements [Question].
func (q *List) Answer(ctx context.Context, from Source, out io.Writer) (notes []string, err error) {
	f, zone, badFilter := q.Parse()
	order, badOrder := catalog.ParseOrder(q.Sort)
	if err := cmp.Or(badFilter, f.Check(), badOrder, checkLimit(q.Limit)); err != nil {
		return nil, err
	}
	found, err := from.Sorted(ctx, f, order, q.Before, q.Limit)
	switch {
	case err != nil:
		return nil, err
	case q.Format == JSON:
		err = reply.Write(out, reply.Rows(found.Runs))
	case len(found.Runs) > 0:
		err = term.WriteList(out, found.Runs, zone)
	}
	if note := found.UnreadNote(); note != "" {
		notes = append(notes, note)
	}
	switch n := len(found.Runs); {
	case found.StoppedAt != "":
		err = cmp.Or(err, fmt.Errorf("the search was interrupted; to go on, add --before %s", text.Line(found.StoppedAt)))
	case found.More && n > 0:
		notes = append(notes, goOn(n, "trace", found.Runs[n-1].ID))
	case n == 0 && found.Unread == nil && q.Format != JSON:
		notes = append(notes, "No traces found in "+from.Name+".")
	}
	return notes, err
}

func checkLimit(limit int) error {
	if limit < 1 {
		return fmt.Errorf("--limit must be at least 1, not %d", limit)
	}
	return nil
}

// goOn says that a list was cut.
func goOn(shown int, noun, before string) string {
	return fmt.Sprintf("The list was cut after %s. To go on, raise --limit or add --before %s",
		text.Count(shown, noun), text.ShellWordIfNeeded(before))
}
