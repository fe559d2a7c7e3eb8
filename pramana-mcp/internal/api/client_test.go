package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
)

func start(t *testing.T, account *standin.Account, options standin.Options) (*standin.Server, *Client) {
	t.Helper()
	server := standin.Start(account, options)
	t.Cleanup(server.Close)
	return server, New(Config{URL: server.URL, Key: standin.Key, RetryWait: time.Microsecond})
}

func TestTransientFaultsAreRetried(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{
		"429":              standin.Throttle("0"),
		"502":              standin.HTML(502),
		"503":              standin.Status(503, "restarting"),
		"504":              standin.HTML(504),
		"dropped":          standin.Drop,
		"dropped mid-body": standin.DropMidBody,
	} {
		t.Run(name, func(t *testing.T) {
			server, client := start(t, standin.Sample(), standin.Options{})
			server.Fail("/whoami", 3, fault)
			who, err := client.Whoami(t.Context())
			require.NoError(t, err)
			assert.Equal(t, Identity{TenantID: "stand-in", Role: "engineer"}, who)
			assert.Len(t, server.Traffic().Requests, 4)
		})
	}
}

func TestFailuresSayWhatToDo(t *testing.T) {
	for name, test := range map[string]struct {
		fault    http.HandlerFunc
		want     string
		requests int
	}{
		"wrong key":    {standin.Status(401, "unknown key "+standin.Key), `401 Unauthorized \("unknown key \[API key\]"\).*Settings → API keys`, 1},
		"wrong role":   {standin.Status(403, "no"), "403 Forbidden.*engineer or admin", 1},
		"wrong path":   {standin.Status(404, "no route"), "404 Not Found.*PRAMANA_API_URL", 1},
		"server error": {standin.Status(500, "\x1b[2Jboom"), `500 Internal Server Error \("\\x1b\[2Jboom"\); try again later`, 1},
		"outage":       {standin.HTML(503), "503 Service Unavailable; try again later", 1 + maxRetries},
		"drops":        {standin.Drop, "cannot reach .*check PRAMANA_API_URL", 1 + maxRetries},
		"HTML":         {standin.HTML(200), "200 OK with an HTML page.*PRAMANA_API_URL", 1},
		"HTML 404":     {standin.HTML(404), "404 Not Found with an HTML page.*PRAMANA_API_URL", 1},
		"empty":        {standin.Body(200, ""), "something other than JSON", 1},
		"other JSON":   {standin.Body(200, `{"tenant_id":[]}`), `unexpected shape at "/tenant_id"`, 1},
		"no tenant":    {standin.Body(200, `{}`), "names no tenant", 1},
		"oversized":    {standin.Endless, "over the limit of 64 MiB", 1},
		"loop":         {http.RedirectHandler("/api/v1/whoami", http.StatusFound).ServeHTTP, "redirects in a loop", 1 + maxRedirects},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := start(t, standin.Sample(), standin.Options{})
			server.Fail("/whoami", standin.Always, test.fault)
			_, err := client.Whoami(t.Context())
			require.Error(t, err)
			assert.Regexp(t, test.want, err.Error())
			assert.NotContains(t, err.Error(), standin.Key)
			assert.Len(t, server.Traffic().Requests, test.requests)
		})
	}
}

func TestDeadHost(t *testing.T) {
	// The near end of a connection is a port that is ours, and is not listening.
	server, _ := start(t, standin.Sample(), standin.Options{})
	base, err := url.Parse(server.URL)
	require.NoError(t, err)
	conn, err := net.Dial("tcp", base.Host)
	require.NoError(t, err)
	defer conn.Close()

	_, err = New(Config{URL: "http://" + conn.LocalAddr().String(), Key: standin.Key}).Whoami(t.Context())
	require.Error(t, err)
	assert.Regexp(t, "cannot reach http://127.*refused.*check PRAMANA_API_URL", err.Error())
}

func TestALongRetryAfterHoldsBackEveryRequest(t *testing.T) {
	server, client := start(t, standin.Sample(), standin.Options{})
	server.Fail("/whoami", 1, standin.Throttle("3600"))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	_, err := client.Whoami(ctx)
	assert.ErrorContains(t, err, "try again in 1h")
	_, err = client.Baselines(ctx)
	assert.ErrorContains(t, err, "limiting requests")
	assert.Len(t, server.Traffic().Requests, 1)
}

