package ledger_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/verify"
)

func start(id, agent, task string) event.Draft {
	return event.Draft{
		Event:   event.Event{TraceID: id, Kind: event.Start, Channel: event.MCP, Agent: agent},
		Content: event.Content{Text: task},
	}
}

func call(id, tool, args string) event.Draft {
	return event.Draft{
		Event:   event.Event{TraceID: id, Kind: event.ToolCall, Channel: event.MCP, Tool: tool, Status: event.OK},
		Content: event.Content{Input: args},
		Strict:  true,
	}
}

func end(id string, outcome event.Outcome) event.Draft {
	return event.Draft{
		Event:  event.Event{TraceID: id, Kind: event.End, Channel: event.MCP, Outcome: outcome, Final: true},
		Strict: true,
	}
}

// refund is a run of four events, whose content names the trace.
func refund(id string) []event.Draft {
	return []event.Draft{
		start(id, "refunds", "refund the order of customer-"+id),
		call(id, "lookup_order", fmt.Sprintf(`{"customer":"customer-%s"}`, id)),
		call(id, "issue_refund", fmt.Sprintf(`{"amount":12.0,"for":"customer-%s"}`, id)),
		end(id, event.Success),
	}
}

// fill records a refund under each id.
func fill(t *testing.T, st *catalog.Store, ids ...string) {
	t.Helper()
	for _, id := range ids {
		storetest.Append(t, st, refund(id)...)
	}
}

func summary(t *testing.T, st *catalog.Store, id string) catalog.Summary {
	t.Helper()
	trace, err := st.Summary(id)
	require.NoError(t, err)
	return trace
}

func head(t *testing.T, st *catalog.Store, id string) ledger.Head {
	t.Helper()
	trace, err := st.Head(id)
	require.NoError(t, err)
	return trace
}

// copyOf returns a store in a new folder that has the same files as st.
func copyOf(t *testing.T, st *catalog.Store) *catalog.Store {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(st.Dir())))
	return catalog.New(dir)
}

func publicKey(t *testing.T, st *catalog.Store) ed25519.PublicKey {
	t.Helper()
	key, err := st.PublicKey()
	require.NoError(t, err)
	return key
}

func saveCheckpoint(t *testing.T, st *catalog.Store) *verify.Checkpoint {
	t.Helper()
	note, err := st.Checkpoint()
	require.NoError(t, err)
	saved, err := verify.ReadCheckpoint(bytes.NewReader(note), publicKey(t, st))
	require.NoError(t, err)
	return &saved
}

func export(t *testing.T, st *catalog.Store, id string, saved *verify.Checkpoint) *bytes.Buffer {
	t.Helper()
	bundle := new(bytes.Buffer)
	_, err := st.Export(bundle, id, ledger.ExportOptions{Saved: saved})
	require.NoError(t, err)
	return bundle
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// keepWriting appends to a trace of its own until the returned function is
// called, which reports how many writes were acknowledged.
func keepWriting(t *testing.T, st *catalog.Store, id string) (stop func() int64) {
	t.Helper()
	storetest.Append(t, st, start(id, "writer", ""))
	stopping, acknowledged := make(chan struct{}), make(chan int64)
	go func() {
		for n := int64(1); ; n++ {
			select {
			case <-stopping:
				acknowledged <- n
				return
			default:
			}
			if _, err := st.Append(call(id, fmt.Sprint("tool-", n%7), "{}")); err != nil {
				t.Error(err)
			}
		}
	}()
	return func() int64 { close(stopping); return <-acknowledged }
}

func ids(traces []catalog.Summary) (list []string) {
	for _, trace := range traces {
		list = append(list, trace.ID)
	}
	return list
}
