// Package gateway stands between a program and the hosts that it calls.
//
// A [Gateway] is a loopback server. The program's environment names it as its model
// providers' address and as its HTTP proxy, and has it trust the gateway's own
// certificate authority. A [Recorder] passes the requests on and records them, or a
// replay answers them. docs/change/replay.md describes both.
package gateway

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Handler answers what comes to a gateway, from many goroutines at once. An address
// is HOST:PORT in lower case.
type Handler interface {
	// Request answers a request that is meant for another server.
	Request(http.ResponseWriter, *Request)
	// Opens reports whether the gateway is to answer TLS in the place of the server at
	// an address, and so read the requests.
	Opens(address string) bool
	// Dial connects to a server for a client whose requests the gateway does not read.
	Dial(ctx context.Context, address string, why Reason) (net.Conn, error)
	// Link says what an MCP proxy below the program is to do with tool calls.
	Link() Link
}

// Gateway serves one program.
//
// It serves only requests that hold a secret from that program's environment, in their
// path or as the proxy's password, so that other users of the machine cannot use it.
type Gateway struct {
	handler   Handler
	providers provider.Environment
	routes    []*provider.Route

	address netip.AddrPort
	secret  string
	server  *http.Server
	tunnels *tunnels
	// open ends when the gateway closes.
	open  context.Context
	stop  context.CancelFunc
	inUse sync.RWMutex // read-locked by each request

	authority *authority
	trustDir  string
	// trusts says of each kind of client whether it takes the authority's certificates, and
	// unchecked holds the addresses of servers whose own the gateway could not check.
	trusts, unchecked sync.Map
}

// Listen starts a gateway. It stands in for the providers' addresses, and also for those by
// which some recorded calls went, so that a replay needs no variable to be set.
func Listen(providers provider.Environment, recorded []provider.Call, h Handler) (_ *Gateway, err error) {
	g := &Gateway{handler: h, providers: providers, secret: rand.Text(), tunnels: newTunnels()}
	g.routes = providers.ReplayRoutes(inDotEnv(), recorded)
	if g.authority, err = newAuthority(); err != nil {
		return nil, fmt.Errorf("start the gateway: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the gateway: %w", err)
	}
	g.address = netip.MustParseAddrPort(listener.Addr().String())
	g.open, g.stop = context.WithCancel(context.Background())
	g.server = &http.Server{
		Handler: http.HandlerFunc(g.serve), ErrorLog: silent,
		BaseContext: func(net.Listener) context.Context { return g.open },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	go g.server.Serve(listener)  //nolint:errcheck // it ends with Close
	go g.server.Serve(g.tunnels) //nolint:errcheck // likewise
	return g, nil
}

// connKey holds a request's connection in its context.
type connKey struct{}

// silent is the log of the HTTP machinery. What goes wrong with a request is recorded
// with the request.
var silent = log.New(io.Discard, "", 0)

// Address returns where g listens.
func (g *Gateway) Address() netip.AddrPort { return g.address }

// Close cuts off the requests that nobody waits for any more. When it returns, the
// handler is no longer in use.
func (g *Gateway) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_ = g.server.Shutdown(ctx)
	_ = g.server.Close()
	g.stop()
	g.inUse.Lock()
	_ = os.RemoveAll(g.trustDir) // it holds no secret
}

// Environ returns a program's environment with the variables that lead it to g.
func (g *Gateway) Environ(environ []string) ([]string, error) {
	getenv := Getenv(environ)
	dir, err := os.MkdirTemp("", "traceforge-gateway-")
	if err != nil {
		return nil, fmt.Errorf("start the gateway: %w", err)
	}
	g.trustDir = dir
	added, err := writeTrust(dir, g.authority.pem(), getenv)
	if err != nil {
		return nil, fmt.Errorf("start the gateway: %w", err)
	}

	host := g.address.String()
	added = append(added, "PATH="+text.Join(string(os.PathListSeparator), getenv("PATH"), linkEntry(host, g.secret)))
	var yielding []string // for sitecustomize.py
	for _, route := range g.routes {
		added = append(added, route.Variable+"="+g.standIn(route))
		if route.YieldsTo != nil {
			yielding = append(yielding, strings.Join(route.YieldsTo, ","))
		}
	}
	added = append(added, "TRACEFORGE_DEFAULT_ADDRESSES="+strings.Join(yielding, " "))
	// The user's own proxy, and the hosts that bypass it, now hold for the [Upstream].
	proxy := (&url.URL{Scheme: "http", User: url.UserPassword(proxyUser, g.secret), Host: host}).String()
	for _, variable := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		added = append(added, variable+"="+proxy)
	}
	added = append(added, "no_proxy=", "NO_PROXY=", "NODE_USE_ENV_PROXY=1")
	return slices.Concat(environ, added), nil
}

