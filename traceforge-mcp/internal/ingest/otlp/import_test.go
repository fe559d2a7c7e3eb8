package otlp

import (
	"bytes"
	"encoding/binary"
	"os"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestRealFiles(t *testing.T) {
	for _, c := range []struct {
		file, trace          string
		spans, input, output int64
	}{
		{"tempo_export_with_batches.json", "dd547580319ab0312cee07f1def50dad", 86, 4648, 129},
		{"rag_earnings_agent.json", "b47d761fe79be88aee41342cdd527268", 18, 629, 19},
		{"smol_deep_research_agent.json", "ba8ab01bf086833c989ce2a7a29eee31", 8, 17952, 7122},
	} {
		t.Run(c.file, func(t *testing.T) {
			path := sharedtest.Path(t, "agent-runs/"+c.file)
			st := storetest.New(t)
			imported, err := importPath(t, st, path)
			require.NoError(t, err)
			assert.Equal(t, Imported{RecordCounts{Stored: c.spans}, c.trace}, imported)
			got := summaryOf(t, st, c.trace)
			assert.Equal(t, []int64{c.spans, c.input, c.output, c.input + c.output}, []int64{got.Spans, got.InputTokens, got.OutputTokens, got.Tokens})
			assert.Equal(t, event.Success, got.Outcome)

			before, err := st.Checkpoint()
			require.NoError(t, err)
			imported, err = importPath(t, st, path)
			require.NoError(t, err)
			assert.Equal(t, RecordCounts{Duplicates: c.spans}, imported.RecordCounts)
			after, err := st.Checkpoint()
			require.NoError(t, err)
			assert.Equal(t, before, after, "importing twice changes nothing")

			copied := roundTrip(t, st, c.trace)
			assert.Equal(t, got.Counts, summaryOf(t, copied, c.trace).Counts)
		})
	}
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	text := requestOf(chatSpan(2, 1), chatSpan(1, 0))
	one, two := asProtobuf(t, requestOf(chatSpan(2, 1))), asProtobuf(t, requestOf(chatSpan(1, 0)))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	require.NoError(t, err)
	for name, content := range map[string][]byte{
		"JSON": text, "blank first line": append([]byte("\n"), text...), "BOM": append([]byte("\uFEFF"), text...), "UTF-16": utf16,
		"gzip": gzipped(t, text), "protobuf": asProtobuf(t, text), "gzip of protobuf": gzipped(t, asProtobuf(t, text)),
		"zstd": zstd.EncodeTo(nil, text), "frames": framed(one, two), "frames in zstd": zstd.EncodeTo(nil, framed(one, two)),
		"frames of zstd": framed(zstd.EncodeTo(nil, one), nil, zstd.EncodeTo(nil, two)), "frames of JSON": framed(zstd.EncodeTo(nil, text)),
	} {
		t.Run(name, func(t *testing.T) {
			st := storetest.New(t)
			imported, err := importPath(t, st, saved(t, content))
			require.NoError(t, err)
			assert.Equal(t, RecordCounts{Stored: 2}, imported.RecordCounts)
			r := storetest.Records(t, st, someTrace)[0]
			assert.Equal(t, event.Import, r.Channel)
			assert.Equal(t, "chat 注文", r.Content.Name)

			pipe, w, err := os.Pipe()
			require.NoError(t, err)
			defer pipe.Close()
			go func() { _, _ = w.Write(content); w.Close() }()
			imported, err = Import(st, pipe, nil)
			require.NoError(t, err)
			assert.Equal(t, RecordCounts{Duplicates: 2}, imported.RecordCounts)
		})
	}
}

func TestLongFileReportsProgress(t *testing.T) {
	spans := make([]string, 8*batchRecords+1)
	for i := range spans {
		spans[i] = chatSpan(i+1, 0)
	}
	content := requestOf(spans...)
	f, err := os.Open(saved(t, content))
	require.NoError(t, err)
	defer f.Close()

	var steps []int64
	imported, err := Import(storetest.New(t), f, func(done, total int64) {
		assert.EqualValues(t, len(content), total)
		steps = append(steps, done)
	})
	require.NoError(t, err)
	assert.EqualValues(t, len(spans), imported.Stored)
	assert.IsNonDecreasing(t, steps)
	assert.Less(t, steps[0], int64(len(content)))
}

func TestCutFileKeepsWhatCameBefore(t *testing.T) {
	first, second := requestOf(chatSpan(1, 0)), requestOf(chatSpan(2, 1))
	whole := bytes.Join([][]byte{first, second}, []byte("\n"))
	st := storetest.New(t)
	imported, err := importPath(t, st, saved(t, whole[:len(whole)-9]))
	assert.ErrorContains(t, err, "cut short")
	assert.Equal(t, RecordCounts{Stored: 1}, imported.RecordCounts)

	packed := gzipped(t, whole)
	_, err = importPath(t, storetest.New(t), saved(t, packed[:len(packed)-4]))
	assert.ErrorContains(t, err, "cut short")

	imported, err = importPath(t, st, saved(t, whole))
	require.NoError(t, err)
	assert.Equal(t, RecordCounts{Stored: 1, Duplicates: 1}, imported.RecordCounts)
}

// framed returns requests as the Collector's file exporter writes them.
func framed(requests ...[]byte) (file []byte) {
	for _, request := range requests {
		file = append(binary.BigEndian.AppendUint32(file, uint32(len(request))), request...)
	}
	return file
}

func TestBadFramesAreNamed(t *testing.T) {
	good := asProtobuf(t, requestOf(chatSpan(1, 0)))
	for want, rest := range map[string][]byte{
		"it is cut short":             framed(good)[:len(good)],
		"it is over the limit":        {0xff, 0xff, 0xff, 0xff},
		"it is over the limit of 64":  framed(zstd.EncodeTo(nil, make([]byte, wire.MaxMessage+1))),
		"not OTLP traces in protobuf": framed(good[:len(good)-1]),
		"a span or log record is":     framed(emptyEvents(5_000_000)),
	} {
		imported, err := importPath(t, storetest.New(t), saved(t, append(framed(good), rest...)))
		assert.ErrorContains(t, err, "request 2 of the file: "+want)
		assert.Equal(t, RecordCounts{Stored: 1}, imported.RecordCounts)
	}
}
