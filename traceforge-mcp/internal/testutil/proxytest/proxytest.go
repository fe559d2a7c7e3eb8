// Package proxytest lets a test be the program behind a gateway.
package proxytest

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Client returns a client that takes its proxy and its roots from an environment, for
// loopback too, as Python's clients do. It sends nothing anywhere else.
func Client(t testing.TB, getenv func(string) string) *http.Client {
	proxy, err := url.Parse(getenv("https_proxy"))
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1", proxy.Hostname())
	certificates, err := os.ReadFile(getenv("NODE_EXTRA_CA_CERTS")) // the smallest of the files
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(certificates))
	transport := &http.Transport{
		Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true, MaxIdleConnsPerHost: 16,
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// Do sends a request such as "GET http://host/", with a header given as names and values
// by turns. It returns the status and the body, or "failed" if they did not come whole.
func Do(t testing.TB, client *http.Client, request, body string, header ...string) string {
	method, address, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	if !assert.NoError(t, err) {
		return ""
	}
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := client.Do(r)
	if err != nil {
		return "failed"
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return "failed"
	}
	return fmt.Sprint(response.StatusCode, " ", string(answer))
}
