package replay

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/child"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
)

// Opens reads all TLS that is not to be passed on, so that a request which the record
// lacks can be named.
func (s *session) Opens(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	mayPass := s.box.Allows(address) || s.Sandbox.Unsealed || gateway.IsLoopback(host)
	return !mayPass || s.Providers.IsProvider(address) || s.recordedHosts[address]
}

// Dial makes a connection that the gateway does not read, if it may be made.
func (s *session) Dial(ctx context.Context, address string, _ gateway.Reason) (net.Conn, error) {
	if conn := s.dialOwn(ctx, address); conn != nil {
		return conn, nil
	}
	// What the record has answers for must not be asked again of the real server.
	untouched := slices.Contains(s.recording.Untouched, address)
	answerable := !untouched && (s.Providers.IsProvider(address) || s.recordedHosts[address])
	if s.box.Allows(address) || s.Sandbox.Unsealed && !answerable {
		return s.upstream.Dial(ctx, address)
	}
	s.noteStopped(address)
	if s.recording.Proxied && !untouched && gateway.PurposeOfHost(address) == gateway.Work {
		s.depart(Departure{What: "a connection to " + address, Acts: !answerable, unlessOwn: address})
	}
	return nil, errors.New("stopped")
}

// noteStopped counts an attempt to reach an address, and names the address once.
func (s *session) noteStopped(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stops++
	if !s.stopped[address] && slices.Contains(s.recording.Untouched, address) {
		s.done.Untouched = append(s.done.Untouched, address)
	}
	s.stopped[address] = true
}

// dialOwn connects to a server that the program has started itself, or returns nil.
func (s *session) dialOwn(ctx context.Context, address string) net.Conn {
	host, port, _ := net.SplitHostPort(address)
	if !gateway.IsLoopback(host) {
		return nil
	}
	dial := s.box.DialOwn
	if s.Sandbox.Unsealed {
		number, _ := strconv.Atoi(port)
		if listens, _ := child.Listens(number); listens {
			dial = func(ctx context.Context, address string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "tcp", address)
			}
		}
	}
	conn, err := dial(ctx, address)
	if err != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.own[address] = true
	return conn
}

func (s *session) passToOwn(w http.ResponseWriter, r *gateway.Request, conn net.Conn) {
	gateway.Pass(w, r, &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	})
}

// mayBecomeOwn reports whether the program may be waiting for a server of its own to start at target.
func (s *session) mayBecomeOwn(target *url.URL) bool {
	return gateway.IsLoopback(target.Hostname()) && !s.recordedHosts[gateway.Address(target)]
}
