package forward

import (
	"errors"
	"fmt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/forward/spans"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// A request stays near these sizes, which common backends take by default. One
// that a backend refused would hold up all that follows it.
const (
	batchEvents = 500
	batchBytes  = 1 << 20
	maxField    = 512 << 10
)

var errReplaced = errors.New("the store no longer has the event that was sent last: it was replaced, or restored from a backup")

// read returns the next batch after c, and why it ends early, if it does. All
// that it returns is sound.
//
// It starts at the event that was sent last. An event's hash covers random ids,
// so no other log has that hash at that place.
func read(st *catalog.Store, c cursor) (events []*ledger.StoredEvent, err error) {
	signed, err := signedSize(st)
	if err != nil {
		return nil, err
	}
	next, size := max(c.Sent-1, 0), 0
	for r, err := range st.Log(next) {
		switch {
		case err != nil:
			return events, err
		case r.Leaf != next:
			return events, missing(next)
		case next < c.Sent && r.Hash == c.Hash:
		case len(r.Faults) > 0:
			return events, ledger.Tampered(r.Faults...)
		case next < c.Sent:
			return nil, errReplaced
		default:
			events, size = append(events, r), size+r.Content.Size()
		}
		next++
		if len(events) == batchEvents || size >= batchBytes {
			return events, nil
		}
	}
	switch {
	case next < signed:
		return events, missing(next)
	case next < c.Sent:
		return nil, errReplaced
	}
	return events, nil
}

// signedSize is [catalog.Store.SignedSize], or 0 while nothing is recorded.
func signedSize(st *catalog.Store) (int64, error) {
	if ids, err := st.IDs("", 1); err != nil || len(ids) == 0 {
		return 0, err // there may be no store yet
	}
	return st.SignedSize()
}

func missing(leaf int64) error {
	return ledger.Tampered(ledger.Fault{Problem: fmt.Sprintf("entry %d of the signed log is missing", leaf)})
}

// withhold leaves out all that an erasure would remove.
func withhold(c *event.Content) spans.Gap {
	*c = event.Content{}
	return spans.Withheld
}

// clip shortens what no backend could be expected to take.
func clip(c *event.Content) spans.Gap {
	gap := spans.Whole
	for _, field := range c.Fields() {
		if len(*field) > maxField {
			*field, gap = text.Shorten(*field, maxField), spans.Clipped
		}
	}
	return gap
}
