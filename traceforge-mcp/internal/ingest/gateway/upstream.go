package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// Upstream reaches other hosts as a program would have with no gateway: through the
// proxy that its environment names, and trusting the certificates that it names.
type Upstream struct {
	proxies httpproxy.Config
	find    func(*url.URL) (*url.URL, error)
	// plain and secure differ only in the roots, which take a while to load.
	plain  *http.Transport
	secure func() *http.Transport
}

// NewUpstream returns the upstream of an environment. It makes no connection.
func NewUpstream(getenv func(string) string) *Upstream {
	setting := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToUpper(name))) }
	u := &Upstream{proxies: httpproxy.Config{
		HTTPProxy:  cmp.Or(setting("http_proxy"), setting("all_proxy")),
		HTTPSProxy: cmp.Or(setting("https_proxy"), setting("all_proxy")),
		NoProxy:    setting("no_proxy"),
	}}
	u.find = u.proxies.ProxyFunc()
	u.plain = http.DefaultTransport.(*http.Transport).Clone()
	u.plain.MaxIdleConnsPerHost = u.plain.MaxIdleConns
	u.plain.Proxy = func(r *http.Request) (*url.URL, error) { return u.proxyFor(r.Context(), r.URL) }
	u.secure = sync.OnceValue(func() *http.Transport {
		t := u.plain.Clone()
		t.TLSClientConfig.RootCAs = programRoots(getenv)
		return t
	})
	return u
}

// RoundTrip implements [http.RoundTripper].
func (u *Upstream) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme == "https" || strings.HasPrefix(u.proxies.HTTPProxy, "https:") {
		return u.secure().RoundTrip(r)
	}
	return u.plain.RoundTrip(r)
}

// proxiedKey marks the context of what a client has sent to the gateway as its proxy.
type proxiedKey struct{}

// proxyFor returns the user's own proxy for an address, or nil if it is reached directly.
func (u *Upstream) proxyFor(ctx context.Context, target *url.URL) (*url.URL, error) {
	if !IsLoopback(target.Hostname()) {
		return u.find(target)
	}
	// Clients differ on loopback. One that sent this here would have sent it to the
	// user's proxy, but only a proxy on this machine can have been of any use for it.
	exempt := slices.ContainsFunc(strings.Split(u.proxies.NoProxy, ","), func(entry string) bool {
		entry, _, _ = strings.Cut(strings.TrimSpace(entry), "/")
		return entry == "*" || IsLoopback(entry) || entry == target.Host
	})
	through, err := u.find(&url.URL{Scheme: target.Scheme, Host: "loopback.invalid"})
	if exempt || ctx.Value(proxiedKey{}) == nil || through == nil || !IsLoopback(through.Hostname()) {
		return nil, err
	}
	return through, err
}

// IsLoopback reports whether a host's name or IP address means this machine.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return strings.EqualFold(host, "localhost")
	}
	return ip.IsLoopback() || ip.IsUnspecified()
}

// Dial connects to HOST:PORT.
func (u *Upstream) Dial(ctx context.Context, address string) (net.Conn, error) {
	through, err := u.proxyFor(ctx, &url.URL{Scheme: "https", Host: address})
	switch {
	case err != nil:
		return nil, err
	case through == nil:
		return u.plain.DialContext(ctx, "tcp", address)
	case strings.HasPrefix(through.Scheme, "socks"):
		socks, err := proxy.FromURL(through, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
	}
	conn, err := u.plain.DialContext(ctx, "tcp", Address(through))
	if err != nil {
		return nil, err
	}
	if through.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: through.Hostname(), RootCAs: u.secure().TLSClientConfig.RootCAs})
	}
	tunnel, err := askForTunnel(conn, through.User, address)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("the proxy %s: %w", through.Host, err)
	}
	return tunnel, nil
}

// askForTunnel has the HTTP proxy at the other end of conn connect it to an address.
func askForTunnel(conn net.Conn, user *url.Userinfo, address string) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", basicAuth(user.Username(), password))
	}
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // its body is the tunnel
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %s", response.Status)
	}
	return &resumed{Conn: conn, rest: reader}, conn.SetDeadline(time.Time{})
}

func basicAuth(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Address returns the HOST:PORT that u leads to.
func Address(u *url.URL) string {
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}
