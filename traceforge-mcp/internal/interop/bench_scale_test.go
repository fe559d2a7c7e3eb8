//go:build interop && linux

package interop

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/pipetest"
)

// spansFile writes so many spans as one JSON document.
func spansFile(b *testing.B, spans, perTrace int) string {
	return prepared(b, fmt.Sprintf("spans-%d-by-%d.json", spans, perTrace), func(path string) {
		f, err := os.Create(path)
		require.NoError(b, err)
		require.NoError(b, writeSpans(f, 0, spans, perTrace))
		require.NoError(b, f.Close())
	})
}

// atBothSizes runs a command on a store of a tenth of the size and on one of the
// full size, and reports how it grows.
func atBothSizes(b *testing.B, name string, homes [2]string, args func(size int) []string) {
	var secs, mb [2]float64
	for i, size := range []int{*benchEvents / 10, *benchEvents} {
		secs[i], mb[i] = measure(b, 0, append([]string{"--home", homes[i]}, args(size)...)...)
	}
	report(b, name, map[string]float64{"s": secs[1], "x-time-at-a-tenth": secs[1] / secs[0], "MB-at-a-tenth": mb[0], "MB": mb[1]})
}

// firstTrace is the id that writeSpans gives its first, and oldest, trace.
var firstTrace = fmt.Sprintf("%032x", 1)

// BenchmarkManyTraces uses stores whose traces have ten events each.
func BenchmarkManyTraces(b *testing.B) {
	homes := [2]string{b.TempDir(), b.TempDir()}
	atBothSizes(b, "import", homes, func(size int) []string { return []string{"import", spansFile(b, size, 10)} })
	atBothSizes(b, "first-read", homes, func(int) []string { return []string{"stats"} })
	report(b, "disk", map[string]float64{"B/event": 1e6 * folderMB(b, homes[1]) / float64(*benchEvents)})
	atBothSizes(b, "audit", homes, func(int) []string { return []string{"audit"} })

	small, large := pipetest.Start(b, traceforge, "--home", homes[0]), pipetest.Start(b, traceforge, "--home", homes[1])
	byAgent := `{"name":"search_traces","arguments":{"agent_id":"agent-7"}}`
	compare := func(name string, atSmall, atLarge func()) {
		b.Run(name, func(b *testing.B) {
			ms := medians(301, atSmall, atLarge)
			b.ReportMetric(ms[1], "ms")
			b.ReportMetric(ms[1]/ms[0], "x-time-at-a-tenth")
		})
	}
	for _, r := range []struct{ name, method, params string }{
		{"search-agent", "tools/call", byAgent},
		{"search-status", "tools/call", `{"name":"search_traces","arguments":{"status":"failure"}}`},
		{"recent", "resources/read", `{"uri":"traces://recent"}`},
		{"stats", "resources/read", `{"uri":"traces://stats"}`},
		{"get-trace", "tools/call", fmt.Sprintf(`{"name":"get_trace","arguments":{"trace_id":%q}}`, firstTrace)},
	} {
		compare(r.name, request(b, small, r.method, r.params), request(b, large, r.method, r.params))
	}
	compare("write", toolCall(b, small, "trace_tool_call", newWrite(b, small)), toolCall(b, large, "trace_tool_call", newWrite(b, large)))

	b.Run("query-oldest-id", func(b *testing.B) {
		ms := medians(3, func() {
			found, err := large.Call("search_traces", `{"query":"LN-0000003"}`)
			require.NoError(b, err)
			require.Contains(b, found, firstTrace)
		}, request(b, large, "tools/call", byAgent))
		b.ReportMetric(ms[0], "ms")
		b.ReportMetric(ms[0]/ms[1], "x-search-agent")
	})
	b.Run("erase", func(b *testing.B) {
		besideAWriter(b, large, "--home", homes[1], "erase", firstTrace, "--reason", "benchmark", "--yes")
	})
	b.Run("prune-all", func(b *testing.B) {
		besideAWriter(b, large, "--home", homes[1], "prune", "--older-than", "1s", "--force", "--yes")
	})
	b.Run("compact", func(b *testing.B) {
		b.ReportMetric(folderMB(b, homes[1]), "disk-MB-before")
		besideAWriter(b, large, "--home", homes[1], "compact")
		b.ReportMetric(folderMB(b, homes[1]), "disk-MB-after")
	})
}

