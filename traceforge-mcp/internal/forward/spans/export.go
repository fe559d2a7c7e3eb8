package spans

import (
	"io"
	"iter"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// Export writes a run as one OTLP request in JSON, which import and any OTLP
// backend take. It is a copy, not evidence: nothing in it is signed.
//
// A run that fails a check gives a [*ledger.TamperError]. What w has received by
// then is not valid JSON.
func Export(w io.Writer, st *catalog.Store, id string) error {
	run, err := st.Summary(id)
	if err != nil {
		return err
	}
	return wire.WriteJSON(w, func(yield func(*wire.Span, error) bool) {
		for events, err := range batches(st, run.Traces) {
			var spans []*wire.Span
			if err == nil {
				spans, err = Of(st, events, func(*event.Content) Gap { return Whole })
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, s := range spans {
				if !yield(s, nil) {
					return
				}
			}
		}
	})
}

// batches yields the sound events of traces, a few at a time.
func batches(st *catalog.Store, traces []ledger.Head) iter.Seq2[[]*ledger.StoredEvent, error] {
	const maxEvents, maxBytes = 1024, 4 << 20
	return func(yield func([]*ledger.StoredEvent, error) bool) {
		var events []*ledger.StoredEvent
		size := 0
		for _, trace := range traces {
			for r, err := range st.TraceEvents(trace, 1) {
				if err == nil && len(r.Faults) > 0 {
					err = ledger.Tampered(r.Faults...)
				}
				if err != nil {
					yield(nil, err)
					return
				}
				events, size = append(events, r), size+r.Content.Size()
				if len(events) == maxEvents || size >= maxBytes {
					if !yield(events, nil) {
						return
					}
					events, size = nil, 0
				}
			}
		}
		yield(events, nil)
	}
}
