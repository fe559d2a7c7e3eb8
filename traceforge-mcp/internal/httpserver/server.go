// Package httpserver serves a store on one port: OTLP over HTTP and gRPC, MCP and
// the viewer. It decides who may reach each route, and with how much memory.
package httpserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/budget"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/token"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// DefaultAddress is OTLP/HTTP's usual port, on loopback.
const DefaultAddress = "127.0.0.1:4318"

const (
	headerTimeout = 10 * time.Second
	readTimeout   = 2 * time.Minute
	writeTimeout  = 10 * time.Minute // a large bundle is written as it is checked
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 25 * time.Second // within the 30 that Kubernetes allows
	maxHeader     = 32 << 10
)

// Config describes a server.
type Config struct {
	// Address is host:port. Port 0 takes any that is free.
	Address string
	// Token is the server's own token. It may be empty only if NoAuth is set.
	Token string
	// NoAuth lets anyone in. It is refused unless Address is on loopback.
	NoAuth bool
	// CertFile and KeyFile, in PEM form, turn on TLS.
	CertFile, KeyFile string
	// AllowHosts are more names by which the server may be reached.
	AllowHosts []string
	// Memory is the budget of the process, in bytes. Requests are kept to a part
	// of it; see [HeapLimit] for the rest.
	Memory int64

	Store   *catalog.Store
	Version string
	Log     *slog.Logger
}

// Server has its port, and answers once [Server.Serve] is called.
type Server struct {
	listener net.Listener
	http     *http.Server
	url      string
	loopback bool
	gate     *gate
	store    *catalog.Store
}

// Listen checks c and takes its port.
func Listen(c Config) (*Server, error) {
	c.Log = slog.New(withoutRepeats(c.Log.Handler()))
	return listen(c, routes(c.Store, c.Version, c.Log))
}

func listen(c Config, table []route) (*Server, error) {
	address, err := net.ResolveTCPAddr("tcp", c.Address)
	if err != nil {
		return nil, hint.With(fmt.Errorf("listen on %q: %w", c.Address, err), "give a host and a port, such as "+DefaultAddress)
	}
	s := &Server{loopback: address.IP.IsLoopback(), store: c.Store}
	switch {
	case c.NoAuth && !s.loopback:
		return nil, hint.With(fmt.Errorf("--no-auth works on loopback only, and %q is not", c.Address),
			"leave out --no-auth, or listen on "+DefaultAddress)
	case !c.NoAuth && c.Token == "":
		return nil, errors.New("the token is empty")
	case c.Memory < MinMemory:
		return nil, fmt.Errorf("the memory budget must be at least %d MB", MinMemory/1_000_000)
	}
	host, _, _ := net.SplitHostPort(c.Address) // it has been resolved
	hosts := newHosts(s.loopback, host, c.AllowHosts)

	open := newConnections(int(c.Memory / memoryPerConnection))
	s.http = &http.Server{
		Protocols: new(http.Protocols),
		HTTP2: &http.HTTP2Config{
			MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: http2Window, MaxReceiveBufferPerStream: http2Window,
		},
		ConnContext:       open.add,
		ConnState:         open.follow,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          slog.NewLogLogger(c.Log.Handler(), slog.LevelWarn),
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(true)
	s.http.Protocols.SetUnencryptedHTTP2(true) // which is how gRPC goes without TLS
	scheme := "http"
	if c.CertFile != "" || c.KeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("load the TLS certificate and key: %w", err)
		}
		scheme, hosts.certificate = "https", certificate.Leaf
		s.http.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}

	if s.listener, err = net.ListenTCP("tcp", address); err != nil {
		return nil, hint.With(err, "if another program has that port, choose one with --listen")
	}
	port := strconv.Itoa(s.listener.Addr().(*net.TCPAddr).Port)
	if address.IP == nil || address.IP.IsUnspecified() {
		host = cmp.Or(append(c.AllowHosts, hosts.certified(), "localhost")...)
	}
	s.url = scheme + "://" + net.JoinHostPort(hostOnly(host), port)
	draining, beginDrain := context.WithCancel(context.Background())
	s.http.RegisterOnShutdown(beginDrain)
	s.gate = &gate{
		hosts: hosts, own: token.HashOf(c.Token), named: token.In(c.Store.Dir()),
		pool: budget.NewPool(forRequests(c.Memory)), log: c.Log, draining: draining,
	}
	if !c.NoAuth {
		s.gate.browsers = newBrowsers(port)
	}
	s.gate.mount(table)
	s.http.Handler = s.gate
	return s, nil
}

// Address returns the host and port that the server has taken.
func (s *Server) Address() string { return s.listener.Addr().String() }

// URL returns the server's base URL, with no final slash.
func (s *Server) URL() string { return s.url }

// ViewerURL returns a link to the viewer. Unless NoAuth is set it holds a
// secret, not the token, that signs in one browser within [LinkLifetime].
func (s *Server) ViewerURL() string {
	if s.gate.browsers == nil {
		return s.url + "/"
	}
	return s.url + s.gate.browsers.link()
}

// Exposed reports whether requests cross a network unencrypted.
func (s *Server) Exposed() bool { return !s.loopback && strings.HasPrefix(s.url, "http:") }

// Serve answers requests until ctx ends, and then finishes those in hand.
func (s *Server) Serve(ctx context.Context) error {
	var idleWork sync.WaitGroup
	defer idleWork.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	idleWork.Go(func() { s.refreshWhenIdle(ctx) })

	failed := make(chan error, 1)
	go func() {
		if s.http.TLSConfig != nil {
			failed <- s.http.ServeTLS(s.listener, "", "")
		} else {
			failed <- s.http.Serve(s.listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if s.http.Shutdown(drain) != nil {
		cutOff := fmt.Errorf("requests were still open after %s, and were cut off unacknowledged", drainTimeout)
		return errors.Join(cutOff, s.http.Close())
	}
	<-failed // the port is free
	return nil
}

// refreshWhenIdle brings the store's summaries up to date whenever writes pause, and
// now and then if they never do, so that a reader seldom has to wait for that.
func (s *Server) refreshWhenIdle(ctx context.Context) {
	const interval, pause, patience = time.Second, 200 * time.Millisecond, 30 * time.Second
	const restPerWork = 4 // so that reading never takes much from recording
	background := s.store.InBackground()
	defer background.Close()
	for wait, last := interval, time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		began := time.Now()
		writing := began.UnixNano()-s.gate.lastPost.Load() < int64(pause)
		if writing && began.Sub(last) < patience {
			wait = pause
			continue
		}
		claim := s.gate.pool.Reserve()
		if claim.HoldForReading() == nil {
			if err := background.Refresh(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, ledger.ErrBusy) {
				s.gate.log.WarnContext(ctx, "could not read the new events", "cause", err)
			}
		}
		claim.Release()
		last = time.Now()
		wait = min(max(interval, restPerWork*last.Sub(began)), patience)
	}
}
