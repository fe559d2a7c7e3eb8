package httpserver

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/budget"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/token"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
)

// gate checks each request, and passes it to the handler of its route.
type gate struct {
	mux      *http.ServeMux
	hosts    *hosts
	own      token.Hash
	named    token.Folder
	browsers *browsers // nil if no token is needed
	pool     *budget.Pool
	log      *slog.Logger
	// draining ends when the server begins to stop.
	draining context.Context
	// lastPost is when a request that may write last began or ended, in nanoseconds.
	lastPost atomic.Int64
}

func (g *gate) mount(table []route) {
	g.mux = http.NewServeMux()
	if g.browsers != nil {
		table = append(table, g.signInRoutes()...)
	}
	for _, rt := range table {
		g.mux.HandleFunc(rt.pattern, func(w http.ResponseWriter, r *http.Request) { g.serve(w, r, rt) })
	}
	g.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		g.serve(w, r, route{client: likelyClient(r), needs: caller.ReadOwn, handler: http.HandlerFunc(g.noRoute)})
	})
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.ProtoMajor > 1 || r.ContentLength == 0 {
		g.mux.ServeHTTP(w, r)
		return
	}
	peer, body := http.NewResponseController(w), &endedBody{ReadCloser: r.Body}
	_ = peer.EnableFullDuplex() // or an early answer would first wait for the body
	r = r.WithContext(r.Context())
	r.Body = body
	g.mux.ServeHTTP(w, r)
	if !body.ended {
		discard(peer, body)
	}
}

// endedBody notes whether a body was read to its end.
type endedBody struct {
	io.ReadCloser
	ended bool
}

func (b *endedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.ended = b.ended || err == io.EOF
	return n, err
}

// Close leaves the body open for [discard]. The server closes it.
func (b *endedBody) Close() error { return nil }

// discard sends the answer, and then reads the rest of a body that was refused.
// Many clients look for no answer until they have sent it all, and would see only
// a broken connection.
func discard(peer *http.ResponseController, body io.Reader) {
	const stride, linger = 64 << 10, 2 * time.Second
	err := peer.Flush()
	for left := 2 * wire.MaxMessage; err == nil && left > 0; left -= stride {
		if err = peer.SetReadDeadline(time.Now().Add(linger)); err == nil {
			_, err = io.CopyN(io.Discard, body, stride)
		}
	}
	if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		panic(http.ErrAbortHandler) // what is left must not be taken for the next request
	}
}

func (g *gate) serve(w http.ResponseWriter, r *http.Request, rt route) {
	who, no := g.check(r, rt)
	if no == nil {
		no = g.admit(w, r.WithContext(caller.With(r.Context(), who)), rt.handler)
	}
	if no != nil {
		// A browser that has not signed in yet is no news.
		if rt.client != browser || no.status != http.StatusUnauthorized {
			no.log(g.log, r)
		}
		rt.client.refuse(w, r, *no)
	}
}

// check returns who is calling, or why they may not use the route.
func (g *gate) check(r *http.Request, rt route) (caller.Caller, *refusal) {
	switch {
	case !g.hosts.allow(r.Host):
		return caller.Caller{}, refusef(http.StatusForbidden,
			"this server does not know itself as %.100[1]q, and refuses other names so that no other site's page can reach it; "+
				"if the name is yours, such as a reverse proxy's, start serve with --allow-host %.100[1]s", hostOnly(r.Host))
	case !g.hosts.ownPage(r):
		return caller.Caller{}, refusef(http.StatusForbidden,
			"requests from other sites' pages are refused; if this page is the server's own behind a reverse proxy, "+
				"start serve with --allow-host and the name and port in the address bar")
	case rt.needs == public:
		return caller.Caller{}, nil
	case g.browsers == nil:
		return caller.Caller{Role: caller.Admin}, nil
	}
	hash, given := g.credential(r, rt.client)
	who, err := g.holder(hash)
	switch {
	case !given:
		return who, refusef(http.StatusUnauthorized, "the token is missing; send the header Authorization: Bearer TOKEN")
	case errors.Is(err, token.ErrUnknown):
		return who, refusef(http.StatusUnauthorized, "%s", err)
	case err != nil:
		return who, refusef(http.StatusServiceUnavailable, "the token could not be checked: %s", err)
	case !who.May(rt.needs):
		return who, refusef(http.StatusForbidden,
			"the token of %s has the role %q, which may not %s", who.Name, who.Role, rt.needs)
	}
	return who, nil
}

// credential returns the hash of the token that r carries, or that its browser
// signed in with.
func (g *gate) credential(r *http.Request, c client) (_ token.Hash, given bool) {
	// Some exporters do not decode the %20 in OTEL_EXPORTER_OTLP_HEADERS.
	header := r.Header.Get("Authorization")
	for _, scheme := range []string{"Bearer ", "Bearer%20"} {
		if len(header) > len(scheme) && strings.EqualFold(header[:len(scheme)], scheme) {
			return token.HashOf(strings.TrimSpace(header[len(scheme):])), true
		}
	}
	if _, password, basic := r.BasicAuth(); basic && c == exporter {
		return token.HashOf(password), true
	}
	if c == browser {
		return g.browsers.tokenOf(r)
	}
	return token.Hash{}, false
}

// holder compares hashes, so the time that it takes tells nothing of a token.
func (g *gate) holder(hash token.Hash) (caller.Caller, error) {
	if hash == g.own {
		return caller.Caller{Name: token.OwnName, Role: caller.Admin}, nil
	}
	h, err := g.named.Find(hash)
	return caller.Caller{Name: h.Name, Role: h.Role}, err
}

// admit runs the handler, if there is memory for it.
func (g *gate) admit(w http.ResponseWriter, r *http.Request, handler http.Handler) *refusal {
	if r.Header.Get("Mcp-Method") == "subscriptions/listen" { // which has no end of its own to wait for
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(g.draining, cancel)()
		r = r.WithContext(ctx)
	} else {
		defer keepConnection(r.Context())()
	}
	if r.Method == http.MethodPost {
		note := func() { g.lastPost.Store(time.Now().UnixNano()) }
		note()
		defer note()
	}
	if err := g.pool.Admit(w, r, handler); err != nil {
		return refusef(budget.Status(err), "%s", err)
	}
	return nil
}

// noRoute answers a request that matches no route.
func (g *gate) noRoute(w http.ResponseWriter, r *http.Request) {
	no := refusef(http.StatusNotFound,
		"there is nothing at this address; OTLP is at %s, MCP at %s and the viewer at /", otlp.Path, MCPPath)
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		if _, pattern := g.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			w.Header().Add("Allow", method)
			no = refusef(http.StatusMethodNotAllowed,
				"this address takes %s; OTLP is at %s and MCP at %s", method, otlp.Path, MCPPath)
		}
	}
	if r.Method == http.MethodPost { // as from an exporter with a wrong endpoint
		no.log(g.log, r)
	}
	likelyClient(r).refuse(w, r, *no)
}

// likelyClient guesses who sent a request that matches no route.
func likelyClient(r *http.Request) client {
	switch {
	case otlp.IsGRPC(r) || strings.HasPrefix(r.URL.Path, "/v1/"):
		return exporter
	case strings.HasPrefix(r.URL.Path, "/api/"):
		return apiClient
	}
	return browser
}
