package forward

import (
	"compress/gzip"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// collector is a backend that keeps what it is sent.
type collector struct {
	*httptest.Server
	received chan struct{} // a signal for each request that it took

	mu      sync.Mutex
	answers []http.HandlerFunc // for the next requests, which are not kept
	spans   []*wire.Span
}

func newCollector(t *testing.T, answers ...http.HandlerFunc) *collector {
	c := &collector{answers: answers, received: make(chan struct{}, 100)}
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.answers) > 0 {
			answer := c.answers[0]
			if c.answers = c.answers[1:]; answer != nil {
				answer(w, r)
				return
			}
		}
		unzipped, err := gzip.NewReader(r.Body)
		if !assert.NoError(t, err) {
			return
		}
		body, _ := io.ReadAll(unzipped)
		for s, err := range wire.FromProtobuf(wire.Traces, body) {
			assert.NoError(t, err)
			c.spans = append(c.spans, s.(*wire.Span))
		}
		c.received <- struct{}{}
	}))
	t.Cleanup(c.Close)
	return c
}

// take returns the spans that came since the last call.
func (c *collector) take() (spans []*wire.Span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	spans, c.spans = c.spans, nil
	return spans
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func times(n int, answer http.HandlerFunc) []http.HandlerFunc {
	return slices.Repeat([]http.HandlerFunc{answer}, n)
}

func backendAt(t *testing.T, endpoint string, env map[string]string) *Backend {
	t.Helper()
	b, err := NewBackend(endpoint, func(name string) string { return env[name] })
	require.NoError(t, err)
	b.firstWait = time.Microsecond
	return b
}

func quiet() *slog.Logger { return slog.New(slog.DiscardHandler) }

func once(t *testing.T, st *catalog.Store, endpoint string) (Sent, error) {
	t.Helper()
	return Run(t.Context(), st, backendAt(t, endpoint, nil), Options{Log: quiet()})
}

// record appends an event for each text, the first of them a start, and
// returns their hashes.
func record(t *testing.T, st *catalog.Store, traceID string, texts ...string) (hashes []string) {
	t.Helper()
	drafts := make([]event.Draft, len(texts))
	for i, text := range texts {
		drafts[i] = event.Draft{Event: event.Event{TraceID: traceID, Channel: event.MCP, Kind: event.Note}, Content: event.Content{Text: text}}
	}
	drafts[0].Kind = event.Start
	for _, receipt := range storetest.Append(t, st, drafts...) {
		hashes = append(hashes, receipt.Event.Hash)
	}
	return hashes
}

func hashesOf(spans []*wire.Span) (hashes []string) {
	for _, s := range spans {
		hashes = append(hashes, s.Attributes.Get("traceforge.event.hash"))
	}
	return hashes
}
