package api

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/period"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
)

func TestListing(t *testing.T) {
	for name, test := range map[string]struct {
		traces, tied int // tied of them share each start
		options      standin.Options
		found        int
		doubt        string
	}{
		"empty":                        {0, 1, standin.Options{}, 0, ""},
		"one":                          {1, 1, standin.Options{}, 1, ""},
		"several pages":                {450, 1, standin.Options{}, 450, ""},
		"capped":                       {50, 1, standin.Options{PageCap: 7}, 50, ""},
		"capped at one":                {5, 1, standin.Options{PageCap: 1}, 5, ""},
		"ties across pages":            {51, 3, standin.Options{PageCap: 7}, 51, ""},
		"more ties than a usual page":  {301, 300, standin.Options{}, 301, ""},
		"more ties than a capped page": {21, 10, standin.Options{PageCap: 4}, 9, "more may have started then"},
		"before ignored":               {450, 1, standin.Options{IgnoreBefore: true}, 450, "does not page"},
		"before ignored, capped":       {50, 1, standin.Options{IgnoreBefore: true, PageCap: 7}, 7, "lists only 7 traces"},
	} {
		t.Run(name, func(t *testing.T) {
			var account standin.Account
			for i := range test.traces {
				account.Add(standin.Trace{ID: fmt.Sprint(i), Start: time.Unix(1_790_000_000, -int64(i/test.tied))})
			}
			_, client := start(t, &account, test.options)

			listing := client.List(period.Period{})
			var starts []Int
			ids := map[string]bool{}
			for trace := range listing.All(t.Context()) {
				starts, ids[trace.Fields.ID] = append(starts, trace.Fields.StartNanos), true
			}
			require.NoError(t, listing.Err)
			assert.Len(t, starts, test.found)
			assert.Len(t, ids, test.found)
			assert.IsNonIncreasing(t, starts)
			assert.Contains(t, listing.Doubt, test.doubt)
			assert.Equal(t, test.doubt == "", listing.Doubt == "")
		})
	}
}

func TestListingFetchesOnlyThePeriod(t *testing.T) {
	server, client := start(t, standin.Fleet(1000, time.Hour), standin.Options{})
	day, err := period.Parse("2026-09-01", "2026-09-01")
	require.NoError(t, err)
	found := 0
	for range client.List(day).All(t.Context()) {
		found++
	}
	assert.Equal(t, 24, found)
	assert.Equal(t, []string{"GET /api/v1/traces?limit=200&before=1788307200000000000"}, server.Traffic().Requests)
}
