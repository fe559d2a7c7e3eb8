package gateway

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Transport reaches the providers, through a web proxy if the environment names one.
var Transport = sync.OnceValue(func() http.RoundTripper {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConnsPerHost = t.MaxIdleConns
	return t
})

// Pass hands r to its provider and the response back, as each piece comes. If
// the response breaks off, it panics with [http.ErrAbortHandler].
func Pass(w http.ResponseWriter, r *Request) { pass(w, r, nil) }

// wrapper puts something between a request and the transport that sends it.
type wrapper func(http.RoundTripper) http.RoundTripper

// pass is Pass, through a wrapper if that is not nil.
func pass(w http.ResponseWriter, r *Request, wrap wrapper) {
	proxy := httputil.ReverseProxy{
		Transport: Transport(), FlushInterval: -1, ErrorLog: silent,
		Rewrite: func(p *httputil.ProxyRequest) { r.Route.Aim(p.Out) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			provider.Refuse(w, http.StatusBadGateway, fmt.Sprintf("%s could not be reached: %v", r.Route.Host(), err))
		},
	}
	if wrap != nil {
		proxy.Transport = wrap(proxy.Transport)
	}
	proxy.ServeHTTP(w, r.HTTP)
}
