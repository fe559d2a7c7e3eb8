// Package migrate imports a trace-forge-mcp database. It alone links SQLite,
// and the server does not import it. docs/start/migrating.md has the mapping.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// Report counts what an import has added to the store.
type Report struct {
	Traces, Spans, ToolCalls, Decisions, Ends int
	// Present counts the events that an earlier import had brought.
	Present int
	// Refused has an error for each row that no store can hold.
	Refused []error
}

// So much is queued before the import waits. The store takes it in one commit,
// so that a failure leaves no gap for a second run to fill out of order.
const (
	maxQueued      = 1024
	maxQueuedBytes = 4 << 20
)

// Import copies the database at path into st, with its ids and times. It never
// writes to that database or beside it, and adds nothing that it has added
// before. With an error, the report counts what was stored until then.
func Import(ctx context.Context, st *catalog.Store, path string, progress ledger.Progress) (Report, error) {
	src, err := openSource(ctx, path)
	if err != nil {
		return Report{}, fmt.Errorf("read %s: %w", path, err)
	}
	defer src.close()

	im := importer{store: st}
	for i, id := range src.traceIDs {
		rows, err := src.trace(ctx, id)
		if err != nil {
			err = errors.Join(fmt.Errorf("read %s: trace %q: %w", path, id, err), im.flush())
			return im.report, err
		}
		for _, d := range rows.drafts(id) {
			if err := im.add(d); err != nil {
				return im.report, err
			}
		}
		progress(int64(i+1), int64(len(src.traceIDs)))
	}
	err = im.flush()
	return im.report, err
}

type importer struct {
	store  *catalog.Store
	queued []event.Draft
	size   int
	report Report
}

func (im *importer) add(d event.Draft) error {
	im.size += d.Content.Size()
	if im.queued = append(im.queued, d); len(im.queued) < maxQueued && im.size < maxQueuedBytes {
		return nil
	}
	return im.flush()
}

func (im *importer) flush() (failure error) {
	for i, pending := range im.store.Enqueue(im.queued...) {
		d := im.queued[i]
		receipt, err := pending.Wait()
		if err != nil && d.Final && im.hasEnded(d.TraceID) {
			d.Final = false // it was ended here as well as there; that end stands
			receipt, err = im.store.Append(d)
		}
		switch {
		case errors.Is(err, event.ErrInvalid):
			im.report.Refused = append(im.report.Refused, fmt.Errorf("trace %q: %s: %w", d.TraceID, d.Key, err))
		case err != nil:
			failure = cmp.Or(failure, err)
		case receipt.Duplicate:
			im.report.Present++
		default:
			im.report.count(d.Kind)
		}
	}
	im.queued, im.size = nil, 0
	return failure
}

func (im *importer) hasEnded(traceID string) bool {
	trace, err := im.store.Head(traceID)
	return err == nil && trace.Final
}

func (r *Report) count(kind event.Kind) {
	switch kind {
	case event.Start:
		r.Traces++
	case event.Span:
		r.Spans++
	case event.ToolCall:
		r.ToolCalls++
	case event.Decision:
		r.Decisions++
	default:
		r.Ends++
	}
}
