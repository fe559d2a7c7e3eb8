package transcript_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/files"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/agenttest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

// Each case is a folder to import, and the figures that it must give.
func TestSharedCases(t *testing.T) {
	cases, err := filepath.Glob(filepath.Join(sharedtest.Path(t, "transcripts"), "*", "expect.json"))
	require.NoError(t, err)
	require.NotEmpty(t, cases)
	for _, path := range cases {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			st := agenttest.NewStore(t)
			for range 2 {
				require.Empty(t, files.Import(t.Context(), st, filepath.Join(filepath.Dir(path), "input"), func(_, _ int64) {}).Errors)
			}
			var sum run.Counts
			byModel, byDay, listed := map[string]any{}, map[string]any{}, agenttest.Listed(t, st)
			add := func(sums map[string]any, name string, tokens int64) {
				before, _ := sums[name].(float64)
				if tokens > 0 {
					sums[name] = before + float64(tokens)
				}
			}
			for _, id := range listed {
				r := agenttest.Read(t, st, id)
				sum.Add(+1, r.Counts)
				for model, counts := range r.Models {
					add(byModel, model, counts.Tokens)
				}
				for _, step := range r.Steps {
					add(byDay, step.Time.UTC().Format(time.DateOnly), step.Usage.Total())
				}
			}
			got := map[string]any{
				"import_exit": 0, "traces": len(listed), "model_calls": sum.ModelCalls, "tool_calls": sum.ToolCalls, "errors": sum.Errors,
				"input_tokens": sum.InputTokens, "output_tokens": sum.OutputTokens, "total_tokens": sum.Tokens,
				"cost_usd": sum.Cost.USD(), "unpriced_calls": sum.Unpriced, "tokens_by_model": byModel, "tokens_by_day": byDay,
			}
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			for name, want := range gjson.GetBytes(text, "expect").All() {
				assert.EqualValues(t, want.Value(), got[name.Str], name.Str)
			}
		})
	}
}
