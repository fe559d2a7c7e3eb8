//go:build jaeger

package interop

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/offlinetest"
)

// collectorURL is as docs/keep/collector.yaml has it. The tests have a network of their own.
const collectorURL = "http://127.0.0.1:4318"

func startCollector(t *testing.T, env []string) *exec.Cmd {
	return startService(t, "COLLECTOR", env, "--config", "../../../docs/keep/collector.yaml", "--set", "service.telemetry.metrics.level=none")
}

func fleetTrace(n int) string { return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, n))) }

// sendSpans sends one span, and a log record that lies in it, for each of some
// traces. The first span of a trace is its root.
func sendSpans(t *testing.T, firstTrace, traces, span int) {
	var spans, logs []string
	for n := firstTrace; n < firstTrace+traces; n++ {
		ids := fmt.Sprintf(`"traceId":%q,"spanId":"%016x"`, fleetTrace(n), span)
		now := time.Now().UnixNano()
		spans = append(spans, fmt.Sprintf(`{%s,"parentSpanId":"%016x","name":"step %d","startTimeUnixNano":"%d","endTimeUnixNano":"%d"}`,
			ids, min(span-1, 1), span, now-1e6, now))
		logs = append(logs, fmt.Sprintf(`{%s,"timeUnixNano":"%d","body":{"stringValue":"done"}}`, ids, now))
	}
	const resource = `"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}}]}`
	for path, body := range map[string]string{
		"/v1/traces": `{"resourceSpans":[{` + resource + `,"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}]}`,
		"/v1/logs":   `{"resourceLogs":[{` + resource + `,"scopeLogs":[{"logRecords":[` + strings.Join(logs, ",") + `]}]}]}`,
	} {
		resp, err := http.Post(collectorURL+path, "application/json", strings.NewReader(body))
		if assert.NoError(t, err) {
			assert.Equal(t, http.StatusOK, resp.StatusCode)
			resp.Body.Close()
		}
	}
}

// shard is one recorder of a fleet.
type shard struct {
	*catalog.Store
	address        string
	serve, forward *exec.Cmd
}

func (r *shard) size() int64 {
	size, _ := r.SignedSize() // there is no store until the first write
	return size
}

