package query

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// A long run's content is read a few steps at a time, away from the rest of its
// events. That must give what reading it whole gives.
func TestRealStepsReadTheSameOneByOne(t *testing.T) {
	st := storetest.New(t)
	for folder, name := range map[string]string{"frameworks": "A.jsonl", "coding-agents": "otlp.jsonl"} {
		files, err := filepath.Glob(filepath.Join(sharedtest.Path(t, folder), "*", name))
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, path := range files {
			f, err := os.Open(path)
			require.NoError(t, err)
			_, err = otlp.Import(st, f, func(int64, int64) {})
			require.NoError(t, err)
			require.NoError(t, f.Close())
		}
	}

	for s, err := range st.Summaries(t.Context(), catalog.Filter{}) {
		require.NoError(t, err)
		r, err := Read(t.Context(), st, s.ID)
		require.NoError(t, err)
		steps := r.Conversation()
		want := entries(t, r, steps)
		brief, _, err := st.Read(s, run.Brief)
		require.NoError(t, err)
		r.events = nil
		r.setSteps(brief)
		steps = r.Conversation()
		for i := range steps {
			assert.Equal(t, want[i].Step, entries(t, r, steps[i:i+1])[0].Step, "%s, step %d", s.ID, i)
		}
	}
}
