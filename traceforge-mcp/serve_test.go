//go:build unix

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// TestServeAsItSays does what serve prints, and stops it in mid-request.
func TestServeAsItSays(t *testing.T) {
	home := filepath.Join(t.TempDir(), "it's a home")
	var banner, log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "traceforge-mcp", "serve", "--listen", "127.0.0.1:0", "--home", home)
	cmd.Env, cmd.Stderr = append(os.Environ(), "TRACEFORGE_TOKEN="), &log
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	for lines := bufio.NewScanner(stdout); !strings.Contains(banner.String(), "OTLP_HEADERS") && lines.Scan(); {
		fmt.Fprintln(&banner, lines.Text())
	}
	printed := func(pattern string) string {
		match := regexp.MustCompile(pattern).FindStringSubmatch(banner.String())
		require.NotNil(t, match, "%s in:\n%s", pattern, &banner)
		return match[1]
	}
	header, err := exec.Command("sh", "-c", printed(`(export .*HEADERS.*)`)+`; printf %s "$OTEL_EXPORTER_OTLP_HEADERS"`).Output()
	require.NoError(t, err)
	token, found := strings.CutPrefix(string(header), "Authorization=Bearer%20")
	require.True(t, found)

	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	page, err := (&http.Client{Jar: jar}).Get(printed(`Viewer +(\S+)`))
	require.NoError(t, err)
	defer page.Body.Close()
	assert.Equal(t, http.StatusOK, page.StatusCode)
	assert.Equal(t, "/", page.Request.URL.RequestURI())

	const traceID = "0af7651916cd43dd8448eb211c80319c"
	secret := "sk-ant-api03-" + strings.Repeat("aB3", 30)
	body := `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"` + traceID + `","spanId":"b7ad6b7169203331",
		"attributes":[{"key":"input.value","value":{"stringValue":"use ` + secret + `"}}]}]}]}]}`
	address := printed(`Listening on (127\.0\.0\.1:[1-9]\d*)`)
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	status := func() int {
		resp, err := http.ReadResponse(replies, nil)
		require.NoError(t, err)
		defer resp.Body.Close()
		return resp.StatusCode
	}
	idle, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer idle.Close()
	fmt.Fprintf(idle, "HEAD / HTTP/1.1\r\nHost: %s\r\n\r\n", address)
	_, err = idle.Read(make([]byte, 1))
	require.NoError(t, err)
	fmt.Fprintf(conn, "POST /v1/traces HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
		"Content-Length: %d\r\nExpect: 100-continue\r\n\r\n", address, token, len(body))
	require.Equal(t, http.StatusContinue, status())

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	_, _ = io.Copy(io.Discard, idle) // until the drain closes it
	fmt.Fprint(conn, body)
	assert.Equal(t, http.StatusOK, status())
	require.NoError(t, cmd.Wait())

	stored := storetest.Records(t, catalog.New(home), traceID)[0]
	assert.NotContains(t, fmt.Sprint(stored.Content), secret)
	assert.Positive(t, stored.Redactions)
	assert.NotContains(t, banner.String()+log.String(), token)
}
