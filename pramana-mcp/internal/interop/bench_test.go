//go:build interop

package interop

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/testkit"
)

// requestTime is what Pramana's makers measured for one request to their service.
const requestTime = 114 * time.Millisecond

// rounds is how many timings each figure is the median of.
const rounds = 5

// medians takes the measures in turn, so that each meets the same load.
func medians(b *testing.B, measures ...func() time.Duration) []time.Duration {
	b.Helper()
	timings := make([][]time.Duration, len(measures))
	for b.Loop() {
		for range rounds {
			for i, measure := range measures {
				timings[i] = append(timings[i], measure())
			}
		}
	}
	b.ReportMetric(0, "ns/op") // a loop's own time means nothing here
	var middles []time.Duration
	for _, each := range timings {
		slices.Sort(each)
		middles = append(middles, each[len(each)/2])
	}
	return middles
}

func reportBeside(b *testing.B, measure func(program string) func() time.Duration) {
	b.Helper()
	times := medians(b, measure(ours), measure(original(b)))
	b.ReportMetric(times[0].Seconds()*1000, "ours-ms")
	b.ReportMetric(times[1].Seconds()*1000, "python-ms")
	b.ReportMetric(float64(times[1])/float64(times[0]), "x-as-fast")
}

// listModelDiffs times a call that must open every trace of an account.
func listModelDiffs(b *testing.B, program string, traces int) func() time.Duration {
	b.Helper()
	api := startAPI(b, standin.Fleet(traces, time.Minute), standin.Options{Latency: requestTime})
	server := testkit.Start(b, program, api.Env()...).Initialize()
	return func() time.Duration {
		begin := time.Now()
		result := server.Call("list_model_diffs", `{"limit":100}`)
		took := time.Since(begin)
		require.Equal(b, traces, decode[int](b, decode[object](b, result.Structured)["count"]))
		return took
	}
}

// The targets are under 600 ms, and at least 4 times as fast.
func BenchmarkListModelDiffs20Traces(b *testing.B) {
	reportBeside(b, func(program string) func() time.Duration { return listModelDiffs(b, program, 20) })
}

// The target is under 2,000 ms. The original never opens more than 20.
func BenchmarkListModelDiffs100Traces(b *testing.B) {
	b.ReportMetric(medians(b, listModelDiffs(b, ours, 100))[0].Seconds()*1000, "ours-ms")
}

// The target is at least 20 times as fast.
func BenchmarkStartToFirstReply(b *testing.B) {
	env := startAPI(b, standin.Sample(), standin.Options{}).Env()
	reportBeside(b, func(program string) func() time.Duration {
		return func() time.Duration {
			begin := time.Now()
			server := testkit.Start(b, program, env...).Initialize()
			took := time.Since(begin)
			server.Stdin.Close()
			server.Wait()
			return took
		}
	})
}
