package ledger_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// withPageZeroed returns a copy of st in which one page of the file is blank.
func withPageZeroed(t *testing.T, st *catalog.Store, page int) *catalog.Store {
	t.Helper()
	st, size := copyOf(t, st), os.Getpagesize()
	file := readFile(t, storetest.Path(st))
	clear(file[page*size:][:size])
	require.NoError(t, os.WriteFile(storetest.Path(st), file, 0o600))
	return st
}

func TestLostHeaderStopsEverythingUntilItIsSalvaged(t *testing.T) {
	original := catalog.New(t.TempDir())
	fill(t, original, "a", "b", "c")
	saved := saveCheckpoint(t, original)

	var recovered []int64
	for page := range 2 {
		st := withPageZeroed(t, original, page)
		_, auditErr := st.Audit(t.Context(), ledger.AuditOptions{})
		_, writeErr := st.Append(call("a", "x", "{}"))
		_, readErr := st.Stats(t.Context(), catalog.Filter{}, time.UTC)
		for _, err := range []error{auditErr, writeErr, readErr, st.Rebuild(t.Context(), nil)} {
			assertNoVerdict(t, err)
			assert.ErrorIs(t, err, ledger.ErrHeader)
			assert.Contains(t, hint.Of(err), "rebuild")
		}

		salvaged, err := st.Salvage(t.Context(), nil)
		require.NoError(t, err)
		assert.Equal(t, ledger.Salvaged{Events: 12, Recovered: salvaged.Recovered}, salvaged)
		recovered = append(recovered, salvaged.Recovered)
		fill(t, st, "d")
		_, err = st.Audit(t.Context(), ledger.AuditOptions{Saved: saved})
		assert.NoError(t, err)
	}
	assert.ElementsMatch(t, []int64{0, 4}, recovered)
}

func TestSalvageSaysWhenTheLastCommitIsNotWhole(t *testing.T) {
	original := catalog.New(t.TempDir())
	fill(t, original, "a", "b", "c")
	file := bytes.ReplaceAll(readFile(t, storetest.Path(original)), []byte("customer-c"), make([]byte, 10))
	require.NoError(t, os.WriteFile(storetest.Path(original), file, 0o600))

	var results []ledger.Salvaged
	for page := range 2 {
		// With the older header gone, the only commit that is sure to be the last is unsound.
		if salvaged, err := withPageZeroed(t, original, page).Salvage(t.Context(), nil); err == nil {
			results = append(results, salvaged)
		} else {
			assert.ErrorAs(t, err, new(*ledger.TamperError))
		}
	}
	assert.Equal(t, []ledger.Salvaged{{Events: 8, Lost: 4}}, results)
}

func TestDamagedPageAdvisesRebuildWhereThatMendsIt(t *testing.T) {
	original := catalog.New(t.TempDir())
	for i := range 12 {
		fill(t, original, fmt.Sprint("trace-", i))
	}
	require.NoError(t, original.Rebuild(t.Context(), nil))
	size, _, err := original.Space()
	require.NoError(t, err)

	var advised []bool
	for page := 2; page < int(size)/os.Getpagesize(); page++ {
		st := withPageZeroed(t, original, page)
		_, err := st.Audit(t.Context(), ledger.AuditOptions{})
		if err == nil {
			_, err = st.Append(call("trace-3", "x", "{}")) // which needs the list of free pages too
		}
		if err == nil {
			continue
		}
		rebuild := strings.Contains(hint.Of(err), "rebuild")
		advised = append(advised, rebuild)
		assert.Equal(t, rebuild, st.Rebuild(t.Context(), nil) == nil, "page %d: %v", page, err)
	}
	assert.True(t, slices.Contains(advised, true) && slices.Contains(advised, false))
}
