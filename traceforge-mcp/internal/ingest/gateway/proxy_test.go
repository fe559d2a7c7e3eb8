package gateway

import (
	"bufio"
	"compress/gzip"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/proxytest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// proxied is a recording gateway whose program is the test.
type proxied struct {
	*rig
	getenv func(string) string
	client *http.Client
}

func newProxied(t *testing.T, https []string, environ ...string) *proxied {
	providers, err := provider.ReadEnvironment(Getenv(environ))
	require.NoError(t, err)
	r := &rig{t: t, recorder: &Recorder{Store: storetest.New(t), Providers: providers, HTTPS: https, Warn: func(err error) { t.Error(err) }}}
	r.recorder.prepare("trace", environ)
	r.Gateway, err = Listen(providers, nil, r.recorder)
	require.NoError(t, err)
	environ, err = r.Environ(environ)
	require.NoError(t, err)
	return &proxied{r, Getenv(environ), proxytest.Client(t, Getenv(environ))}
}

func (p *proxied) do(request, body string, header ...string) string {
	return proxytest.Do(p.t, p.client, request, body, header...)
}

// exchanges stops the gateway, and returns the other requests that it recorded and all their text.
func (p *proxied) exchanges() (all []*HTTP, stored string) {
	if p.stop().Requests == 0 {
		return nil, ""
	}
	for _, record := range storetest.Records(p.t, p.recorder.Store, "trace") {
		if x := ReadHTTP(&record.Event, &record.Content); x != nil {
			all = append(all, x)
		}
		stored += fmt.Sprint(record.Event, record.Content)
	}
	return all, stored
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// serveTLS also returns the variable by which a program trusts the server.
func serveTLS(t *testing.T, handler http.HandlerFunc) (server *httptest.Server, trust string) {
	server = httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = silent
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := filepath.Join(t.TempDir(), "roots.pem")
	require.NoError(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return server, "NODE_EXTRA_CA_CERTS=" + roots
}

func paid(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "paid") }

func TestAToolsRequestPassesUnchangedAndIsRecorded(t *testing.T) {
	api := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, `{"amount":12}`, string(body))
		assert.Equal(t, "/a%2Fb?x=1;y=2", r.RequestURI)
		assert.Equal(t, "10.0.0.1", r.Header.Get("X-Forwarded-For"))
		assert.Equal(t, "gzip", r.Header.Get("Accept-Encoding"))
		assert.Empty(t, r.Header.Get("Proxy-Authorization"))
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Link", "<next>")
		w.WriteHeader(http.StatusCreated)
		out := gzip.NewWriter(w)
		_, _ = io.WriteString(out, "paid")
		out.Close()
	})
	p := newProxied(t, nil)
	got := p.do("POST "+api.URL+"/a%2Fb?x=1;y=2", `{"amount":12}`, "X-Forwarded-For", "10.0.0.1", "Accept-Encoding", "br, gzip")
	assert.True(t, strings.HasPrefix(got, "201 \x1f\x8b"), "the program undoes what it asked for")

	all, _ := p.exchanges()
	assert.Equal(t, []*HTTP{{
		Method: "POST", URL: api.URL + "/a%2Fb?x=1;y=2", Request: `{"amount":12}`,
		Status: 201, Header: http.Header{"Link": {"<next>"}}, Response: "paid",
	}}, all)
}

func TestQuickRepliesArriveWhole(t *testing.T) {
	vector := strings.Repeat("0.125,", 3000)
	api := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, vector)
	})
	p := newProxied(t, nil, "OPENAI_BASE_URL="+api.URL)
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 40 {
				assert.Len(t, p.do("POST "+p.getenv("OPENAI_BASE_URL")+"/embeddings", `{"input":"Hi"}`), len("200 "+vector))
			}
		})
	}
	all.Wait()
	assert.Equal(t, 320, p.stop().Requests)
}

func TestHTTPSIsRecordedOnlyForProvidersAndNamedHosts(t *testing.T) {
	api, trust := serveTLS(t, paid)
	address := api.Listener.Addr().String()
	for name, c := range map[string]struct {
		https    []string
		variable string
		recorded bool
	}{
		"by default":    {},
		"another host":  {https: []string{"127.0.0.2", "127.0.0.1:1"}},
		"its host":      {https: []string{"127.0.0.1"}, recorded: true},
		"with its port": {https: []string{address}, recorded: true},
		"a pattern":     {https: []string{"*.0.0.1"}, recorded: true},
		"a provider's":  {variable: "OPENAI_BASE_URL=" + api.URL, recorded: true},
	} {
		p := newProxied(t, c.https, trust, c.variable)
		assert.Equal(t, "200 paid", p.do("POST "+api.URL+"/refunds", "12"), name)
		all, _ := p.exchanges()
		if c.recorded {
			require.Len(t, all, 1, name)
			assert.Equal(t, api.URL+"/refunds", all[0].URL, name)
			assert.Empty(t, p.recorder.done.Untouched, name)
		} else {
			assert.Empty(t, all, name)
			assert.Equal(t, []string{address}, p.recorder.done.Hosts(NotOpened), name)
			assert.Nil(t, p.recorder.done.Hosts(NotTrusted), name)
		}
		assert.NoFileExists(t, p.getenv("SSL_CERT_FILE"), "the trust ends with the run")
	}
}

