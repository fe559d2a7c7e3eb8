package main

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestAHookLeavesALongUpgradeToTheBackground(t *testing.T) {
	st := catalog.New(t.TempDir())
	note := event.Draft{Event: event.Event{TraceID: "old", Kind: event.Note, Channel: event.MCP}}
	storetest.Append(t, st, slices.Repeat([]event.Draft{note}, 2500)...)
	storetest.Edit(t, st, func(tx *bbolt.Tx) error {
		meta := tx.Bucket([]byte("meta"))
		require.NoError(t, meta.Delete([]byte("state")))
		return meta.Put([]byte("format"), []byte("1"))
	})
	require.True(t, st.Upgrading())

	command(t, st, `{"session_id":"s","hook_event_name":"UserPromptSubmit","prompt":"Mend the build."}`, "hook")
	require.Eventually(t, func() bool { // neither of these does any of the work
		waiting, _ := filepath.Glob(storetest.Path(st) + ".waiting-*")
		size, _ := st.SignedSize()
		return size == 2501 && waiting == nil
	}, time.Minute, 20*time.Millisecond)
	assert.False(t, st.Upgrading())
	assert.Contains(t, string(command(t, st, "", "list")), "Mend the build.")
}
