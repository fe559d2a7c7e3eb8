package catalog

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for machines with no zone database; it is read only when a zone is asked for

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// TimeLayout is how JSON gives a time: in UTC, to the millisecond.
const TimeLayout = "2006-01-02T15:04:05.000Z"

// ParseZone reads a time zone that a user named: an IANA name such as
// America/Denver, "local", or an offset such as +09:00. No name means UTC.
func ParseZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	switch upper := strings.ToUpper(name); upper {
	case "UTC":
		return time.UTC, nil
	case "LOCAL":
		return time.Local, nil
	default:
		if t, err := time.Parse("Z07:00", upper); err == nil {
			_, offset := t.Zone()
			return time.FixedZone(upper, offset), nil
		}
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%.60q is not a time zone; write it like America/Denver, UTC, local or +09:00", name)
	}
	return zone, nil
}

// SetPeriod reads the since and until that a user gave, either of which may be
// empty. A time that names no zone of its own is in zone. Both ends are
// included: until takes in the whole day, minute or second that it names.
func (f *Filter) SetPeriod(sinceText, untilText string, zone *time.Location) (err error) {
	if f.Since, _, err = parseTime("since", sinceText, zone); err != nil {
		return err
	}
	if _, f.Until, err = parseTime("until", untilText, zone); err != nil {
		return err
	}
	if !f.Until.IsZero() && !f.Until.After(f.Since) {
		return fmt.Errorf("until %q is before since %q", untilText, sinceText)
	}
	return nil
}

// parseTime returns the start and the end of the stretch of time that text names.
func parseTime(name, text string, zone *time.Location) (start, end time.Time, err error) {
	clean := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	if clean == "" {
		return start, end, nil
	}
	if first, next, ok := parseDays(clean, time.Now().In(zone)); ok {
		return dayStart(first, zone), dayStart(next, zone), nil
	}
	if match := agoPattern().FindStringSubmatch(clean); match != nil {
		n, _ := strconv.Atoi(match[1])
		then := time.Unix(time.Now().Unix()-int64(n)*unitSeconds[match[2]], 0)
		return then, then.Add(time.Second), nil
	}
	second := time.Second
	if strings.Contains(clean, ".") {
		second = time.Millisecond
	}
	for layout, unit := range map[string]time.Duration{"2006-01-02T15:04": time.Minute, "2006-01-02T15:04:05": second} {
		for _, offset := range []string{"", "Z07:00", "Z0700"} {
			if t, err := time.ParseInLocation(layout+offset, clean, zone); err == nil {
				return t, t.Add(unit), nil
			}
		}
	}
	return start, end, fmt.Errorf(
		"%s: %.60q is not a date; write it like 2026-09-22, 2026-09-22 10:00, 2026-09-22T10:00:00+09:00, "+
			"today, yesterday, 24h or 7d", name, text)
}

var (
	agoPattern  = lazy.Regexp(`^(\d{1,5})([SMHDW])$`)
	unitSeconds = map[string]int64{"S": 1, "M": 60, "H": 3600, "D": 24 * 3600, "W": 7 * 24 * 3600}
	weekPattern = lazy.Regexp(`^(\d{4})-W(\d\d)$`)
)

const monthLayout = "2006-01"

// weekOf names the ISO week that t lies in, which begins on a Monday.
func weekOf(t time.Time) string {
	year, week := t.ISOWeek()
	return fmt.Sprintf("%04d-W%02d", year, week)
}

// parseDays reads a day, a week or a month, and returns its first date and the one after its last.
func parseDays(text string, now time.Time) (first, next time.Time, ok bool) {
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)
	switch text {
	case "TODAY":
		return today, today.AddDate(0, 0, 1), true
	case "YESTERDAY":
		return today.AddDate(0, 0, -1), today, true
	}
	if match := weekPattern().FindStringSubmatch(text); match != nil {
		year, _ := strconv.Atoi(match[1])
		week, _ := strconv.Atoi(match[2])
		within := time.Date(year, time.January, 4+7*(week-1), 0, 0, 0, 0, time.UTC) // the 4th is in week 1
		monday := within.AddDate(0, 0, -(int(within.Weekday())+6)%7)
		return monday, monday.AddDate(0, 0, 7), weekOf(monday) == text
	}
	if month, err := time.Parse(monthLayout, text); err == nil {
		return month, month.AddDate(0, 1, 0), true
	}
	day, err := time.Parse(time.DateOnly, text)
	return day, day.AddDate(0, 0, 1), err == nil
}

// dayStart returns the first moment of a date in zone. Where the clocks skip
// midnight, that is the moment at which they jump.
func dayStart(date time.Time, zone *time.Location) time.Time {
	start := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
	if start.Day() != date.Day() {
		_, start = start.ZoneBounds()
	}
	return start
}
