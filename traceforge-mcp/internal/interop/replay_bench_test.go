//go:build interop && linux

package interop

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/proxytest"
)

// BenchmarkGateway measures what `run` adds to the time until a stream's first byte,
// while it records. The target is under 3 ms.
func BenchmarkGateway(b *testing.B) {
	const calls, answerTime = 200, 20 * time.Millisecond
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"Hello\"}}]}\n\n")
		w.(http.Flusher).Flush()
		time.Sleep(answerTime)
		fmt.Fprint(w, "data: [DONE]\n\n")
	}))
	defer provider.Close()

	// The program only tells its gateway's address, and waits.
	run := exec.Command(traceforge, "--home", b.TempDir(), "run", "--", "sh", "-c", `echo "$OPENAI_BASE_URL"; cat`)
	run.Env = append(os.Environ(), modeltest.Environment(provider.URL)...)
	stdin, err := run.StdinPipe()
	require.NoError(b, err)
	stdout, err := run.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, run.Start())
	defer func() {
		stdin.Close()
		require.NoError(b, run.Wait())
	}()
	gateway, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(b, err)

	for _, kB := range []int{4, 400} {
		body := `{"model":"gpt-4o","stream":true,"messages":[{"role":"user","content":"` + strings.Repeat("some words", kB*100) + `"}]}`
		firstByteMS := func(base string) (median, p99 float64) {
			times := make([]float64, calls)
			for i := range times {
				start := time.Now()
				response, err := http.Post(base+"/chat/completions", "application/json", strings.NewReader(body))
				require.NoError(b, err)
				_, err = io.ReadFull(response.Body, make([]byte, 1))
				times[i] = time.Since(start).Seconds() * 1000
				require.NoError(b, err)
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
			slices.Sort(times)
			return times[calls/2], times[calls*99/100]
		}
		direct, directP99 := firstByteMS(provider.URL + "/v1")
		through, throughP99 := firstByteMS(strings.TrimSpace(gateway))
		report(b, fmt.Sprintf("%dkB", kB), map[string]float64{"direct-ms": direct, "added-ms": through - direct, "added-p99-ms": throughP99 - directP99})
	}
}

// BenchmarkProxy measures what `run` adds to a tool's request of 4 kB with an answer of
// 4 kB, while it records. The target is under 3 ms.
func BenchmarkProxy(b *testing.B) {
	const requests, answerTime = 200, 10 * time.Millisecond
	body := `{"note":"` + strings.Repeat("some words", 400) + `"}`
	api := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		time.Sleep(answerTime)
		fmt.Fprint(w, body)
	})
	plain, recorded, untouched := httptest.NewServer(api), httptest.NewTLSServer(api), httptest.NewTLSServer(api)
	roots := filepath.Join(b.TempDir(), "roots.pem")
	require.NoError(b, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: recorded.Certificate().Raw}), 0o600))

	// The program only tells its environment, and waits.
	run := exec.Command(traceforge, "--home", b.TempDir(), "run", "--https", recorded.Listener.Addr().String(),
		"--", "sh", "-c", `echo "$https_proxy $NODE_EXTRA_CA_CERTS"; cat`)
	run.Env = []string{"PATH=" + os.Getenv("PATH"), "NODE_EXTRA_CA_CERTS=" + roots}
	stdin, err := run.StdinPipe()
	require.NoError(b, err)
	stdout, err := run.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, run.Start())
	defer func() {
		stdin.Close()
		require.NoError(b, run.Wait())
	}()
	var proxy, trusted string
	_, err = fmt.Fscan(stdout, &proxy, &trusted)
	require.NoError(b, err)
	through := proxytest.Client(b, func(name string) string {
		return map[string]string{"https_proxy": proxy, "NODE_EXTRA_CA_CERTS": trusted}[name]
	})

	for name, server := range map[string]*httptest.Server{"http": plain, "https": recorded, "untouched": untouched} {
		ms := func(client *http.Client) float64 {
			start := time.Now()
			require.Equal(b, "200 "+body, proxytest.Do(b, client, "POST "+server.URL+"/refunds", body))
			return time.Since(start).Seconds() * 1000
		}
		added := make([]float64, requests)
		for i := range added {
			added[i] = ms(through) - ms(server.Client())
		}
		first := added[0]
		slices.Sort(added)
		report(b, name, map[string]float64{"added-ms": added[requests/2], "added-first-ms": first})
		server.Close()
	}
}
