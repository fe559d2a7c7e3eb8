package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPruneCutoff(t *testing.T) {
	now := time.Date(2026, 12, 25, 0, 0, 0, 0, time.UTC)
	for age, want := range map[string]string{"183d": "2026-06-25", "200D": "2026-06-08", "30w": "2026-05-29", "2y": "2024-12-25"} {
		cutoff, err := pruneCutoff(now, age, false)
		require.NoError(t, err, age)
		assert.Equal(t, want, cutoff.Format(time.DateOnly), age)
	}
	_, err := pruneCutoff(now, "182d", false)
	assert.ErrorContains(t, err, "less than six months")
	for _, age := range []string{"", "200", "6m", "-1d", "1.5y", "d", "2dd", "99999999d"} {
		_, err := pruneCutoff(now, age, true)
		assert.ErrorContains(t, err, "is not an age", age)
	}
}
