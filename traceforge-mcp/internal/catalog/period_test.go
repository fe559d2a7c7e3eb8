package catalog

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPeriodTakesInAllThatItNames(t *testing.T) {
	for _, c := range []struct{ text, zone, since, until string }{
		{"2026-09-22", "", "2026-09-22T00:00:00.000Z", "2026-09-23T00:00:00.000Z"},
		{"2026-09-22 10:00", "utc", "2026-09-22T10:00:00.000Z", "2026-09-22T10:01:00.000Z"},
		{"2026-09-22 10:00", "+09:00", "2026-09-22T01:00:00.000Z", "2026-09-22T01:01:00.000Z"},
		{"2026-09-22T10:00:00+09:00", "America/Denver", "2026-09-22T01:00:00.000Z", "2026-09-22T01:00:01.000Z"},
		{"2026-09-22t10:00:00.040z", "", "2026-09-22T10:00:00.040Z", "2026-09-22T10:00:00.041Z"},
		{"2025-11-02", "America/Denver", "2025-11-02T06:00:00.000Z", "2025-11-03T07:00:00.000Z"},   // 25 hours
		{"2025-09-07", "America/Santiago", "2025-09-07T04:00:00.000Z", "2025-09-08T03:00:00.000Z"}, // no midnight
	} {
		zone, err := ParseZone(c.zone)
		require.NoError(t, err)
		var f Filter
		require.NoError(t, f.SetPeriod(c.text, " "+c.text+"\n", zone), c.text)
		assert.Equal(t, [2]string{c.since, c.until}, [2]string{f.Since.UTC().Format(TimeLayout), f.Until.UTC().Format(TimeLayout)}, c.text)
	}
}

func TestABadPeriodSaysHowToWriteOne(t *testing.T) {
	var f Filter
	assert.ErrorContains(t, f.SetPeriod("last Tuesday", "", time.UTC), "like 2026-09-22")
	assert.ErrorContains(t, f.SetPeriod("2026-09-22", "2026-09-21", time.UTC), "is before since")
	_, err := ParseZone("Mars/Olympus")
	assert.ErrorContains(t, err, "like America/Denver")
}
