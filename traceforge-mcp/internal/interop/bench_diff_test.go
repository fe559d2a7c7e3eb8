//go:build interop && linux

package interop

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

const diffSteps = 5000

// recordDiffRun records tool calls with results of about 500 bytes. The first
// of step's numbers decides the call, and the second its result.
func recordDiffRun(b *testing.B, st *catalog.Store, id string, step func(i int) (call, result int)) {
	drafts := make([]event.Draft, diffSteps)
	for i := range drafts {
		call, result := step(i)
		drafts[i] = event.Draft{
			Event: event.Event{TraceID: id, Kind: event.ToolCall, Channel: event.MCP, Tool: fmt.Sprint("tool_", call%13), Status: event.OK},
			Content: event.Content{
				Input:  fmt.Sprintf(`{"order":{"id":"A-%d","fields":["total","items"]},"amount":%d.50}`, call, call),
				Output: fmt.Sprintf(`{"items":[%s{"sku":"last","stock":%d}]}`, strings.Repeat(`{"sku":"BL-900","name":"Blender","stock":12},`, 10), result),
			},
		}
	}
	storetest.Append(b, st, drafts...)
}

// BenchmarkDiff compares two runs of 5,000 steps. The target for the whole
// process is under a second and 100 MB.
func BenchmarkDiff(b *testing.B) {
	st, shuffled := catalog.New(b.TempDir()), rand.New(rand.NewPCG(1, 2)).Perm(diffSteps)
	recordDiffRun(b, st, "base", func(i int) (int, int) { return i, 0 })
	for _, other := range []struct {
		name string
		exit int
		step func(int) (int, int)
	}{
		{"same", 0, func(i int) (int, int) { return i, 0 }},
		{"one-inserted", 1, func(i int) (int, int) { return i - i/(diffSteps/2), 0 }},
		{"every-result", 0, func(i int) (int, int) { return i, 1 }},
		{"every-call", 1, func(i int) (int, int) { return diffSteps + shuffled[i], 1 }},
		{"shuffled", 1, func(i int) (int, int) { return shuffled[i], 1 }},
	} {
		recordDiffRun(b, st, other.name, other.step)
		b.Run(other.name, func(b *testing.B) {
			secs, mb := measure(b, other.exit, "--home", st.Dir(), "diff", "base", other.name)
			b.ReportMetric(secs, "s")
			b.ReportMetric(mb, "peak-MB")
		})
	}
}
