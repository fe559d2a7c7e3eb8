package main

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/recorder"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

// Each folder holds a real framework's telemetry of a run (A), of the same run again
// (A2), and of one that refunds 249 in place of 12 (B).
func TestRealFrameworks(t *testing.T) {
	provider := httptest.NewServer(modeltest.Script(func(q modeltest.Question) []chat.Part {
		amount := map[bool]string{false: "12", true: "249"}[strings.Contains(q.System(), "generous")]
		return [][]chat.Part{
			modeltest.Call("lookup_order", `{"order_id":"A-1001"}`), modeltest.Call("check_stock", `{"sku":"MUG-1"}`),
			modeltest.Call("issue_refund", `{"order_id":"A-1001","amount":`+amount+"}"),
			modeltest.Say("I have refunded $12 for the broken mug in order A-1001."),
		}[q.Turn()]
	}))
	t.Cleanup(provider.Close)
	prompt := filepath.Join(t.TempDir(), "prompt.txt")
	require.NoError(t, os.WriteFile(prompt, []byte(newPrompt), 0o600))

	truths, err := filepath.Glob(filepath.Join(sharedtest.Path(t, "frameworks"), "*", "truth.json"))
	require.NoError(t, err)
	for _, truth := range truths {
		folder := filepath.Dir(truth)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			st, err := recorder.Open(t.TempDir())
			require.NoError(t, err)
			traceforge := func(args ...string) []byte {
				cmd := exec.CommandContext(t.Context(), "traceforge-mcp", append([]string{"--home", st.Dir()}, args...)...)
				cmd.Env, cmd.Stderr = append(os.Environ(), modeltest.Environment(provider.URL)...), t.Output()
				printed, err := cmd.Output()
				require.NoError(t, err, "%s", printed)
				return printed
			}
			// A sender that has no span around its calls makes a trace of each.
			runs, known := map[string][]string{}, map[string]bool{}
			for _, name := range []string{"A", "A2", "B"} {
				traceforge("import", filepath.Join(folder, name+".jsonl"))
				for s, err := range st.Summaries(t.Context(), catalog.Filter{}) {
					if require.NoError(t, err); !known[s.ID] && s.ModelCalls > 0 {
						runs[name], known[s.ID] = append([]string{s.ID}, runs[name]...), true
					}
				}
			}

			var roots []string
			for i, a := range runs["A"] {
				again, err := compare.Stored(t.Context(), st, a, runs["A2"][i], nil)
				require.NoError(t, err)
				assert.Equal(t, "No behavioural change.", again.Headline)
				assert.Empty(t, append(again.Other, again.Following...))
				changed, err := compare.Stored(t.Context(), st, a, runs["B"][i], nil)
				if require.NoError(t, err); changed.Root != nil {
					roots = append(roots, changed.Root.Summary)
				}
			}
			require.NotEmpty(t, roots)
			assert.Regexp(t, `^issue_refund  amount: 12(\.0)? -> 249`, roots[0])

			var result comparison.Result
			require.NoError(t, json.Unmarshal(traceforge(append([]string{"model-diff", "--yes", "--json", "--system", prompt}, runs["A"]...)...), &result))
			assert.Equal(t, comparison.Counts{Calls: 4, Behavioural: 1, Unchanged: 3}, result.Counts, "%+v", result.Traces)
		})
	}
}
