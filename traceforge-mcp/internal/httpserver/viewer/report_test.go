package viewer_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/viewer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/verify"
)

func report(t *testing.T, st *catalog.Store, id string) page {
	t.Helper()
	p := page{httptest.NewRecorder(), t, st}
	require.NoError(t, viewer.WriteReport(t.Context(), p, st, id, "1.2.3"))
	return p
}

func (p page) standsAlone() {
	p.t.Helper()
	assert.Equal(p.t, p.count("href="), p.count(`href="#`)+p.count(`href="data:`), "links that leave the file")
	assert.Zero(p.t, p.count("<form"))
	assert.Equal(p.t, 1, p.count(`http-equiv="Content-Security-Policy"`))
	assert.NotContains(p.t, p.text(), p.st.Dir())
}

func TestReportNamesTheBundleThatVerifies(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st, calls("refund-4471", "Refund", 250)...)
	key, err := st.PublicKey()
	require.NoError(t, err)
	bundle := ok(t, st, "/bundle?id=refund-4471")
	assert.Equal(t, "attachment; filename=refund-4471.json", bundle.Header().Get("Content-Disposition"))
	verified, err := verify.Bundle(bundle.Body, key)
	require.NoError(t, err)

	written := report(t, st, "refund-4471")
	shown := written.text()
	for _, want := range []string{
		"The bundle is the evidence. This page is only a view.",
		"Only the bundle has the whole of long texts",
		"Merkle root " + verified.Run.MerkleRoot + " Key fingerprint " + verify.Fingerprint(key),
		"traceforge-mcp export refund-4471 -o refund-4471.json",
		"evidence-verify refund-4471.json --pubkey public-key.txt",
		"result-249.", // past the end of the viewer's first page
		"traceforge-mcp 1.2.3",
	} {
		assert.Contains(t, shown, want)
	}
	written.standsAlone()
}

func TestReportQuotesAnIDForTheShell(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st, calls("-it's $HOME", "Task", 0)...)
	assert.Regexp(t, `export -o trace\.[0-9a-f]+\.json -- '-it'\\''s \$HOME' `, report(t, st, "-it's $HOME").text())
}

func TestReportOfAMissingTrace(t *testing.T) {
	assert.ErrorIs(t, viewer.WriteReport(t.Context(), new(strings.Builder), storetest.New(t), "t", "test"), ledger.ErrNotFound)
}
