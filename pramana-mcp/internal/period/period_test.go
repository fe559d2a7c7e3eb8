package period

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseTime(t *testing.T) {
	for text, want := range map[string]string{
		"2026-09-22":                       "2026-09-22T00:00:00.000Z",
		"2026-09-22 10:00":                 "2026-09-22T10:00:00.000Z",
		"2026-09-22T10:00:00+09:00":        "2026-09-22T01:00:00.000Z",
		"2026-09-22t10:00:00z":             "2026-09-22T10:00:00.000Z",
		"2026-09-22 10:00:02.064584-05":    "2026-09-22T15:00:02.064Z",
		"2026-09-22T10:00+0530":            "2026-09-22T04:30:00.000Z",
		"2026-09-22T10:00:02.064584+00:00": "2026-09-22T10:00:02.064Z",
	} {
		parsed, err := ParseTime(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, FormatNanos(Nanos(parsed)), text)
	}
	for _, text := range []string{"", "last Tuesday", "01/02/2026", "2026-02-30", "1790000000", "2026-09-22T25:00"} {
		_, err := ParseTime(text)
		assert.ErrorContains(t, err, "write it like 2026-09-22", text)
	}
}

func TestAPeriodIncludesItsEnds(t *testing.T) {
	const midnight, day = 1_790_035_200e9, 86_400e9 // 2026-09-22
	p, err := Parse("2026-09-22", "2026-09-22")
	require.NoError(t, err)
	for nanos, want := range map[int64]bool{midnight - 1: false, midnight: true, midnight + day - 1: true, midnight + day: false} {
		assert.Equal(t, want, p.Contains(nanos), nanos)
	}

	p, err = Parse("", "2026-09-22 00:00")
	require.NoError(t, err)
	assert.Equal(t, int64(midnight), p.Last())
}

func TestFarDatesDoNotWrap(t *testing.T) {
	p, err := Parse("0001-01-01", "9999-12-31")
	require.NoError(t, err)
	assert.Equal(t, [2]int64{math.MinInt64, math.MaxInt64}, [2]int64{p.First(), p.Last()})
}

func TestABackwardPeriodIsRefused(t *testing.T) {
	_, err := Parse("2026-09-23", "2026-09-22")
	assert.ErrorContains(t, err, "is after until")
}
