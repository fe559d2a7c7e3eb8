package catalog_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestPagingSkipsAndRepeatsNoRunWhenAStartMoves(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st,
		modelCall("a", "x", at(t, "15 10:00"), 1), modelCall("b", "x", at(t, "15 11:00"), 1), modelCall("c", "x", at(t, "15 12:00"), 1))

	var listed []string
	for before := ""; ; {
		found, err := st.Search(t.Context(), catalog.Filter{}, before, 1)
		require.NoError(t, err)
		if len(found.Runs) == 0 {
			break
		}
		before, listed = found.Runs[0].ID, append(listed, found.Runs[0].ID)
		storetest.Append(t, st, start(before, "x", at(t, "14 09:00")))
	}
	assert.Equal(t, []string{"c", "b", "a"}, listed)

	moved, err := st.Summary("c")
	require.NoError(t, err)
	assert.Equal(t, at(t, "14 09:00"), moved.Started)
	assert.Len(t, search(t.Context(), t, st, catalog.Filter{Until: at(t, "14 10:00")}), 3, "and it is found by its true start")
}

func TestARunIsFoundByAnyStepThatFits(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st,
		start("week", "router", at(t, "12 09:00")), modelCall("week", "router", at(t, "12 09:01"), 1),
		modelCall("week", "helper", at(t, "14 09:00"), 1), modelCall("week", "router", at(t, "16 09:07"), 1),
		start("midnight", "helper", at(t, "13 23:50")), modelCall("midnight", "helper", at(t, "14 00:10"), 1),
		start("idle", "router", at(t, "15 08:00")),
	)
	for _, c := range []struct {
		agent, since, until string
		want                []string
	}{
		{"", "2026-10-14", "2026-10-14", []string{"midnight", "week"}},
		{"", "2026-10-13", "2026-10-13", []string{"midnight"}},
		{"", "2026-10-15", "2026-10-15", []string{"idle"}},
		{"", "2026-10-16 09:07", "", []string{"week"}},
		{"", "2026-10-16 09:08", "", nil},
		{"", "", "2026-10-12 09:00", []string{"week"}},
		{"", "", "2026-10-12 08:59", nil},
		{"helper", "", "", []string{"midnight", "week"}},
		{"helper", "2026-10-14", "", []string{"midnight", "week"}},
		{"helper", "2026-10-15", "", nil},
		{"router", "2026-10-14", "2026-10-14", nil},
	} {
		given := map[string]string{"agent": c.agent, "since": c.since, "until": c.until}
		f, err := catalog.ParseFilter(func(name string) string { return given[name] }, time.UTC)
		require.NoError(t, err)
		assert.Equal(t, c.want, search(t.Context(), t, st, f), "%v", c)
	}
}

func TestEveryFieldReachesTheFilter(t *testing.T) {
	for _, field := range catalog.Fields() {
		f, err := catalog.ParseFilter(func(name string) string {
			if field.Number {
				return map[string]string{field.Name: " 3 "}[name]
			}
			return map[string]string{field.Name: " 2026-10-15 "}[name]
		}, time.UTC)
		require.NoError(t, err)
		assert.NotEqual(t, catalog.Filter{}, f, field.Name)
		assert.Equal(t, field.Choices != nil, f.Check() != nil, field.Name)
		assert.Regexp(t, "`[A-Z]+`", field.Help)
	}
}
