// Package gateway stands between a program and its model providers.
//
// The official SDKs take their provider's address from the environment. [Serve]
// runs a command with those variables pointing at a loopback server, whose
// requests a [Recorder] passes on and records, or a replay answers.
// docs/change/replay.md describes both.
package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/child"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// MaxBody is the size of the largest request that is read. A larger one is
// still passed on.
const MaxBody = provider.MaxBody

// Request is what the command asks of a provider.
type Request struct {
	// HTTP has the path that the provider should see, and all of the body.
	HTTP  *http.Request
	Route *provider.Route
	// Call has no API unless the request is a model call. If its body could not be
	// read, Unread says why.
	provider.Call
	Unread error
}

// Handler answers what comes to a gateway, from many goroutines at once.
type Handler interface {
	// Request answers a request that is meant for a provider.
	Request(http.ResponseWriter, *Request)
	// Link says what an MCP proxy below the command is to do with tool calls.
	Link() Link
}

// Serve runs cmd with a gateway to providers, as [child.Run] does. When it
// returns, h is no longer in use.
//
// Every path of the gateway starts with a secret that only cmd's environment
// holds, so that other users of the machine cannot use it.
func Serve(cmd *exec.Cmd, providers provider.Environment, h Handler) (code int, err error) {
	g, err := listen(providers, h)
	if err != nil {
		return 0, fmt.Errorf("start the gateway: %w", err)
	}
	defer g.close()
	cmd.Env = append(cmd.Environ(), g.environment(os.Getenv)...)
	return child.Run(cmd)
}

type gateway struct {
	routes       []*provider.Route
	handler      Handler
	host, secret string
	server       *http.Server
	inUse        sync.RWMutex // read-locked by each request
}

func listen(providers provider.Environment, h Handler) (*gateway, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	g := &gateway{routes: providers.Routes(inDotEnv()), handler: h, host: listener.Addr().String(), secret: rand.Text()}
	g.server = &http.Server{Handler: g, ReadHeaderTimeout: time.Minute, ErrorLog: silent}
	go g.server.Serve(listener) //nolint:errcheck // it ends with close
	return g, nil
}

// silent is the log of the HTTP machinery. What goes wrong with a call is
// recorded with the call.
var silent = log.New(io.Discard, "", 0)

// close cuts off the calls that nobody waits for any more, and waits until
// their handlers have returned.
func (g *gateway) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_ = g.server.Shutdown(ctx)
	_ = g.server.Close()
	g.inUse.Lock()
}

// address returns what stands in for p's address. It ends as p's own does,
// since some clients decide by the end whether to add /v1.
func (g *gateway) address(p *provider.Route) string {
	return "http://" + g.host + "/" + g.secret + "/" + p.Variable + p.Address.EscapedPath()
}

func (g *gateway) environment(getenv func(string) string) []string {
	env := []string{"PATH=" + text.Join(string(os.PathListSeparator), getenv("PATH"), linkEntry(g.host, g.secret))}
	for _, p := range g.routes {
		env = append(env, p.Variable+"="+g.address(p))
	}
	// A company's web proxy could not reach the gateway, and must not see its secret.
	if slices.ContainsFunc([]string{"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"},
		func(name string) bool { return getenv(name) != "" }) {
		direct := text.Join(",", getenv("no_proxy"), getenv("NO_PROXY"), "127.0.0.1")
		env = append(env, "no_proxy="+direct, "NO_PROXY="+direct)
	}
	return env
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	secret, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if subtle.ConstantTimeCompare([]byte(secret), []byte(g.secret)) != 1 || !g.inUse.TryRLock() {
		provider.Refuse(w, http.StatusForbidden, "this gateway serves only the command that it started")
		return
	}
	defer g.inUse.RUnlock()

	name, _, _ := strings.Cut(path, "/")
	for _, p := range g.routes {
		if p.Variable == name && provider.IsUpgrade(r) {
			provider.Refuse(w, http.StatusUpgradeRequired, "model calls are recorded over HTTP, and not over a WebSocket")
			return
		} else if p.Variable == name {
			http.StripPrefix("/"+secret+"/"+name, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				g.handler.Request(w, read(r, p))
			})).ServeHTTP(w, r)
			return
		}
	}
	g.handler.Link().serve(w, r)
}

// read takes in the body of a model call, and leaves it there to be sent on.
func read(r *http.Request, p *provider.Route) *Request {
	request := &Request{HTTP: r, Route: p}
	call, isCall := provider.Recognize(r, p)
	if !isCall {
		return request
	}
	body, err := readAll(r.Body, r.ContentLength)
	if sent := body; err != nil {
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(sent), r.Body))
	} else {
		// GetBody lets the transport try again if the provider had closed an idle connection.
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(sent)), nil }
		r.Body, _ = r.GetBody()
		body, err = decompress(sent, r.Header.Get("Content-Encoding"))
	}
	if err == nil {
		call.Request = string(body)
	}
	if err != nil || call.Fits() {
		request.Call, request.Unread = call, err
	}
	return request
}

// readAll reads up to [MaxBody], with no copying if size is right.
func readAll(r io.Reader, size int64) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(size, 0), MaxBody)+bytes.MinRead))
	_, err := body.ReadFrom(io.LimitReader(r, MaxBody+1))
	if body.Len() > MaxBody {
		err = fmt.Errorf("it is over the limit of %d MiB", MaxBody>>20)
	}
	return body.Bytes(), err
}

func decompress(body []byte, encoding string) ([]byte, error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return body, nil
	case "gzip":
		r, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		return readAll(r, 0)
	case "zstd":
		r, err := zstd.NewReader(bytes.NewReader(body), zstd.WithDecoderMaxMemory(2*MaxBody))
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return readAll(r, 0)
	}
	return nil, fmt.Errorf("its encoding %q is not gzip or zstd", text.Shorten(encoding, 40))
}

// encode is for values of this package, none of which can fail.
func encode(v any) string {
	text, _ := json.Marshal(v, rawjson.Lenient)
	return string(text)
}
