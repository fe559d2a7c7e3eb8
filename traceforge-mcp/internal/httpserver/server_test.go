package httpserver

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const token = "correct-horse"

// config has handlers that answer with their own names.
func config() Config {
	named := func(name string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) })
	}
	return Config{
		Address: "127.0.0.1:0", Token: token,
		OTLP: named("otlp"), MCP: named("mcp"), Viewer: named("viewer"), Log: slog.New(slog.DiscardHandler),
	}
}

// start returns a running server, and a function that drains it.
func start(t *testing.T, c Config) (*Server, func() error) {
	t.Helper()
	s, err := Listen(c)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- s.Serve(ctx) }()
	stop := sync.OnceValue(func() error { cancel(); return <-done })
	t.Cleanup(func() { assert.NoError(t, stop()) })
	return s, stop
}

type answer struct {
	status  int
	body    string
	header  http.Header
	cookies []*http.Cookie
}

// call makes one request, and follows no redirect. Headers are "Name: value".
func call(t *testing.T, method, url, body string, headers ...string) answer {
	t.Helper()
	return callBy(t, &http.Transport{DisableKeepAlives: true}, method, url, body, headers...)
}

func callBy(t *testing.T, transport http.RoundTripper, method, url, body string, headers ...string) answer {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	r.Host = r.Header.Get("Host")
	resp, err := transport.RoundTrip(r)
	require.NoError(t, err)
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return answer{resp.StatusCode, string(content), resp.Header, resp.Cookies()}
}

const bearer = "Authorization: Bearer " + token

func TestEveryRouteNeedsTheToken(t *testing.T) {
	s, _ := start(t, config())
	for route, want := range map[string]string{"POST /v1/traces": "otlp", "POST /mcp": "mcp", "DELETE /mcp/": "mcp", "GET /": "viewer", "GET /trace/x": "viewer"} {
		method, path, _ := strings.Cut(route, " ")
		assert.Equal(t, want, call(t, method, s.URL()+path, "", bearer).body)
		assert.Equal(t, want, call(t, method, s.URL()+path, "", "Authorization: bearer  "+token).body)
		for _, wrong := range []string{"", "Bearer", "Bearer wrong", "Basic " + token, token, "Bearer " + token + "x"} {
			got := call(t, method, s.URL()+path+"?token="+token, "", "Authorization: "+wrong)
			assert.Equal(t, http.StatusUnauthorized, got.status, "%s with %q", route, wrong)
			assert.Contains(t, got.header.Get("WWW-Authenticate"), "Bearer")
		}
	}
	refused := call(t, http.MethodPost, s.URL()+"/v1/traces", "", "Content-Type: application/x-protobuf")
	assert.Equal(t, "application/x-protobuf", refused.header.Get("Content-Type"), "an exporter can read the refusal")
}

func TestHostAndOrigin(t *testing.T) {
	c := config()
	c.Token, c.NoAuth, c.AllowHosts = "", true, []string{"Traces.example:443"}
	s, _ := start(t, c)
	for header, want := range map[string]int{
		"Host: localhost:9":           200,
		"Host: [::1]:9":               200,
		"Host: traces.example":        200,
		"Host: other.example":         403,
		"Host: localhost.example":     403,
		"Host: 192.0.2.1":             403,
		"Origin: " + s.URL():          200,
		"Origin: http://127.0.0.1:9":  403,
		"Origin: http://site.example": 403,
		"Origin: null":                403,
	} {
		for _, path := range []string{"/", "/mcp", "/v1/traces"} {
			assert.Equal(t, want, call(t, http.MethodGet, s.URL()+path, "", header).status, "%s at %s", header, path)
		}
	}
	assert.Equal(t, s.URL()+"/", s.ViewerURL())

	shared := newHosts(false, []string{""})
	own, err := os.Hostname()
	require.NoError(t, err)
	assert.True(t, shared.allow("192.0.2.1:4318"))
	assert.True(t, shared.allow(own))
	assert.False(t, shared.allow("other.example"))
	assert.False(t, shared.allow(""))
}

func TestBadConfigsAreRefused(t *testing.T) {
	taken, _ := start(t, config())
	for _, c := range []struct {
		want   string
		change func(*Config)
	}{
		{"loopback only", func(c *Config) { c.NoAuth, c.Address = true, ":0" }},
		{"loopback only", func(c *Config) { c.NoAuth, c.Address = true, "0.0.0.0:0" }},
		{"the token is empty", func(c *Config) { c.Token = "" }},
		{"missing port", func(c *Config) { c.Address = "4318" }},
		{"load the TLS certificate", func(c *Config) { c.CertFile, c.KeyFile = "absent.pem", "absent.pem" }},
		{taken.Address(), func(c *Config) { c.Address = taken.Address() }},
	} {
		config := config()
		c.change(&config)
		_, err := Listen(config)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	c := config()
	c.CertFile, c.KeyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(c.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	s, _ := start(t, c)

	require.True(t, strings.HasPrefix(s.URL(), "https://"))
	client := lender.Client().Transport
	assert.Equal(t, "mcp", callBy(t, client, http.MethodPost, s.URL()+"/mcp", "", bearer, "Host: "+lender.Certificate().DNSNames[0]).body)
	assert.True(t, callBy(t, client, http.MethodGet, s.ViewerURL(), "").cookies[0].Secure)
}

func TestDrainFinishesRequestsAndEndsStreams(t *testing.T) {
	var inHand sync.WaitGroup
	inHand.Add(2)
	streamEnded := make(chan struct{})
	c := config()
	c.MCP = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inHand.Done()
		if r.Header.Get("Mcp-Method") == "subscriptions/listen" {
			<-r.Context().Done()
			close(streamEnded)
			return
		}
		<-streamEnded // the drain has begun
		assert.NoError(t, r.Context().Err())
		_, _ = io.WriteString(w, "finished")
	})
	s, stop := start(t, c)

	var others sync.WaitGroup
	others.Go(func() { call(t, http.MethodPost, s.URL()+"/mcp", "", bearer, "Mcp-Method: subscriptions/listen") })
	others.Go(func() { inHand.Wait(); assert.NoError(t, stop()) })
	assert.Equal(t, "finished", call(t, http.MethodPost, s.URL()+"/mcp", "", bearer).body)
	others.Wait()
}
