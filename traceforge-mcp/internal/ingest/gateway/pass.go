package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Pass sends r to its server by a transport, and hands the response back as each piece
// comes. If that breaks off, or a server that is no provider's cannot be reached, it
// panics with [http.ErrAbortHandler], which drops the program's connection too.
func Pass(w http.ResponseWriter, r *Request, via http.RoundTripper) {
	ctx, cancel := r.sending()
	defer cancel()
	proxy := httputil.ReverseProxy{
		Transport: via, FlushInterval: -1, ErrorLog: silent,
		Rewrite: func(p *httputil.ProxyRequest) {
			// A reverse proxy distrusts these, which here are the program's own.
			p.Out.URL.RawQuery = p.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values := p.In.Header[name]; values != nil {
					p.Out.Header[name] = values
				}
			}
			if p.Out.Header.Get("Accept-Encoding") == "" { // or the transport would ask for gzip, and undo it
				p.Out.Header.Set("Accept-Encoding", "identity")
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if r.route == nil && isCertificateFault(err) {
				// The program may have the certificates that it takes, when it tries again.
				r.gateway.unchecked.Store(Address(r.HTTP.URL), true)
				panic(http.ErrAbortHandler)
			}
			if r.API == "" && r.route == nil {
				panic(http.ErrAbortHandler) // a program tells a server that is down from one that answers
			}
			provider.Refuse(w, http.StatusBadGateway, fmt.Sprintf("%s could not be reached: %v", r.HTTP.URL.Host, err))
		},
	}
	w.Header()["Content-Type"] = nil // so that none is guessed where the server gives none
	proxy.ServeHTTP(w, r.HTTP.WithContext(ctx))
}

// isCertificateFault reports whether the gateway has refused a server's certificate, or
// the server has ended TLS with an alert, as it does for want of a client's.
func isCertificateFault(err error) bool {
	_, refused := errors.AsType[*tls.CertificateVerificationError](err)
	return refused || isAlert(err)
}

func isAlert(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "remote error"
}

// linger is how long a request goes on after the program has hung up, since a program may
// send one and not wait for the answer. A model is stopped at once, as it costs money.
const linger = 500 * time.Millisecond

// sending returns the context in which r is passed on.
func (r *Request) sending() (context.Context, context.CancelFunc) {
	if r.API != "" {
		return context.WithCancel(r.HTTP.Context())
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.HTTP.Context()))
	context.AfterFunc(r.HTTP.Context(), func() { time.AfterFunc(linger, cancel) })
	return ctx, cancel
}