// standIn returns what stands in for a route's address. It ends as that does, since some
// clients decide by the end whether to add /v1.
func (g *Gateway) standIn(route *provider.Route) string {
	return "http://" + g.address.String() + "/" + g.secret + "/" + route.Variable + route.Address.EscapedPath()
}

// Getenv returns [os.Getenv] for an environment that is given as [os.Environ] gives it.
func Getenv(environ []string) func(string) string {
	fold := func(name string) string { return name }
	if os.PathSeparator == '\\' {
		fold = strings.ToUpper
	}
	values := map[string]string{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		values[fold(name)] = value
	}
	return func(name string) string { return values[fold(name)] }
}

const proxyUser = "traceforge"

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	if !g.inUse.TryRLock() {
		panic(http.ErrAbortHandler)
	}
	defer g.inUse.RUnlock()

	t, tunnelled := r.Context().Value(connKey{}).(*tunnel)
	if tunnelled {
		r.URL.Scheme, r.URL.Host = t.scheme, strings.TrimSuffix(t.address, ":"+defaultPorts[t.scheme])
	}
	switch {
	case r.Method != http.MethodConnect && (r.URL.Host == "" || r.URL.Host == g.address.String()):
		g.serveOwnPath(w, r)
	case !tunnelled && !g.isSecret(proxyPassword(r)):
		w.Header().Set("Proxy-Authenticate", `Basic realm="traceforge-mcp"`)
		provider.Refuse(w, http.StatusProxyAuthRequired, notYours)
	case r.Method == http.MethodConnect:
		g.connect(w, r)
	default:
		g.handle(w, r.WithContext(context.WithValue(r.Context(), proxiedKey{}, true)), nil)
	}
}

const notYours = "this gateway serves only the command that it started"

func (g *Gateway) isSecret(given string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(g.secret)) == 1
}

func proxyPassword(r *http.Request) string {
	_, password, _ := (&http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}).BasicAuth()
	return password
}

// serveOwnPath serves a request to the gateway's own address: by a route, or from an MCP proxy.
func (g *Gateway) serveOwnPath(w http.ResponseWriter, r *http.Request) {
	secret, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if !g.isSecret(secret) {
		provider.Refuse(w, http.StatusForbidden, notYours)
		return
	}
	variable, _, _ := strings.Cut(path, "/")
	for _, route := range g.routes {
		if route.Variable == variable {
			http.StripPrefix("/"+secret+"/"+variable, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				route.Aim(r)
				g.handle(w, r, route)
			})).ServeHTTP(w, r)
			return
		}
	}
	g.handler.Link().serve(w, r)
}

// handle gives the handler a request that has its real server's address.
func (g *Gateway) handle(w http.ResponseWriter, r *http.Request, route *provider.Route) {
	toProvider := route != nil || g.providers.IsProvider(r.URL.Host)
	if toProvider && provider.IsUpgrade(r) {
		provider.Refuse(w, http.StatusUpgradeRequired, "model calls are recorded over HTTP, and not over a WebSocket")
		return
	}
	request := read(w, r, route)
	request.ToProvider, request.gateway = toProvider, g
	g.handler.Request(w, request)
}

// encode is for values of this package, none of which can fail.
func encode(v any) string {
	text, _ := json.Marshal(v, rawjson.Lenient, json.Deterministic(true))
	return string(text)
}
