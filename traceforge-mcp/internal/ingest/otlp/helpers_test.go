package otlp

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

const someTrace = "0af7651916cd43dd8448eb211c80319c"

// chatSpan returns span id of someTrace, which reports ten input tokens.
func chatSpan(id, parent int) string {
	return fmt.Sprintf(`{"traceId":%q,"spanId":"%016x","parentSpanId":"%016x","name":"chat 注文",
		"startTimeUnixNano":"1700000000000000001","endTimeUnixNano":"1700000002000000001",
		"attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},{"key":"gen_ai.usage.input_tokens","value":{"intValue":"10"}}]}`,
		someTrace, id, parent)
}

func requestOf(spans ...string) []byte {
	return []byte(`{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}}]},
		"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}]}`)
}

func asProtobuf(t testing.TB, request []byte) []byte {
	t.Helper()
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(request)
	require.NoError(t, err)
	encoded, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	require.NoError(t, err)
	return encoded
}

func gzipped(t testing.TB, data []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	require.NoError(t, err)
	_, err = w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.Bytes()
}

func importPath(t testing.TB, st *catalog.Store, path string) (Imported, error) {
	t.Helper()
	f, err := os.Open(path)
	require.NoError(t, err)
	defer f.Close()
	return Import(st, f, func(int64, int64) {})
}

func saved(t testing.TB, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func summaryOf(t testing.TB, st *catalog.Store, id string) catalog.Summary {
	t.Helper()
	summary, err := st.Summary(id)
	require.NoError(t, err)
	return summary
}
