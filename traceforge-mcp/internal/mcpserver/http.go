package mcpserver

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/server"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/budget"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// maxListeners is how many clients may wait for notifications at once. Each keeps
// its claim of memory for as long as it likes.
const maxListeners = 128

// envelopeCopies is how many bytes of memory one byte may take that is outside a
// call's arguments, since mcp-go decodes those into maps several times.
const envelopeCopies = 256

// Handler serves MCP over Streamable HTTP, at whatever path it is given, within
// the request's memory budget. Checking the Host, the Origin and who is calling
// is left to the caller.
func Handler(st *catalog.Store, version string) http.Handler {
	s := newService(st, version)
	transport := server.NewStreamableHTTPServer(s.mcp,
		server.WithMaxRequestBodyBytes(maxMessage),
		server.WithDisableLocalhostProtection(true),
		server.WithDisableStreaming(true), // there is nothing to push, and an open stream would hold up a shutdown
	)
	var listeners atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m, err := s.receive(r)
		if err == nil && m.method == "subscriptions/listen" {
			defer listeners.Add(-1)
			if listeners.Add(1) > maxListeners {
				err = budget.ErrBusy
			}
		}
		if err != nil {
			budget.Refuse(w, err)
			return
		}
		r = r.WithContext(m.context(r.Context()))
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(m.envelope)), int64(len(m.envelope))
		transport.ServeHTTP(w, r)
		if session := w.Header().Get(server.HeaderKeySessionID); session != "" {
			forget(transport, session)
		}
	})
}

// forget drops what mcp-go keeps of a new session, which no budget would bound. The
// tools need none of it, and the session's id stays good.
func forget(transport http.Handler, session string) {
	request := &http.Request{Method: http.MethodDelete, URL: new(url.URL), Body: http.NoBody, Header: http.Header{}}
	request.Header.Set(server.HeaderKeySessionID, session)
	transport.ServeHTTP(discardingWriter{}, request)
}

// discardingWriter is a [http.ResponseWriter] that discards the answer.
type discardingWriter struct{}

func (discardingWriter) Header() http.Header         { return http.Header{} }
func (discardingWriter) Write(p []byte) (int, error) { return len(p), nil }
func (discardingWriter) WriteHeader(int)             {}

// receive reads a request's message, and claims the memory to answer it.
func (s *service) receive(r *http.Request) (*message, error) {
	claim := budget.Of(r.Context())
	body, err := claim.ReadAll(r.Body, r.ContentLength, maxMessage, func(n int64) int64 { return budget.Copies * n })
	cost := int64(cap(body)) + budget.ForJSON(body)
	if err == nil {
		err = claim.Hold(cost)
	}
	if err != nil {
		return nil, err
	}
	m := parseMessage(bytes.TrimPrefix(body, []byte(byteOrderMark)))
	switch err := claim.Hold(cost + envelopeCopies*int64(len(m.envelope))); {
	case err != nil:
		return nil, err
	case s.records(m.tool):
		claim.Stores(cost / budget.Copies)
	case m.method == "tools/call" || m.method == "resources/read":
		return m, claim.HoldForReading()
	}
	return m, nil
}
