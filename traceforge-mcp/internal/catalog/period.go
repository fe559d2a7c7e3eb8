package catalog

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // for machines with no zone database; it is read only when a zone is asked for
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
	if day, err := time.Parse(time.DateOnly, clean); err == nil {
		return dayStart(day, zone), dayStart(day.AddDate(0, 0, 1), zone), nil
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
		"%s: %.60q is not a date; write it like 2026-09-22, 2026-09-22 10:00 or 2026-09-22T10:00:00+09:00", name, text)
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
