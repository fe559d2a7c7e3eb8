package gateway

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// Reason says why a gateway does not read a connection.
type Reason string

// The reasons.
const (
	// NotOpened is TLS to a host that the handler does not open.
	NotOpened Reason = "not opened"
	// NotTrusted is TLS of a client that has refused the gateway's certificate, or to a
	// server whose own certificate the gateway could not check.
	NotTrusted Reason = "not trusted"
	// NotHTTP is another protocol, such as gRPC or a WebSocket.
	NotHTTP Reason = "not HTTP"
)

const tlsHandshake = 0x16 // the first byte of TLS

var httpMethod = lazy.Regexp(`^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) `)

// connect serves a CONNECT request. What the client says first decides whether its
// requests are read, since some clients send plain HTTP through a tunnel too.
func (g *Gateway) connect(w http.ResponseWriter, r *http.Request) {
	address := strings.ToLower(r.Host)
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	stop := context.AfterFunc(g.open, func() { conn.Close() })
	defer stop()
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")

	// A client that is silent for this long expects the server to speak first.
	opens, patience := g.handler.Opens(address), time.Second
	if opens {
		patience *= 10
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	client, greeting, err := peek(&resumed{Conn: conn, rest: io.MultiReader(bytes.NewReader(early), conn)}, patience)
	switch {
	case err != nil:
		conn.Close()
	case httpMethod().Match(greeting):
		g.tunnels.add(&tunnel{Conn: client, scheme: "http", address: address})
	case !bytes.HasPrefix(greeting, []byte{tlsHandshake}):
		g.relay(client, address, NotHTTP)
	case !opens:
		g.relay(client, address, NotOpened)
	default:
		g.openTLS(client, address)
	}
}

// peek returns the first bytes that conn sends, if it sends any in time, and a
// connection that still has them to read.
func peek(conn net.Conn, patience time.Duration) (whole net.Conn, first []byte, err error) {
	reader := bufio.NewReader(conn)
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	if _, err := reader.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, nil, err
	}
	first, _ = reader.Peek(reader.Buffered())
	return &resumed{Conn: conn, rest: reader}, first, conn.SetReadDeadline(time.Time{})
}

// openTLS answers a client's TLS in the server's place, unless it is known that this
// would break the client.
func (g *Gateway) openTLS(client net.Conn, address string) {
	hello, client := readHello(client)
	if hello == nil || len(hello.SupportedProtos) > 0 && !slices.Contains(hello.SupportedProtos, "http/1.1") {
		g.relay(client, address, NotHTTP)
		return
	}
	caller := callerOf(hello, address)
	trusts, known := g.trusts.Load(caller)
	if _, unchecked := g.unchecked.Load(address); unchecked || known && trusts == false {
		g.relay(client, address, NotTrusted)
		return
	}

	host, _, _ := net.SplitHostPort(address)
	secured := tls.Server(client, &tls.Config{
		NextProtos:             []string{"http/1.1"},
		SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if hello.ServerName != "" {
				host = hello.ServerName
			}
			return g.authority.issue(host)
		},
	})
	err := secured.HandshakeContext(g.open)
	if err != nil {
		// A client that is known to trust the gateway, and hangs up with no alert, has only lost interest.
		if isAlert(err) || !known {
			g.trusts.Store(caller, false)
		}
		client.Close()
		return
	}
	// A client that checks the certificate after the handshake hangs up at once.
	asking, _, err := peek(secured, time.Second)
	if err != nil {
		g.trusts.LoadOrStore(caller, false)
		client.Close()
		return
	}
	g.trusts.Store(caller, true)
	g.tunnels.add(&tunnel{Conn: asking, scheme: "https", address: address})
}

// readHello returns the message with which a client starts TLS, or nil if it is not
// one, and a connection that still has it to read.
func readHello(conn net.Conn) (hello *tls.ClientHelloInfo, whole net.Conn) {
	var read bytes.Buffer
	listener := mute{&resumed{Conn: conn, rest: io.TeeReader(conn, &read)}}
	_ = tls.Server(listener, &tls.Config{GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
		hello = h
		return nil, errors.ErrUnsupported
	}}).Handshake()
	return hello, &resumed{Conn: conn, rest: io.MultiReader(&read, conn)}
}

// callerOf names a kind of client and whom it calls. One program may hold several TLS
// libraries, of which only some trust the gateway, and each offers its own ciphers.
func callerOf(hello *tls.ClientHelloInfo, address string) string {
	isRandom := func(cipher uint16) bool { return cipher&0x0f0f == 0x0a0a } // RFC 8701
	return fmt.Sprint(address, slices.DeleteFunc(slices.Clone(hello.CipherSuites), isRandom), hello.SupportedProtos)
}

// relay copies bytes between a client and its server until both have finished.
func (g *Gateway) relay(client net.Conn, address string, why Reason) {
	defer client.Close()
	server, err := g.handler.Dial(context.WithValue(g.open, proxiedKey{}, true), address, why)
	if err != nil {
		return
	}
	defer server.Close()
	stop := context.AfterFunc(g.open, func() { server.Close() })
	defer stop()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(server, client)
		closeWrite(server)
	}()
	_, _ = io.Copy(client, server)
	closeWrite(client)
	<-sent
}

func closeWrite(conn net.Conn) {
	switch conn := conn.(type) {
	case *resumed:
		closeWrite(conn.Conn)
	case interface{ CloseWrite() error }:
		_ = conn.CloseWrite()
	default:
		conn.Close()
	}
}

// resumed is a connection of which some has been read ahead.
type resumed struct {
	net.Conn
	rest io.Reader
}

func (c *resumed) Read(p []byte) (int, error) { return c.rest.Read(p) }

// mute is a connection that sends nothing.
type mute struct{ net.Conn }

func (mute) Write(p []byte) (int, error) { return len(p), nil }

// tunnel is a connection whose requests are all meant for one server.
type tunnel struct {
	net.Conn
	scheme, address string
}

// tunnels is the [net.Listener] by which they reach the gateway's HTTP server.
type tunnels struct {
	waiting chan net.Conn
	open    context.Context
	close   context.CancelFunc
}

func newTunnels() *tunnels {
	open, stop := context.WithCancel(context.Background())
	return &tunnels{make(chan net.Conn), open, stop}
}

func (l *tunnels) add(t *tunnel) {
	select {
	case l.waiting <- t:
	case <-l.open.Done():
		t.Close()
	}
}

func (l *tunnels) Accept() (net.Conn, error) {
	select {
	case conn := <-l.waiting:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *tunnels) Close() error {
	l.close()
	return nil
}

func (*tunnels) Addr() net.Addr { return new(net.TCPAddr) }