func TestAModelCallIsKnownByItsPathOnAnyHost(t *testing.T) {
	api := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, plainReply) })
	p := newProxied(t, nil)
	p.do("POST "+api.URL+"/v1/chat/completions", question)
	p.do("POST "+api.URL+"/v1/messages", `{"to":"+1555","text":"Your refund is paid"}`)
	done := p.stop()
	assert.Equal(t, [2]int{1, 1}, [2]int{done.Calls, done.Requests})
}

func TestAClientThatRefusesTheCertificateIsPassedThroughFromThenOn(t *testing.T) {
	api, trust := serveTLS(t, paid)
	p := newProxied(t, []string{"*"}, trust)
	pinned := api.Client()
	transport := pinned.Transport.(*http.Transport)
	transport.Proxy = p.client.Transport.(*http.Transport).Proxy
	transport.TLSClientConfig.NextProtos = []string{"http/1.1"} // which makes it another kind of client

	assert.Equal(t, "failed", proxytest.Do(t, pinned, "GET "+api.URL, ""))
	assert.Eventually(t, func() bool { return proxytest.Do(t, pinned, "GET "+api.URL, "") == "200 paid" }, 10e9, 1e6)
	assert.Equal(t, "200 paid", p.do("GET "+api.URL+"/trusting", ""))
	all, _ := p.exchanges()
	require.Len(t, all, 1)
	assert.Equal(t, api.URL+"/trusting", all[0].URL)
	assert.Len(t, p.recorder.done.Hosts(NotTrusted), 1)
}

func TestAServerThatOnlyTheProgramTrustsIsLeftToIt(t *testing.T) {
	api, _ := serveTLS(t, paid)
	p := newProxied(t, []string{"*"})
	assert.Equal(t, "failed", p.do("GET "+api.URL, ""), "the gateway takes no certificate that the environment does not")
	p.client.Transport.(*http.Transport).TLSClientConfig.RootCAs.AddCert(api.Certificate())
	assert.Equal(t, "200 paid", p.do("GET "+api.URL, ""))
	assert.Len(t, p.stop().Hosts(NotTrusted), 1)
}

// tunnelTo returns a connection through p's proxy.
func (p *proxied) tunnelTo(address string) net.Conn {
	conn, err := net.Dial("tcp", p.address.String())
	require.NoError(p.t, err)
	p.t.Cleanup(func() { conn.Close() })
	conn, err = askForTunnel(conn, url.UserPassword(proxyUser, p.secret), address)
	require.NoError(p.t, err)
	return conn
}

func TestWhatComesThroughATunnel(t *testing.T) {
	t.Run("plain HTTP is recorded", func(t *testing.T) {
		api, p := serve(t, paid), newProxied(t, nil)
		conn := p.tunnelTo(api.Listener.Addr().String())
		_, _ = io.WriteString(conn, "GET /refunds HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n")
		answer, _ := io.ReadAll(conn)
		assert.Contains(t, string(answer), "paid")
		all, _ := p.exchanges()
		require.Len(t, all, 1)
		assert.Equal(t, api.URL+"/refunds", all[0].URL)
	})
	t.Run("a client of HTTP/2 alone reaches its server", func(t *testing.T) {
		api := httptest.NewUnstartedServer(nil)
		api.EnableHTTP2, api.Config.ErrorLog = true, silent
		api.StartTLS()
		defer api.Close()
		p := newProxied(t, []string{"*"})
		config := api.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
		config.ServerName, config.NextProtos = "127.0.0.1", []string{"h2"}
		require.NoError(t, tls.Client(p.tunnelTo(api.Listener.Addr().String()), config).Handshake())
		assert.Len(t, p.stop().Hosts(NotHTTP), 1)
	})
	t.Run("a WebSocket passes", func(t *testing.T) {
		api := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nframe")
		})
		p := newProxied(t, nil)
		conn := p.tunnelTo(api.Listener.Addr().String())
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: shop\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		answer, _ := io.ReadAll(conn)
		assert.Regexp(t, `(?s)^HTTP/1.1 101 .*frame$`, string(answer))
		conn.Close()
		assert.Len(t, p.stop().Hosts(NotHTTP), 1)
	})
}

