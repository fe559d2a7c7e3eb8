package web

import (
	"cmp"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// The size of a chart, in days and in the units of its drawing.
const (
	chartDays   = 30
	dayWidth    = 10
	chartHeight = 48
)

// Charts shows the whole store by day.
type Charts struct {
	Figures []chart
	// Days holds those that have a run, latest first.
	Days     []catalog.Group
	From, To string
}

type chart struct {
	Title, Class string
	Total        figure
	Bars         []dayBar
}

type dayBar struct {
	Day          string
	Value        figure
	X, Y, Height int
	// Outside says that the day is not in the period that is listed.
	Empty, Outside bool
	Link           Address
}

// NewCharts draws the days up to the latest with a step, and marks those in f's period. If
// that ends before them all, it goes back by whole charts. It returns nil if there is no day.
func NewCharts(days []catalog.Group, f catalog.Filter) *Charts {
	limit := time.Now().UTC().Format(time.DateOnly)
	days = slices.DeleteFunc(slices.Clone(days), func(g catalog.Group) bool { return g.Name == "" || g.Name > limit })
	if len(days) == 0 {
		return nil
	}
	last, err := time.Parse(time.DateOnly, days[len(days)-1].Name)
	if err != nil {
		return nil
	}
	if !f.Until.IsZero() {
		behind := int(last.Sub(f.Until.Add(-1).Truncate(24*time.Hour)) / (24 * time.Hour))
		last = last.AddDate(0, 0, -max(behind, 0)/chartDays*chartDays)
	}
	outside := func(i int) bool {
		start := last.AddDate(0, 0, i+1-chartDays)
		return !start.AddDate(0, 0, 1).After(f.Since) || !f.Until.IsZero() && !start.Before(f.Until)
	}
	c, window := &Charts{}, make([]catalog.Group, chartDays)
	var all catalog.Totals
	for i := range window {
		day := &window[i]
		day.Name = last.AddDate(0, 0, i+1-chartDays).Format(time.DateOnly)
		byName := func(g catalog.Group, name string) int { return cmp.Compare(g.Name, name) }
		if at, ok := slices.BinarySearchFunc(days, day.Name, byName); ok {
			*day, c.Days = days[at], slices.Insert(c.Days, 0, days[at])
		}
		all.Traces, all.Failed = all.Traces+day.Traces, all.Failed+day.Failed
		all.Add(+1, day.Counts)
	}
	c.From, c.To = window[0].Name, window[chartDays-1].Name

	draw := func(title, class string, base Address, measure func(catalog.Totals) (int64, figure)) {
		drawn, highest := chart{Title: title, Class: class}, int64(0)
		_, drawn.Total = measure(all)
		for _, day := range window {
			n, _ := measure(day.Totals)
			highest = max(highest, n)
		}
		for i, day := range window {
			n, value := measure(day.Totals)
			b := dayBar{
				Day: day.Name, Value: value, X: i * dayWidth, Height: 1,
				Link: base.With("since", day.Name).With("until", day.Name),
			}
			b.Outside = outside(i)
			switch {
			case n > 0:
				b.Height = max(3, int(float64(n)/float64(highest)*chartHeight))
			case value.Unknown && day.Totals != catalog.Totals{}:
				b.Height = chartHeight // drawn hollow: it could be anything
			default:
				b.Empty = true
			}
			b.Y = chartHeight - b.Height
			drawn.Bars = append(drawn.Bars, b)
		}
		c.Figures = append(c.Figures, drawn)
	}
	draw("Runs", "runs", Link("/"), func(t catalog.Totals) (int64, figure) { return t.Traces, figure{Value: count(t.Traces)} })
	draw("Failures", "failures", Link("/").With("status", string(event.Failure)),
		func(t catalog.Totals) (int64, figure) { return t.Failed, figure{Value: count(t.Failed)} })
	draw("Cost", "cost", Link("/"), func(t catalog.Totals) (int64, figure) { return int64(t.Cost), spent(t.Spend) })
	return c
}
