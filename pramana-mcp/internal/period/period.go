// Package period reads and writes ISO 8601 times, and the spans between them.
package period

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// ParseTime reads a date, or a date and time with a T or a space between them.
// With no zone it is UTC.
func ParseTime(text string) (time.Time, error) {
	clean := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	if t, err := time.Parse(time.DateOnly, clean); err == nil {
		return t, nil
	}
	for _, clock := range []string{"15:04:05", "15:04"} {
		for _, zone := range []string{"Z07:00", "", "Z0700", "Z07"} {
			if t, err := time.Parse(time.DateOnly+"T"+clock+zone, clean); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date; write it like 2026-09-22, 2026-09-22 10:00 (UTC) "+
		"or 2026-09-22T10:00:00+09:00", text)
}

// Nanos returns t in nanoseconds since 1970, or the nearest that an int64 holds.
func Nanos(t time.Time) int64 {
	return int64(t.Sub(time.Unix(0, 0))) // Sub saturates, where UnixNano would wrap
}

// FormatNanos writes nanoseconds since 1970 in UTC, to the millisecond.
func FormatNanos(nanos int64) string {
	return time.Unix(0, nanos).UTC().Format("2006-01-02T15:04:05.000Z")
}

// Period is a span of time that includes both its ends. The zero value is all
// of time.
type Period struct {
	first, last       int64
	hasFirst, hasLast bool
}

// Parse reads a period's ends, either of which may be empty. An until with no
// time of day includes that whole day.
func Parse(since, until string) (Period, error) {
	var p Period
	if since != "" {
		t, err := ParseTime(since)
		if err != nil {
			return Period{}, fmt.Errorf("since: %w", err)
		}
		p.first, p.hasFirst = Nanos(t), true
	}
	if until != "" {
		t, err := ParseTime(until)
		if err != nil {
			return Period{}, fmt.Errorf("until: %w", err)
		}
		if len(until) == len(time.DateOnly) {
			t = t.Add(24*time.Hour - time.Nanosecond)
		}
		p = p.NoLaterThan(Nanos(t))
	}
	if p.First() > p.Last() {
		return Period{}, fmt.Errorf("since (%s) is after until (%s); swap them", since, until)
	}
	return p, nil
}

// First returns the period's first nanosecond.
func (p Period) First() int64 {
	if !p.hasFirst {
		return math.MinInt64
	}
	return p.first
}

// Last returns the period's last nanosecond.
func (p Period) Last() int64 {
	if !p.hasLast {
		return math.MaxInt64
	}
	return p.last
}

// NoLaterThan returns the part of p up to and including nanos.
func (p Period) NoLaterThan(nanos int64) Period {
	p.last, p.hasLast = min(p.Last(), nanos), true
	return p
}

// Contains reports whether nanos lies within p.
func (p Period) Contains(nanos int64) bool {
	return p.First() <= nanos && nanos <= p.Last()
}

// String describes p in UTC, for use after a verb such as "started".
func (p Period) String() string {
	switch {
	case p.hasFirst && p.hasLast:
		return "from " + FormatNanos(p.first) + " to " + FormatNanos(p.last)
	case p.hasFirst:
		return "at or after " + FormatNanos(p.first)
	case p.hasLast:
		return "at or before " + FormatNanos(p.last)
	}
	return "at any time"
}
