package term

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/outline"
)

// column is one column of a list. An optional one is left out if no row has a value for it.
type column[Row any] struct {
	title    string
	optional bool
	value    func(Row) string
}

// The most bytes that a table shows of a name, and of a task or a target.
const (
	nameWidth = 40
	taskWidth = 60
)

func columns(zone *time.Location) []column[*catalog.Summary] {
	return []column[*catalog.Summary]{
		{"TRACE", false, func(s *catalog.Summary) string { return text.Isolate(text.Line(s.ID)) }},
		{"STARTED", false, func(s *catalog.Summary) string {
			if s.Undated {
				return "unknown"
			}
			return s.Started.In(zone).Format(time.DateTime)
		}},
		{"STATUS", false, func(s *catalog.Summary) string {
			if len(s.Faults) > 0 {
				return "TAMPERED"
			}
			return outline.Quote(s.Status(), nameWidth)
		}},
		{"MARKS", true, func(s *catalog.Summary) string { return strings.Join(outline.RowMarks(s), ", ") }},
		{"TOOK", false, func(s *catalog.Summary) string {
			if s.Undated || s.Elapsed() == 0 {
				return ""
			}
			return text.Duration(s.Elapsed())
		}},
		{"EVENTS", false, func(s *catalog.Summary) string { return figure(s.Events()) }},
		{"ERRORS", false, func(s *catalog.Summary) string { return figure(s.Errors) }},
		{"DENIED", true, func(s *catalog.Summary) string { return strings.TrimPrefix(figure(s.Denied), "0") }},
		{"COST", false, func(s *catalog.Summary) string { return cost(s.Spend) }},
		{"AGENT", false, func(s *catalog.Summary) string { return outline.Quote(s.Agent, nameWidth) }},
		{"USER", true, func(s *catalog.Summary) string { return outline.Quote(s.User, nameWidth) }},
		{"SESSION", true, func(s *catalog.Summary) string {
			if s.Session == s.ID {
				return ""
			}
			return outline.Quote(s.Session, nameWidth)
		}},
		{"PROJECT", true, func(s *catalog.Summary) string { return outline.Quote(s.Project, nameWidth) }},
		{"BRANCH", true, func(s *catalog.Summary) string { return outline.Quote(s.Branch, nameWidth) }},
		{"RELEASE", true, func(s *catalog.Summary) string { return outline.Quote(s.Release, nameWidth) }},
		{"SENDER", true, func(s *catalog.Summary) string {
			return outline.Quote(strings.Join(s.NamedSenders(), ", "), nameWidth)
		}},
		{"TASK", false, func(s *catalog.Summary) string {
			if s.Erased() && s.Task == "" {
				return "(content erased)"
			}
			return outline.Quote(s.Task, taskWidth)
		}},
	}
}

// WriteList writes a row for each run, with its start in zone.
func WriteList(out io.Writer, runs []catalog.Summary, zone *time.Location) error {
	rows := make([]*catalog.Summary, len(runs))
	for i := range runs {
		rows[i] = &runs[i]
	}
	return writeColumns(out, columns(zone), rows)
}

func writeColumns[Row any](out io.Writer, columns []column[Row], rows []Row) error {
	cells := make([][]string, 1+len(rows))
	for _, c := range columns {
		if c.optional && !slices.ContainsFunc(rows, func(row Row) bool { return c.value(row) != "" }) {
			continue
		}
		cells[0] = append(cells[0], c.title)
		for i, row := range rows {
			cells[1+i] = append(cells[1+i], cmp.Or(c.value(row), unknown))
		}
	}
	return writeTable(out, cells)
}

// WriteStats writes totals, and a table for each of the given divisions.
func WriteStats(out io.Writer, s catalog.Stats, divisions []catalog.By) error {
	rows := [][]string{{"Traces", fmt.Sprintf("%d (%d active, %d succeeded, %d failed, %d other)",
		s.Traces, s.Traces-s.Closed, s.Succeeded, s.Failed, s.Closed-s.Succeeded-s.Failed)}}
	var ended []string
	rate, known := s.SuccessRate()
	switch {
	case known && s.Unjudged > 0:
		ended = append(ended, fmt.Sprintf("%s succeeded of the %d whose outcome is known", percent(rate), s.Closed-s.Unjudged))
	case known:
		ended = append(ended, percent(rate)+" succeeded")
	}
	if s.Timed > 0 {
		ended = append(ended, "after "+text.Duration(s.MeanDuration())+" on average")
	}
	if ended != nil {
		rows = append(rows, []string{"Ended", strings.Join(ended, ", ")})
	}
	if d := s.Durations; d != nil {
		rows = append(rows, []string{"Duration", "p50 " + text.Duration(d.P50) + ", p95 " + text.Duration(d.P95)})
	}
	rows = append(rows,
		[]string{"Events", fmt.Sprintf("%d (%s, %s, %s, %d other)", s.Events(), text.Count(s.ToolCalls, "tool call"),
			text.Count(s.ModelCalls, "model call"), text.Count(s.Decisions, "decision"), s.Events()-s.Calls()-s.Decisions)},
		[]string{"Spans", figure(s.Spans)},
		[]string{"Errors", fmt.Sprintf("%d (%s of calls)", s.Errors, percent(s.ErrorRate()))},
		[]string{"Denied", figure(s.Denied)},
		[]string{"Tokens", tokens(s.Tokens)},
		[]string{"Cost", cost(s.Spend)},
	)
	if s.Faulty > 0 {
		rows = append(rows, []string{"Integrity", "TAMPERED, in " + text.Count(s.Faulty, "trace")})
	}
	err := writeTable(out, rows)
	for _, by := range divisions {
		if err == nil && len(s.Groups[by]) > 0 {
			fmt.Fprintln(out)
			err = writeColumns(out, groupColumns(by), s.Groups[by])
		}
	}
	return err
}

func groupColumns(by catalog.By) (columns []column[catalog.Group]) {
	add := func(title string, value func(catalog.Group) string) {
		columns = append(columns, column[catalog.Group]{title: title, value: value})
	}
	for i, part := range by.Parts() {
		add(strings.ToUpper(string(part)), func(g catalog.Group) string {
			return cmp.Or(outline.Name([]string{g.Name, g.Second}[i]), catalog.None)
		})
	}
	if !by.OfCalls() {
		add("TRACES", func(g catalog.Group) string { return figure(g.Traces) })
		add("FAILED", func(g catalog.Group) string { return figure(g.Failed) })
		for i, title := range []string{"P50", "P95"} {
			add(title, func(g catalog.Group) string {
				if g.Durations == nil {
					return ""
				}
				return text.Duration([]time.Duration{g.Durations.P50, g.Durations.P95}[i])
			})
		}
	}
	add("CALLS", func(g catalog.Group) string { return figure(g.Calls()) })
	add("ERRORS", func(g catalog.Group) string { return figure(g.Errors) })
	add("ERROR RATE", func(g catalog.Group) string { return percent(g.ErrorRate()) })
	add("DENIED", func(g catalog.Group) string { return figure(g.Denied) })
	add("TOKENS", func(g catalog.Group) string { return tokens(g.Tokens) })
	add("UNPRICED", func(g catalog.Group) string { return figure(g.Unpriced) })
	add("COST", func(g catalog.Group) string { return cost(g.Spend) })
	return columns
}

func writeTable(out io.Writer, rows [][]string) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}

func figure(n int64) string { return strconv.FormatInt(n, 10) }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func tokens(n int64) string {
	if n == 0 {
		return unknown
	}
	return figure(n)
}
