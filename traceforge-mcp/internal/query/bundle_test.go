package query_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/verify"
)

func TestABundleReadsAsItsRunDoesEvenOnceErased(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st, storetest.Conversation("t", 3)...)
	key, err := st.PublicKey()
	require.NoError(t, err)
	for range 2 {
		var bundle bytes.Buffer
		_, err := st.Export(&bundle, "t", ledger.ExportOptions{})
		require.NoError(t, err)
		opened, err := catalog.OpenBundle(bundle.Bytes(), key)
		require.NoError(t, err)
		stored, err := query.Read(t.Context(), st, "t")
		require.NoError(t, err)

		handed, err := query.FromBundle(opened)
		require.NoError(t, err)
		assert.NotZero(t, handed.Events())
		assert.Equal(t, stored.Counts, handed.Counts)
		assert.Equal(t, stored.Story, handed.Story)
		assert.Equal(t, stored.Erased(), handed.Erased())
		require.NoError(t, st.Erase(t.Context(), "t", "", nil))
	}
}

func TestPramanasBundleReadsAsAConversation(t *testing.T) {
	dir := sharedtest.Path(t, "pramana-samples/current")
	data, err := os.ReadFile(dir + "/production-run.json")
	require.NoError(t, err)
	keyText, err := os.ReadFile(dir + "/sample-public-key.txt")
	require.NoError(t, err)
	key, err := verify.ReadPublicKey(bytes.NewReader(keyText))
	require.NoError(t, err)
	opened, err := catalog.OpenBundle(data, key)
	require.NoError(t, err)

	r, err := query.FromBundle(opened)
	require.NoError(t, err)
	assert.Contains(t, r.Task, "arrived nine days late")
	assert.Equal(t, event.Ended, r.Outcome)
	last := r.Steps[len(r.Steps)-1]
	assert.Equal(t, "issue_refund", last.Name)
	assert.Contains(t, last.Input, "12.0")
}
