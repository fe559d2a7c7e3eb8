package otlp

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/budget"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func post(st *catalog.Store, encoding wire.Encoding, compression string, body []byte) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, Path, bytes.NewReader(body))
	r.Header.Set("Content-Type", string(encoding))
	r.Header.Set("Content-Encoding", compression)
	return serve(st, r)
}

func serve(st *catalog.Store, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	Handler(st, slog.New(slog.DiscardHandler)).ServeHTTP(w, r)
	return w
}

func TestEncodingsAndCompression(t *testing.T) {
	text := requestOf(chatSpan(1, 0))
	for _, c := range []struct {
		contentType, answer wire.Encoding
		body                []byte
		reply               string
	}{
		{wire.Protobuf, wire.Protobuf, asProtobuf(t, text), ""},
		{wire.JSON, wire.JSON, text, "{}"},
		{"Application/JSON; charset=utf-8", wire.JSON, bytes.ReplaceAll(text, []byte(someTrace), []byte(strings.ToUpper(someTrace))), "{}"},
	} {
		for compression, body := range map[string][]byte{"": c.body, "gzip": gzipped(t, c.body), "deflate": deflated(t, c.body)} {
			st := storetest.New(t)
			w := post(st, c.contentType, compression, body)
			require.Equal(t, http.StatusOK, w.Code, w.Body)
			assert.EqualValues(t, c.answer, w.Header().Get("Content-Type"))
			assert.Equal(t, c.reply, w.Body.String())

			r := storetest.Records(t, st, someTrace)[0]
			assert.Equal(t, event.OTLP, r.Channel)
			assert.Equal(t, "shop", r.Agent)
			assert.Equal(t, int64(1700000000000000001), r.Time.UnixNano())
			assert.Equal(t, 2*time.Second, r.Duration)
		}
	}
}

func TestEmptyRequestSucceeds(t *testing.T) {
	assert.Equal(t, http.StatusOK, post(storetest.New(t), wire.Protobuf, "", nil).Code)
	assert.Equal(t, http.StatusOK, post(storetest.New(t), wire.JSON, "", []byte("{}")).Code)
}

func TestAnyOrderAndTwice(t *testing.T) {
	spans := []string{chatSpan(1, 0), chatSpan(2, 1), chatSpan(3, 2)}
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		st := storetest.New(t)
		for _, i := range append(order, order...) {
			require.Equal(t, "{}", post(st, wire.JSON, "", requestOf(spans[i], spans[i])).Body.String())
		}
		got := summaryOf(t, st, someTrace)
		assert.EqualValues(t, 3, got.Spans, order)
		assert.EqualValues(t, 10, got.Tokens, order)
		assert.Equal(t, event.Success, got.Outcome, order)
	}
}

func TestPartialSuccess(t *testing.T) {
	farFuture := strings.ReplaceAll(chatSpan(2, 1), `"17000000`, `"90000000`)
	text := requestOf(chatSpan(0, 1), farFuture, chatSpan(1, 0))
	for encoding, body := range map[wire.Encoding][]byte{wire.JSON: text, wire.Protobuf: asProtobuf(t, text)} {
		st := storetest.New(t)
		w := post(st, encoding, "", body)
		require.Equal(t, http.StatusOK, w.Code)
		partial, err := encoding.ParseReply(w.Body.Bytes())
		require.NoError(t, err)
		assert.EqualValues(t, 2, partial.Rejected)
		assert.Contains(t, partial.Message, "the span id is missing or all zeros")
		assert.EqualValues(t, 1, summaryOf(t, st, someTrace).Spans)
	}
}

// nested puts content in each field in turn, from the innermost.
func nested(content []byte, fields ...protowire.Number) []byte {
	for _, n := range fields {
		content = protowire.AppendBytes(protowire.AppendTag(nil, n, protowire.BytesType), content)
	}
	return content
}

// emptyEvents returns a request of one span that has n events of two bytes each.
func emptyEvents(n int) []byte {
	start := protowire.AppendFixed64(protowire.AppendTag(nil, 7, protowire.Fixed64Type), 1)
	return nested(append(start, bytes.Repeat(nested(nil, 11), n)...), 2, 2, 1)
}

