package mcpserver

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/server"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/store"
)

// sessionTTL is how long the little that a session holds outlives its last use.
const sessionTTL = 30 * time.Minute

// Handler serves MCP over Streamable HTTP, at whatever path it is given.
// Checking the Host, the Origin and who is calling is left to the caller.
func Handler(st *store.Store, version string) http.Handler {
	transport := server.NewStreamableHTTPServer(newService(st, version).mcp,
		server.WithSessionIdleTTL(sessionTTL),
		server.WithMaxRequestBodyBytes(maxMessage),
		server.WithDisableLocalhostProtection(true),
		server.WithDisableStreaming(true), // there is nothing to push, and an open stream would hold up a shutdown
	)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessage))
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			http.Error(w, tooLong, http.StatusRequestEntityTooLarge)
			return
		} else if err != nil {
			http.Error(w, fmt.Sprint("read the request: ", err), http.StatusBadRequest)
			return
		}
		m := parseMessage(bytes.TrimPrefix(body, []byte(byteOrderMark)))
		r = r.WithContext(m.context(r.Context()))
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(m.envelope)), int64(len(m.envelope))
		transport.ServeHTTP(w, r)
	})
}