func TestAServerThatIsDownIsNoAnswer(t *testing.T) {
	api := serve(t, paid)
	api.Close()
	p := newProxied(t, nil)
	assert.Equal(t, "failed", p.do("POST "+api.URL, ""))
	all, _ := p.exchanges()
	require.Len(t, all, 1)
	assert.Zero(t, all[0].Status)
	assert.NotEmpty(t, all[0].Error)
}

func TestARequestIsSentThoughTheProgramDoesNotWait(t *testing.T) {
	arrived := make(chan struct{})
	api := serve(t, func(http.ResponseWriter, *http.Request) { close(arrived) })
	p := newProxied(t, nil)
	defer p.stop()
	conn := p.tunnelTo(api.Listener.Addr().String())
	_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: 0\r\n\r\n")
	conn.Close()
	<-arrived
}

// companyProxy answers plain requests itself, and tunnels to one server whatever it is asked for.
func companyProxy(t *testing.T, server string) (address string, seen func() []string) {
	var mu sync.Mutex
	var requests []string
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "s3cret", proxyPassword(r))
		mu.Lock()
		requests = append(requests, r.Method+" "+r.Host)
		mu.Unlock()
		if r.Method != http.MethodConnect {
			_, _ = io.WriteString(w, "by the company")
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		target, err := net.Dial("tcp", server)
		if !assert.NoError(t, err) {
			return
		}
		defer target.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(client, target) //nolint:errcheck // it ends with the client
		_, _ = io.Copy(target, client)
	})
	return "http://ada:s3cret@" + proxy.Listener.Addr().String(), func() []string {
		mu.Lock()
		defer mu.Unlock()
		return requests
	}
}

func TestTheGatewayChainsToTheUsersProxy(t *testing.T) {
	plain := serve(t, paid)
	secure, trust := serveTLS(t, paid)
	plainAt, secureAt := plain.Listener.Addr().String(), secure.Listener.Addr().String()
	for name, c := range map[string]struct {
		https, variables []string
		direct           bool
	}{
		"untouched":           {variables: []string{"http_proxy", "https_proxy"}},
		"recorded":            {variables: []string{"HTTP_PROXY", "HTTPS_PROXY"}, https: []string{"*"}},
		"one for all":         {variables: []string{"ALL_PROXY"}},
		"a host that is left": {variables: []string{"ALL_PROXY"}, https: []string{"*"}, direct: true},
	} {
		company, seen := companyProxy(t, secureAt)
		environ := []string{trust}
		for _, variable := range c.variables {
			environ = append(environ, variable+"="+company)
		}
		want, wantSeen := "200 by the company", []string{"GET " + plainAt, "CONNECT " + secureAt}
		if c.direct {
			environ, want, wantSeen = append(environ, "NO_PROXY=lan, localhost"), "200 paid", nil
		}
		p := newProxied(t, c.https, environ...)
		assert.Empty(t, p.getenv("NO_PROXY"), name)
		assert.Equal(t, want, p.do("GET "+plain.URL, ""), name)
		assert.Equal(t, "200 paid", p.do("GET "+secure.URL, ""), name)
		assert.Equal(t, wantSeen, seen(), name)
		_, stored := p.exchanges()
		assert.NotContains(t, stored, "s3cret")
		p.recorder.upstream.secure().CloseIdleConnections()
	}
}

func TestWhichProxyLeadsToAHost(t *testing.T) {
	u := NewUpstream(Getenv([]string{"https_proxy=lower.test:1", "HTTPS_PROXY=upper.test:1", "NO_PROXY=.lan.test"}))
	for host, want := range map[string]string{"shop.test": "http://lower.test:1", "db.lan.test": "<nil>", "localhost:8000": "<nil>"} {
		through, err := u.proxyFor(t.Context(), &url.URL{Scheme: "https", Host: host})
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(through), host)
	}
}

func TestOnlyTheCommandCanUseTheProxy(t *testing.T) {
	api := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the server was reached") })
	p := newProxied(t, nil)
	defer p.stop()
	for _, line := range []string{"GET " + api.URL + "/", "CONNECT " + api.Listener.Addr().String()} {
		conn, err := net.Dial("tcp", p.address.String())
		require.NoError(t, err)
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: shop\r\nProxy-Authorization: %s\r\n\r\n", line, basicAuth(proxyUser, p.secret[1:]))
		status, _ := bufio.NewReader(conn).ReadString('\n')
		conn.Close()
		assert.Contains(t, status, " 407 ", line)
	}
}