func TestRefusalsStoreNothing(t *testing.T) {
	good := requestOf(chatSpan(1, 0))
	oversize := make([]byte, wire.MaxMessage+1)
	for _, c := range []struct {
		encoding    wire.Encoding
		compression string
		body        []byte
		status      int
		message     string
	}{
		{wire.JSON, "", good[:len(good)-1], 400, "cut short"},
		{wire.JSON, "", requestOf(chatSpan(1, 0), `{"name":5}`), 400, "/spans/1/name"},
		{wire.Protobuf, "", good, 400, "not OTLP traces in protobuf"},
		{wire.JSON, "gzip", good, 400, "gzip"},
		{wire.JSON, "br", good, 415, "send gzip, deflate or none"},
		{"text/plain", "", good, 415, "application/x-protobuf"},
		{wire.Protobuf, "", oversize, 413, "64 MiB"},
		{wire.Protobuf, "gzip", gzipped(t, oversize), 413, "64 MiB"},
		{wire.Protobuf, "", nested(bytes.Repeat(nested(nil, 2), maxRequestRecords+1), 2, 1), 413, "100000 spans"},
		{wire.JSON, "", requestOf(strings.Repeat("{},", maxRequestRecords) + "{}"), 413, "100000 spans"},
	} {
		st := storetest.New(t)
		w := post(st, c.encoding, c.compression, c.body)
		assert.Equal(t, c.status, w.Code, c.message)
		answer := wire.EncodingOf(w.Header().Get("Content-Type"))
		assert.Equal(t, c.encoding == wire.Protobuf, answer == wire.Protobuf)
		message := answer.ParseFailure(w.Body.Bytes())
		assert.Contains(t, message, c.message)
		assert.Equal(t, answer.Failure(message), w.Body.Bytes(), "the body is a google.rpc.Status")
		assert.NoFileExists(t, storetest.Path(st))
	}
}

func TestStoreTroubleMakesTheSenderRetry(t *testing.T) {
	busy := true
	st := storetest.New(t, func(d *event.Draft) error {
		if busy && !d.Root {
			return fmt.Errorf("write: %w", ledger.ErrBusy)
		}
		return nil
	})
	request := requestOf(chatSpan(1, 0), chatSpan(2, 1))
	w := post(st, wire.JSON, "", request)
	assert.Equal(t, http.StatusServiceUnavailable, w.Code)
	assert.NotEmpty(t, w.Header().Get("Retry-After"))

	busy = false
	assert.Equal(t, http.StatusOK, post(st, wire.JSON, "", request).Code)
	assert.EqualValues(t, 2, summaryOf(t, st, someTrace).Spans)

	unwritable := catalog.New(saved(t, nil))
	assert.Equal(t, http.StatusServiceUnavailable, post(unwritable, wire.JSON, "", request).Code)
}

func TestWhatDecodesToTooMuchIsRefusedUndecoded(t *testing.T) {
	const n = 100_000
	many := func(part string) string { return strings.Repeat(part+",", n) + part }
	for name, c := range map[string]struct {
		encoding wire.Encoding
		body     []byte
	}{
		"events":              {wire.Protobuf, emptyEvents(n)},
		"attributes":          {wire.Protobuf, nested(bytes.Repeat(nested(nil, 9), n), 2, 2, 1)},
		"resource attributes": {wire.Protobuf, nested(bytes.Repeat(nested(nil, 1), n), 1, 1)},
		"control characters":  {wire.Protobuf, nested(make([]byte, 4*n), 5, 2, 2, 1)},
		"events in JSON":      {wire.JSON, requestOf(`{"events":[` + many("{}") + `]}`)},
		"nulls in JSON":       {wire.JSON, requestOf(`{"links":[` + many("null") + `]}`)},
		"scopes in JSON":      {wire.JSON, []byte(`{"resourceSpans":[{"scopeSpans":[` + many("{}") + `]}]}`)},
	} {
		r, w := httptest.NewRequest(http.MethodPost, Path, bytes.NewReader(c.body)), httptest.NewRecorder()
		r.Header.Set("Content-Type", string(c.encoding))
		require.NoError(t, budget.NewPool(16<<20).Admit(w, r, Handler(nil, slog.New(slog.DiscardHandler))))
		assert.Equal(t, http.StatusRequestEntityTooLarge, w.Code, name)
		assert.Contains(t, w.Body.String(), "serve --memory", name)
	}
}

func TestMetricsAreTakenAndDropped(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, wire.Metrics.Path(), strings.NewReader(`{"resourceMetrics":[{}]}`))
	r.Header.Set("Content-Type", string(wire.JSON))
	w := serve(nil, r)
	assert.Equal(t, http.StatusOK, w.Code)
	assert.Equal(t, "{}", w.Body.String())
}

func deflated(t *testing.T, data []byte) []byte {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, err := w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.Bytes()
}
