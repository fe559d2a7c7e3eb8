package answer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/sheet"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

// Calls asks for calls across runs.
type Calls struct {
	Filters
	Kind, Before string
	Limit        int
	Format       Format
}

func (*Calls) command() string { return "calls" }

// Answer implements [Question]. JSON and CSV are written as the calls are found.
func (q *Calls) Answer(ctx context.Context, from Source, out io.Writer) (notes []string, err error) {
	filter, zone, badFilter := q.Parse()
	f := query.CallFilter{Filter: filter, Kind: strings.ToLower(strings.TrimSpace(q.Kind))}
	if err := cmp.Or(badFilter, f.Check(), checkLimit(q.Limit)); err != nil {
		return nil, err
	}
	list := &cutList{all: query.Calls(ctx, from.Store, f, q.Before), limit: q.Limit}
	switch q.Format {
	case JSON:
		err = reply.WriteCallLines(out, list.calls)
	case CSV:
		err = sheet.WriteCalls(out, list.calls)
	default:
		err = writeCallTable(out, list.calls, zone)
	}

	if stopped, ok := errors.AsType[*query.StoppedError](err); ok {
		err = fmt.Errorf("the search was interrupted; to go on, add --before %s", text.Line(text.ShellWordIfNeeded(stopped.Cursor)))
	}
	switch {
	case list.cut:
		notes = append(notes, goOn(list.shown, "call", list.last.Cursor()))
	case list.shown == 0 && err == nil:
		notes = append(notes, "No calls found in "+from.Name+".")
	}
	return notes, cmp.Or(err, list.tampered)
}

// cutList is the first calls of a list, and what has been seen of them.
type cutList struct {
	all          iter.Seq2[*query.Call, error]
	limit, shown int
	last         *query.Call
	cut          bool
	tampered     error
}

func (l *cutList) calls(yield func(*query.Call, error) bool) {
	for call, err := range l.all {
		if err != nil {
			yield(nil, err)
			return
		}
		l.cut = l.shown == l.limit
		if l.cut || !yield(call, nil) {
			return
		}
		l.shown, l.last = l.shown+1, call
		if call.Tampered && l.tampered == nil {
			l.tampered = ledger.Tampered(ledger.Fault{TraceID: call.Run.ID, Problem: "one of its events failed its check"})
		}
	}
}

// writeCallTable also writes the calls that came before an error.
func writeCallTable(out io.Writer, calls iter.Seq2[*query.Call, error], zone *time.Location) (failure error) {
	var rows []*query.Call
	for call, err := range calls {
		failure = err
		if err == nil {
			rows = append(rows, call)
		}
	}
	if len(rows) == 0 {
		return failure
	}
	return cmp.Or(term.WriteCalls(out, rows, zone), failure)
}