func TestNoCredentialIsStored(t *testing.T) {
	secrets := []string{
		"in-a-header-1", "in-a-basic-pair-2", "in-the-query-00003", "short4", "in-a-form-5",
		"in-the-environment-6", "in-a-cookie-of-some-length-7", "set8", "in-a-response-header-9", "of-a-webhook-00010",
	}
	api := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Set-Cookie", "session="+secrets[7]+"; Path=/")
		w.Header().Set("X-Subject-Token", secrets[8])
		fmt.Fprint(w, "you sent ", r.Header, r.URL.Path, secrets[1:3], len(body))
	})
	p := newProxied(t, nil, "BOT_TOKEN="+secrets[5], "SLACK_WEBHOOK_URL=http://chat.test/T1/"+secrets[9])
	address := fmt.Sprintf("%s/bot%s/%s?key=%s&sig=%s&sort_key=order_00000000000001&token=blue", api.URL, secrets[5], secrets[9], secrets[2], secrets[3])
	basic := base64.StdEncoding.EncodeToString([]byte("ada:" + secrets[1]))
	got := p.do("POST "+address, "order=LN-44710&client_secret="+secrets[4],
		"Content-Type", "application/x-www-form-urlencoded", "X-Shop-Key", secrets[0], "Authorization", "Basic "+basic,
		"Cookie", "session="+secrets[6], "Idempotency-Key", "LN-44710")
	assert.Contains(t, got, secrets[0], "the program is given what the server said")

	all, stored := p.exchanges()
	for _, secret := range append(secrets, basic) {
		assert.NotContains(t, stored, secret)
	}
	assert.Equal(t, "order=LN-44710&client_secret="+Marker, all[0].Request)
	assert.Contains(t, all[0].URL, "&sort_key=order_00000000000001&token=blue")
}

// No connection is made: the rule is tested on the addresses alone.
func TestThePurposeOfARequest(t *testing.T) {
	for request, want := range map[string]Purpose{
		"http://169.254.169.254/latest/meta-data/iam/":           Credentials,
		"http://[fd00:ec2::254]/anything":                        Credentials,
		"http://metadata.google.internal:80/computeMetadata/v1/": Credentials,
		"http://127.0.0.1:8080/latest/api/token":                 Credentials,
		"https://oauth2.googleapis.com/token":                    Credentials,
		"https://sts.eu-west-1.amazonaws.com/":                   Credentials,
		"https://login.microsoftonline.com/t/oauth2/v2.0/token":  Credentials,
		"https://s3.eu-west-1.amazonaws.com/":                    Work,
		"https://metadata.shop.test/":                            Work,
		"https://shop.test/oauth2.googleapis.com/":               Work,
		`http://127.0.0.1:4318/v1/traces {"resourceSpans":[]}`:   Telemetry,
		`http://shop.test/v1/logs {"line":"refund paid"}`:        Work,
		"https://api.openai.com/v1/traces/ingest":                Telemetry,
		"https://api.anthropic.com/api/event_logging/batch":      Telemetry,
		"https://api.anthropic.com/v1/messages/count_tokens":     Work,
		"https://o1.ingest.us.sentry.io/api/2/envelope/":         Telemetry,
		"https://sentry.io/api/0/issues/":                        Work,
	} {
		address, body, _ := strings.Cut(request, " ")
		assert.Equal(t, want, purposeOf(httptest.NewRequest(http.MethodPost, address, nil), body), request)
	}
}

func TestTelemetryAndCredentialsPassUnrecorded(t *testing.T) {
	api, p := serve(t, paid), newProxied(t, nil)
	assert.Equal(t, "200 paid", p.do("POST "+api.URL+"/v1/traces", "\x0a\x00", "Content-Type", "application/x-protobuf"))
	assert.Equal(t, "200 paid", p.do("PUT "+api.URL+"/latest/api/token", ""))
	assert.Zero(t, p.stop().Requests)
}

func TestEachClientKeepsTheRootsThatItHad(t *testing.T) {
	company := filepath.Join(t.TempDir(), "company.pem")
	block := func(kind string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte("company")}))
	}
	saved := "\ufeff" + strings.ReplaceAll(block("CERTIFICATE")+block("PRIVATE KEY"), "\n", "\r\n")
	require.NoError(t, os.WriteFile(company, []byte(saved), 0o600))
	env, err := writeTrust(t.TempDir(), []byte("ours"), Getenv([]string{"REQUESTS_CA_BUNDLE=" + company}))
	require.NoError(t, err)
	system := string(systemRoots()) + "\n"
	for variable, before := range map[string]string{
		requestRoots: block("CERTIFICATE"), awsRoots: block("CERTIFICATE"), curlRoots: system, openSSLRoots: system, nodeRoots: "",
	} {
		roots, err := os.ReadFile(Getenv(env)(variable))
		require.NoError(t, err)
		assert.True(t, string(roots) == before+"ours", variable) //nolint:testifylint // Equal would print every root
	}
}

func TestOnlySIGTERMIsNoFailure(t *testing.T) {
	assert.Equal(t, []event.Outcome{event.Success, event.Failure, event.Ended, event.Failure},
		[]event.Outcome{Outcome(0), Outcome(1), Outcome(143), Outcome(137)})
}
