package catalog_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestALongRunIsReadOnFromWhereItWas(t *testing.T) {
	st := storetest.New(t) // whose audit reads it again from its start
	began := at(t, "15 23:30")
	calls := toolCalls("long", began, 3000)
	check := func(want int64) {
		t.Helper()
		s, err := st.Summary("long")
		require.NoError(t, err)
		assert.Equal(t, want, s.ToolCalls)
		_, err = st.Audit(t.Context(), ledger.AuditOptions{Reread: true})
		assert.NoError(t, err)
	}
	for _, n := range [][2]int{{0, 400}, {400, 1000}, {1000, 1001}, {1001, 2999}} {
		storetest.Append(t, st, calls[n[0]:n[1]]...)
		check(int64(n[1]))
	}
	for _, i := range []int64{0, 1000, 2998} {
		assert.Len(t, search(t.Context(), t, st, catalog.Filter{Text: fmt.Sprint("no-", began.Unix()+i)}), 1)
	}

	storetest.Append(t, st, start("long", "late root", began.Add(-time.Minute)))
	check(2999)
	require.NoError(t, st.Erase(t.Context(), "long", "asked", nil))
	check(2999)
	storetest.Append(t, st, toolCalls("long", time.Now().Add(time.Minute), 1)...)
	check(3000)
}

func TestOneMoreEventDoesNotReadEarlyOnesAgain(t *testing.T) {
	st := catalog.New(t.TempDir())
	calls := toolCalls("long", at(t, "15 10:00"), 3001)
	calls[100].Content.Input = "an early one"
	storetest.Append(t, st, calls[:3000]...)
	require.NoError(t, st.Refresh(t.Context()))

	storetest.Replace(t, st, "payloads", "an early one", "unreadable")
	storetest.Append(t, st, calls[3000])
	s, err := st.Summary("long")
	require.NoError(t, err)
	assert.EqualValues(t, 3001, s.ToolCalls)
	assert.Empty(t, s.Faults)
	assert.ErrorAs(t, st.Erase(t.Context(), "long", "asked", nil), new(*ledger.TamperError), "but an erasure does")
}

func TestNobodyWaitsForALongTraceThatCannotConcernThem(t *testing.T) {
	st := catalog.New(t.TempDir())
	long := toolCalls("long", at(t, "15 10:00"), catalog.RoundEvents+1)
	short := []event.Draft{start("short", "x", at(t, "15 09:00"))}
	for sender, drafts := range map[string][]event.Draft{"ada": long, "bo": short} {
		for i := range drafts {
			drafts[i].Sender = sender
		}
		storetest.Append(t, st, drafts...)
	}
	bo := caller.With(t.Context(), caller.Caller{Name: "bo", Role: caller.Recorder})

	found, err := st.Search(bo, catalog.Filter{}, "", 10)
	require.NoError(t, err)
	assert.Equal(t, []string{"short"}, ids(found.Runs))
	assert.Empty(t, found.UnreadNote(), "which would tell of another's trace")
	_, err = st.Find(bo, "long")
	assert.ErrorIs(t, err, ledger.ErrNotFound)
	require.NoError(t, st.Erase(t.Context(), "short", "asked", nil))

	server := catalog.New(st.Dir()).InBackground()
	found, err = st.Search(t.Context(), catalog.Filter{}, "", 10)
	require.NoError(t, err)
	assert.Equal(t, []string{"short"}, ids(found.Runs), "so nothing so far has read it")
	assert.Contains(t, found.UnreadNote(), `"long"`)

	require.NoError(t, server.Close())
	assert.Equal(t, []string{"long", "short"}, search(t.Context(), t, st, catalog.Filter{}))
}
