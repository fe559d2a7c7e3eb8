package ledger_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// These are for profiling the store alone. `make bench` measures the programs.

var typicalArguments = fmt.Sprintf(`{"note":%q}`, strings.Repeat("nine days late ", 25))

func BenchmarkAppend(b *testing.B) {
	st := catalog.New(b.TempDir())
	storetest.Append(b, st, start("a", "agent", ""))
	for b.Loop() {
		storetest.Append(b, st, call("a", "lookup_order", typicalArguments))
	}
}

// appendSpans stores one batch of 512 spans, eight to a trace.
func appendSpans(b *testing.B, st *catalog.Store, batch int) {
	drafts := make([]event.Draft, 512)
	for i := range drafts {
		d := call(fmt.Sprintf("%x", uint64(batch*64+i/8)*0x9e3779b97f4a7c15), "lookup_order", typicalArguments)
		d.Strict, d.SpanID, d.ParentID = false, fmt.Sprint(i), fmt.Sprint(i|7)
		drafts[i] = d
	}
	storetest.Append(b, st, drafts...)
}

func BenchmarkAppend512Spans(b *testing.B) {
	st := catalog.New(b.TempDir())
	for batch := 0; b.Loop(); batch++ {
		appendSpans(b, st, batch)
	}
}

func BenchmarkAudit51200Spans(b *testing.B) {
	st := catalog.New(b.TempDir())
	for batch := range 100 {
		appendSpans(b, st, batch)
	}
	for b.Loop() {
		_, err := st.Audit(b.Context(), ledger.AuditOptions{})
		require.NoError(b, err)
	}
}
