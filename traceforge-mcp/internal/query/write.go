package query

import (
	"context"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// CheckWriter returns an error unless the caller may add to the trace with the
// given id. One who may not read every run may add only to a trace that they
// began. To them, any other is not found.
func CheckWriter(ctx context.Context, st *catalog.Store, id string) error {
	who := caller.Of(ctx)
	if who.May(caller.ReadAll) {
		return nil
	}
	h, err := st.Head(id)
	if err != nil {
		return err
	}
	first, err := st.Event(h, 1)
	if err == nil && !who.Sees([]string{first.Sender}) {
		return ledger.TraceNotFound(id)
	}
	return err
}

// Receipt acknowledges a write.
type Receipt struct {
	Event event.Event
	// Duplicate says that the event had been stored before.
	Duplicate bool
	// Run holds the figures of the trace, if the event ends it.
	Run catalog.Summary
}

// ReceiptOf describes a write to the one who made it. It reads at most the one
// trace, so that a write never waits for the lists to be brought up to date.
func ReceiptOf(st *catalog.Store, written ledger.Receipt) (Receipt, error) {
	r := Receipt{Event: written.Event, Duplicate: written.Duplicate}
	if r.Event.Kind != event.End {
		return r, nil
	}
	var err error
	r.Run, err = st.Summarize(context.Background(), written.Trace)
	return r, err
}
