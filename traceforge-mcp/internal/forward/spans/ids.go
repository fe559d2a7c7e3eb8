package spans

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Every id follows from what is stored, so a span that is sent twice is the
// same span.

// traceID returns a trace's id in OTLP: its own, a UUID's digits, or a hash.
func traceID(id string) string {
	const uuidLength = 36
	if digits := strings.ReplaceAll(id, "-", ""); len(id) == uuidLength && isID(digits, wire.TraceIDSize) {
		return digits
	}
	return fit(id, wire.TraceIDSize)
}

func spanID(id string) string { return fit(id, wire.SpanIDSize) }

// rootID returns the id of a trace's root span. It is empty for a trace that was
// received as spans, while its root has yet to come.
func rootID(st *catalog.Store, traceID string) (string, error) {
	derived := spanID("root of " + traceID)
	if !isID(traceID, wire.TraceIDSize) {
		return derived, nil
	}
	summary, err := st.Head(traceID)
	if err != nil {
		return "", err
	}
	first, err := st.Event(summary, 1)
	switch {
	case err != nil:
		return "", err
	case !isOTLP(&first.Event):
		return derived, nil
	case summary.StartSeq == 0:
		return "", nil
	}
	root, err := st.Event(summary, summary.StartSeq)
	if err != nil || !wasSpan(&root.Event) {
		return "", err
	}
	return root.SpanID, nil
}

// fit returns id if OTLP takes it as it is, and otherwise a hash of it.
func fit(id string, size int) string {
	if isID(id, size) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:size])
}

func isID(id string, size int) bool {
	parsed, _ := wire.ParseID(id, size)
	return parsed != "" && parsed == id
}

// isOTLP reports whether e was received as a span or a log record of a trace.
func isOTLP(e *event.Event) bool {
	return (e.Channel == event.OTLP || e.Channel == event.Import) && isID(e.TraceID, wire.TraceIDSize)
}

func wasSpan(e *event.Event) bool { return isOTLP(e) && isID(e.SpanID, wire.SpanIDSize) }
