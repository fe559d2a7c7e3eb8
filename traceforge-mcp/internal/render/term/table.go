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

// column is one column of a list of runs. An optional one is left out if no
// run in the list has a value for it.
type column struct {
	title    string
	optional bool
	value    func(*catalog.Summary) string
}

func columns(zone *time.Location) []column {
	const nameWidth, taskWidth = 40, 60
	return []column{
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
	rows := make([][]string, 1+len(runs))
	for _, c := range columns(zone) {
		if c.optional && !slices.ContainsFunc(runs, func(s catalog.Summary) bool { return c.value(&s) != "" }) {
			continue
		}
		rows[0] = append(rows[0], c.title)
		for i := range runs {
			rows[1+i] = append(rows[1+i], cmp.Or(c.value(&runs[i]), unknown))
		}
	}
	return writeTable(out, rows)
}

// WriteStats writes totals, and a table for each of the given divisions.
func WriteStats(out io.Writer, s catalog.Stats, divisions []catalog.By) error {
	rows := [][]string{{"Traces", fmt.Sprintf("%d (%d active, %d succeeded, %d failed, %d other)",
		s.Traces, s.Traces-s.Closed, s.Succeeded, s.Failed, s.Closed-s.Succeeded-s.Failed)}}
	var ended []string
	if s.Succeeded+s.Failed > 0 {
		ended = append(ended, percent(float64(s.Succeeded)/float64(s.Closed))+" succeeded")
	}
	if s.Timed > 0 {
		ended = append(ended, "after "+text.Duration(s.MeanDuration())+" on average")
	}
	if ended != nil {
		rows = append(rows, []string{"Ended", strings.Join(ended, ", ")})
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
	for _, by := range divisions {
		if len(s.Groups[by]) == 0 {
			continue
		}
		rows = append(rows, nil)
		add := func(cells ...string) {
			if by.OfCalls() {
				cells = slices.Delete(cells, 1, 2) // the traces
			}
			rows = append(rows, cells)
		}
		add(strings.ToUpper(string(by)), "TRACES", "CALLS", "ERRORS", "ERROR RATE", "DENIED", "TOKENS", "UNPRICED", "COST")
		for _, g := range s.Groups[by] {
			add(cmp.Or(outline.Name(g.Name), "(none)"), figure(g.Traces), figure(g.Calls()), figure(g.Errors), percent(g.ErrorRate()),
				figure(g.Denied), tokens(g.Tokens), figure(g.Unpriced), cost(g.Spend))
		}
	}
	return writeTable(out, rows)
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