func TestFleetLosesNothingWhenARecorderIsKilled(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	const traces, spansPerTrace, tracesPerRequest, senders = 300, 9, 20, 3
	jaegerOTLP, jaegerQuery := freeAddress(t), freeAddress(t)
	startJaeger(t, jaegerOTLP, jaegerQuery)

	env := []string{"COLLECTOR_QUEUE=" + t.TempDir()}
	var fleet []*shard
	start := func(r *shard) { r.serve, _, _ = startServeProcess(t, r.Dir(), "--listen", r.address) }
	forward := func(r *shard) []string {
		return []string{"--home", r.Dir(), "forward", "--endpoint", "http://" + jaegerOTLP}
	}
	for i := 1; i <= 3; i++ {
		r := &shard{Store: catalog.New(t.TempDir()), address: fmt.Sprintf("127.0.0.1:500%d", i)}
		token := strings.TrimSpace(output(t, traceforge, "--home", r.Dir(), "token", "add", "collector", "--role", "record"))
		env = append(env, fmt.Sprintf("RECORDER_%d_URL=http://%s", i, r.address), fmt.Sprintf("RECORDER_%d_TOKEN=%s", i, token))
		start(r)
		r.forward = exec.CommandContext(t.Context(), traceforge, append(forward(r), "--follow")...)
		r.forward.Stderr = t.Output()
		require.NoError(t, r.forward.Start())
		fleet = append(fleet, r)
	}
	startCollector(t, env)

	// In each round every sender has one span of every trace. The roots come last.
	round := func(n int, midway func()) {
		var sending sync.WaitGroup
		for sender := range senders {
			sending.Go(func() {
				for first := 0; first < traces; first += tracesPerRequest {
					if sendSpans(t, first, tracesPerRequest, spansPerTrace-n*senders-sender); sender == 0 && first == 7*tracesPerRequest {
						midway()
					}
				}
			})
		}
		sending.Wait()
	}
	const patience, poll = 3 * time.Minute, 20 * time.Millisecond
	victim := fleet[1]
	round(0, func() {})
	require.Eventually(t, func() bool { return victim.size() > 0 }, patience, poll)
	round(1, func() { assert.NoError(t, victim.serve.Process.Kill()) })
	_ = victim.serve.Wait()
	atDeath := victim.size()
	start(victim)
	round(2, func() {})

	const events = 2 * traces * spansPerTrace
	require.Eventually(t, func() bool { return fleet[0].size()+fleet[1].size()+fleet[2].size() >= events }, patience, poll)
	t.Logf("the stores hold %d, %d and %d events; the second was killed at %d", fleet[0].size(), victim.size(), fleet[2].size(), atDeath)

	homes, copies := map[string]*shard{}, map[string]int{}
	for _, r := range fleet {
		require.NoError(t, r.forward.Process.Signal(syscall.SIGTERM))
		require.NoError(t, r.forward.Wait())
		output(t, traceforge, forward(r)...) // whatever was still to go
		assert.Contains(t, output(t, traceforge, "--home", r.Dir(), "audit"), "SOUND")
		for e, err := range r.Log(0) {
			require.NoError(t, err)
			require.Empty(t, e.Faults)
			require.Equal(t, "collector", e.Sender)
			require.Contains(t, []*shard{nil, r}, homes[e.TraceID], "a trace lies in one store")
			homes[e.TraceID] = r
			copies[e.TraceID+" "+e.SpanID+" "+e.ParentID]++
			if e.SpanID != "" {
				found, edges := searchJaeger(t, jaegerQuery, "shop", e.Hash)
				require.Equal(t, e.TraceID, found)
				require.Contains(t, edges, "step 1 > step 2")
			}
		}
	}
	assert.Len(t, copies, events)
	for key, n := range copies {
		require.Equal(t, 1, n, key)
	}
}

func TestFleetsFilesAreImported(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	for _, gate := range []string{"-", "+"} { // with it, the whole file is one stream of zstd
		folder := t.TempDir()
		config := []byte("receivers: {otlp: {protocols: {http: {endpoint: 127.0.0.1:4318}}}}\nexporters:\n")
		files := map[string]string{
			"json": "", "proto": "format: proto", "json-zstd": "compression: zstd", "proto-zstd": "format: proto, compression: zstd",
		}
		for name, options := range files {
			config = fmt.Appendf(config, "  file/%s: {path: %q, %s}\n", name, filepath.Join(folder, name), options)
		}
		config = append(config, "service:\n  telemetry: {metrics: {level: none}}\n  pipelines:\n"+
			"    traces: &all {receivers: [otlp], exporters: [file/json, file/proto, file/json-zstd, file/proto-zstd]}\n    logs: *all\n"...)
		path := filepath.Join(folder, "collector.yaml")
		require.NoError(t, os.WriteFile(path, config, 0o600))
		collector := startService(t, "COLLECTOR", nil, "--config", path, "--feature-gates="+gate+"exporter.file.nativeCompression")
		for span := 1; span <= 3; span++ {
			sendSpans(t, 0, 5, span)
		}
		require.NoError(t, collector.Process.Signal(syscall.SIGTERM))
		require.NoError(t, collector.Wait())

		home := t.TempDir()
		assert.Contains(t, output(t, traceforge, "--home", home, "import", filepath.Join(folder, "json")), "15 new spans and 15 log records")
		for name := range files {
			assert.Contains(t, output(t, traceforge, "--home", home, "import", filepath.Join(folder, name)), "0 new spans, 30 already stored", name)
		}
	}
}