// besideAWriter times a command, and the longest that a write waits meanwhile.
func besideAWriter(b *testing.B, server *pipetest.Server, args ...string) {
	arguments, stop, longest := newWrite(b, server), make(chan struct{}), make(chan float64)
	go func() {
		wait := 0.0
		for tick := time.Tick(10 * time.Millisecond); ; {
			select {
			case <-stop:
				longest <- wait
				return
			case <-tick:
				wait = max(wait, seconds(func() {
					_, err := server.Call("trace_tool_call", arguments)
					assert.NoError(b, err)
				}))
			}
		}
	}()
	secs, mb := measure(b, 0, args...)
	close(stop)
	b.ReportMetric(secs, "s")
	b.ReportMetric(mb, "MB")
	b.ReportMetric(1000*<-longest, "ms-longest-write")
}

// BenchmarkOneLongTrace uses stores that hold a single trace.
func BenchmarkOneLongTrace(b *testing.B) {
	homes := [2]string{b.TempDir(), b.TempDir()}
	atBothSizes(b, "import", homes, func(size int) []string { return []string{"import", spansFile(b, size, size)} })
	atBothSizes(b, "first-read", homes, func(int) []string { return []string{"stats"} })
	atBothSizes(b, "export", homes, func(int) []string { return []string{"export", firstTrace, "-o", os.DevNull} })
	atBothSizes(b, "erase", homes, func(int) []string { return []string{"erase", firstTrace, "--reason", "benchmark", "--yes"} })
}

// BenchmarkListAfterOneMoreEvent compares a run with one that is ten times as long.
func BenchmarkListAfterOneMoreEvent(b *testing.B) {
	const oneTrace, rounds = 1e9, 15
	homes, sizes, more := [2]string{b.TempDir(), b.TempDir()}, [2]int{2000, 20_000}, filepath.Join(b.TempDir(), "more.json")
	var secs [2]float64
	for round := range 1 + rounds {
		for i, home := range homes {
			first, end := 0, sizes[i]+round
			if round > 0 {
				first = end - 1
			}
			var spans bytes.Buffer
			require.NoError(b, writeSpans(&spans, first, end, oneTrace))
			require.NoError(b, os.WriteFile(more, spans.Bytes(), 0o600))
			measure(b, 0, "--home", home, "import", more)
			if took, _ := measure(b, 0, "--home", home, "list"); round > 0 {
				secs[i] += took / rounds
			}
		}
	}
	report(b, "list", map[string]float64{"ms": 1e3 * secs[1], "x-time-at-a-tenth": secs[1] / secs[0]})
}

// BenchmarkUpgrade uses a store that the released program has written.
func BenchmarkUpgrade(b *testing.B) {
	released := tool(b, releasedProgram)
	original := prepared(b, fmt.Sprint("format-1-", *benchEvents), func(home string) {
		measureCommand(b, 0, exec.Command(released, "--home", home, "import", spansFile(b, *benchEvents, 10)))
	})
	home, saved := b.TempDir(), filepath.Join(b.TempDir(), "checkpoint")
	require.NoError(b, os.CopyFS(home, os.DirFS(original)))
	output(b, "sync")
	require.NoError(b, os.WriteFile(saved, []byte(output(b, released, "--home", home, "checkpoint")), 0o600))

	report(b, "first-hook", map[string]float64{"s": seconds(hooks(b, traceforge, home))})
	b.Run("compact", func(b *testing.B) {
		b.ReportMetric(folderMB(b, home), "disk-MB-before")
		besideAWriter(b, pipetest.Start(b, traceforge, "--home", home), "--home", home, "compact")
		b.ReportMetric(folderMB(b, home), "disk-MB-after")
	})
	require.Contains(b, output(b, traceforge, "--home", home, "list", "-n", "100"), "bench", "the hook was stored")
	require.Contains(b, output(b, traceforge, "--home", home, "audit", "--checkpoint", saved), "SOUND")
}
