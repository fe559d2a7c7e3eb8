// Package otlp stores OpenTelemetry's spans and log records: those that arrive over
// HTTP or gRPC, and those that were saved to files.
package otlp

import (
	"cmp"
	"errors"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// RecordCounts says what became of spans and log records.
type RecordCounts struct {
	Stored     int64
	Duplicates int64 // were in the store already
	Rejected   int64 // can never be stored
	// Logs is how many of those stored are log records.
	Logs int64
	// Stray counts the log records that name no trace and no session. They are
	// part of no run, and are not stored.
	Stray int64
	// Reason says why one of the rejected spans was.
	Reason error
}

func (t *RecordCounts) reject(err error) {
	t.Rejected++
	t.Reason = cmp.Or(t.Reason, err)
}

// A batch is closed once it has reached either of these.
const (
	batchRecords = 256
	batchBytes   = 1 << 20
)

// No batch is begun while this many are on their way to the disk, or their size.
const batchesAhead = 4

// intake stores records in batches, and counts each once it is on disk. One batch
// is translated and sealed, on every core, while those before it are committed.
type intake struct {
	translator
	store  *catalog.Store
	counts RecordCounts
	// firstTrace is the id of the first draft's trace.
	firstTrace string
	// err says that some records were not stored, and may be on another try.
	err error

	// evaluated has the trace of each response that has been searched for, or "".
	evaluated map[string]string

	open      []wire.Record
	openBytes int
	drafts    []event.Draft // only so that the room is used again

	queued      []queuedWrite
	queuedBytes int
}

type queuedWrite struct {
	*ledger.Pending
	spanID string
	bytes  int
}

// add takes a record, and reports whether it has closed a batch.
func (in *intake) add(r wire.Record) (closed bool) {
	in.open, in.openBytes = append(in.open, r), in.openBytes+r.Size()
	if closed = len(in.open) >= batchRecords || in.openBytes >= batchBytes; closed {
		in.enqueue()
		in.waitUntil(batchesAhead*batchRecords, batchesAhead*batchBytes)
	}
	return closed
}

// finish returns once every record is on disk, or has failed.
func (in *intake) finish() error {
	in.enqueue()
	in.waitUntil(0, 0)
	return in.err
}

func (in *intake) enqueue() {
	in.placeEvaluations()
	in.drafts = in.translate(in.drafts, in.open, &in.counts)
	clear(in.open)
	for i, p := range in.store.Enqueue(in.drafts...) {
		d := &in.drafts[i]
		in.firstTrace = cmp.Or(in.firstTrace, d.TraceID)
		in.queued = append(in.queued, queuedWrite{p, d.SpanID, d.Content.Size()})
		in.queuedBytes += d.Content.Size()
	}
	clear(in.drafts)
	in.open, in.openBytes = in.open[:0], 0
}

// waitUntil waits for the oldest writes, until no more than so much is queued.
func (in *intake) waitUntil(writes, bytes int) {
	for len(in.queued) > writes || in.queuedBytes > bytes {
		w := in.queued[0]
		in.queued[0] = queuedWrite{}
		in.queued, in.queuedBytes = in.queued[1:], in.queuedBytes-w.bytes
		switch receipt, err := w.Wait(); {
		case errors.Is(err, event.ErrInvalid):
			in.counts.reject(about(w.spanID, err))
		case err != nil:
			in.err = cmp.Or(in.err, err)
		case receipt.Duplicate:
			in.counts.Duplicates++
		case w.spanID == "":
			in.counts.Stored++
			in.counts.Logs++
		default:
			in.counts.Stored++
		}
	}
}