func TestRedirects(t *testing.T) {
	server, client := start(t, standin.Sample(), standin.Options{})
	other, _ := start(t, standin.Sample(), standin.Options{})

	server.Fail("/whoami", 1, http.RedirectHandler(server.URL+"/v1/whoami?moved", http.StatusTemporaryRedirect).ServeHTTP)
	_, err := client.Whoami(t.Context())
	require.NoError(t, err, "a redirect within the origin is followed")

	server.Fail("/whoami", 1, http.RedirectHandler(other.URL+"/v1/whoami?key="+standin.Key, http.StatusFound).ServeHTTP)
	_, err = client.Whoami(t.Context())
	require.ErrorContains(t, err, "where the key was not sent")
	assert.NotContains(t, err.Error(), standin.Key)
	assert.Empty(t, other.Traffic().Requests)
}

func TestAnEchoedKeyIsMasked(t *testing.T) {
	var escaped strings.Builder
	for _, r := range standin.Key {
		fmt.Fprintf(&escaped, `\u%04x`, r)
	}
	server, client := start(t, standin.Sample(), standin.Options{})
	server.Fail("/payloads", 1, standin.Body(200, `{"e":{"`+standin.Key+`":"Bearer `+escaped.String()+`"}}`))
	payloads, err := client.Payloads(t.Context(), "trip-osaka")
	require.NoError(t, err)
	assert.JSONEq(t, `{"[API key]":"Bearer [API key]"}`, string(payloads["e"]))

	// The key straddles the point at which a long message is cut.
	server.Fail("/whoami", 1, standin.Status(500, strings.Repeat("x", 280)+url.QueryEscape(standin.Key)))
	_, err = client.Whoami(t.Context())
	assert.ErrorContains(t, err, "x[API key]")
}

func TestAnIDStaysOneSegmentUnderTheBasePath(t *testing.T) {
	for id, segment := range map[string]string{
		"a/b": "a%2Fb", "a?b#c": "a%3Fb%23c", "..": "%2E%2E", "../whoami": "..%2Fwhoami", "50% 急": "50%25%20%E6%80%A5",
	} {
		var account standin.Account
		account.Add(standin.Trace{ID: id, Steps: []standin.Step{{}}})
		server, _ := start(t, &account, standin.Options{})

		events, err := New(Config{URL: " " + server.URL + "/\n", Key: standin.Key + "\n"}).Events(t.Context(), id)
		require.NoError(t, err, id)
		assert.Len(t, events, 1)
		assert.Equal(t, []string{"GET /api/v1/traces/" + segment}, server.Traffic().Requests)
	}
}

func TestUnusableSettingsSendNothing(t *testing.T) {
	server, _ := start(t, standin.Sample(), standin.Options{})
	host := strings.TrimPrefix(server.URL, "http://")
	for config, want := range map[Config]string{
		{URL: server.URL}:                                   "PRAMANA_API_KEY is not set",
		{URL: server.URL, Key: "Bearer secret"}:             "set it to the key alone",
		{URL: host, Key: standin.Key}:                       "PRAMANA_API_URL is not usable",
		{URL: "http://me:secret@" + host, Key: standin.Key}: "PRAMANA_API_URL is not usable",
		{URL: server.URL + "?secret", Key: standin.Key}:     "PRAMANA_API_URL is not usable",
	} {
		_, err := New(config).Whoami(t.Context())
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
	}
	assert.Empty(t, server.Traffic().Requests)
}

func TestRequestsShareEightConnections(t *testing.T) {
	server, client := start(t, standin.Sample(), standin.Options{})
	// The first eight are held until all eight are open.
	var arrived, callers sync.WaitGroup
	arrived.Add(MaxInFlight)
	server.Fail("/baselines", MaxInFlight, func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		standin.Body(200, "[]")(w, r)
	})
	for range 100 {
		callers.Go(func() {
			_, err := client.Baselines(t.Context())
			assert.NoError(t, err)
		})
	}
	callers.Wait()
	assert.Equal(t, MaxInFlight, server.Traffic().Peak)
	assert.Equal(t, MaxInFlight, server.Traffic().Connections)
}

func TestNumbersMayBeStringsOrNull(t *testing.T) {
	server, client := start(t, standin.Sample(), standin.Options{})
	server.Fail("/divergences", 1, standin.Body(200,
		`[{"call_site_ordinal":"9007199254740993"},{"call_site_ordinal":2.0},{"call_site_ordinal":null,"new":1.50}]`))
	rows, err := client.Divergences(t.Context(), "trip-osaka")
	require.NoError(t, err)
	require.Len(t, rows, 3)
	assert.Equal(t, []Int{9007199254740993, 2, 0}, []Int{rows[0].Fields.Ordinal, rows[1].Fields.Ordinal, rows[2].Fields.Ordinal})
	assert.Contains(t, string(rows[2].JSON), `"new":1.50`)
}
