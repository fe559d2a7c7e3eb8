// Package forward sends a store's log to an OTLP backend, at least once, from
// a cursor that survives a restart.
package forward

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/forward/spans"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// pollInterval is how often a follower that has caught up looks for more.
const pollInterval = time.Second

// Options are the choices for one run.
type Options struct {
	// Follow keeps the run going until its context ends, however long the
	// backend is down.
	Follow bool
	// NoContent leaves out all that an erasure would remove.
	NoContent bool
	// Log hears of retries, rejected spans and a replaced store. It is required.
	Log *slog.Logger
}

// Sent counts what a run has done.
type Sent struct {
	Events int64
	// Rejected counts the spans that the backend received and would not keep.
	// OTLP forbids sending them again.
	Rejected int64
}

// Run sends to backend what it has not yet had of st's log. The cursor moves
// only past what the backend has acknowledged, so after any failure the next
// run goes on from there.
//
// It stops before an event that fails its checks, with a [*ledger.TamperError].
// A follower's end by ctx is no error.
func Run(ctx context.Context, st *catalog.Store, backend *Backend, options Options) (Sent, error) {
	file, err := openCursor(st.Dir(), backend)
	if err != nil {
		return Sent{}, err
	}
	defer file.close()
	f := &forwarder{Options: options, store: st, backend: backend, file: file}
	if f.cursor, err = file.read(); err != nil {
		return Sent{}, err
	}

	for {
		err := f.catchUp(ctx)
		switch {
		case ctx.Err() != nil && f.Follow:
			return f.sent, nil
		case errors.Is(err, ledger.ErrBusy) && f.Follow:
			f.Log.Warn("waiting for the store", "cause", err)
		case err != nil || !f.Follow:
			return f.sent, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
}

type forwarder struct {
	Options
	store   *catalog.Store
	backend *Backend
	file    *cursorFile
	cursor  cursor
	sent    Sent
}

func (f *forwarder) catchUp(ctx context.Context) error {
	for ctx.Err() == nil {
		events, readErr := read(f.store, f.cursor)
		if errors.Is(readErr, errReplaced) {
			f.Log.Warn("sending the whole log again", "cause", readErr)
			f.cursor = cursor{}
			continue
		}
		if len(events) == 0 {
			return readErr
		}
		// What stopped the read is met again on the next, after these are sent.
		if err := f.send(ctx, events); err != nil {
			return err
		}
	}
	return hint.With(errors.New("interrupted"), goesOn)
}

const goesOn = "nothing is lost: the next run goes on from here"

// send moves the cursor past events, once the backend has them.
func (f *forwarder) send(ctx context.Context, events []*ledger.StoredEvent) error {
	trim := clip
	if f.NoContent {
		trim = withhold
	}
	batch, err := spans.Of(f.store, events, trim)
	if err != nil {
		return err
	}
	if len(batch) > 0 {
		request, err := wire.ToProtobuf(batch)
		if err != nil {
			return fmt.Errorf("encode spans: %w", err)
		}
		partial, err := f.backend.post(ctx, request, f.Follow, f.Log)
		if err != nil {
			return err
		}
		if partial != (wire.Partial{}) {
			f.Log.Warn("the backend objected", "rejected_spans", partial.Rejected, "message", partial.Message)
			f.sent.Rejected += int64(partial.Rejected)
		}
	}
	last := events[len(events)-1]
	f.cursor = cursor{Sent: last.Leaf + 1, Hash: last.Hash}
	f.sent.Events += int64(len(events))
	return f.file.write(f.cursor)
}
