package sheet

import (
	"io"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// Write writes a row of headings, and then a row for each group of a division.
func Write(out io.Writer, by catalog.By, groups []catalog.Group) error {
	return write(out, GroupColumns(by), func(yield func(*catalog.Group, error) bool) {
		for i := range groups {
			if !yield(&groups[i], nil) {
				return
			}
		}
	})
}

type group = *catalog.Group

// GroupColumns returns the columns of a division, its names first. Tokens that were not
// reported, and a cost that is not known, are left empty.
func GroupColumns(by catalog.By) []Column[group] {
	names := []Column[group]{{string(by.Parts()[0]), func(g group) Cell { return Cell{Text: g.Name} }}}
	for _, second := range by.Parts()[1:] {
		names = append(names, Column[group]{string(second), func(g group) Cell { return Cell{Text: g.Second} }})
	}
	if by.OfCalls() {
		return slices.Concat(names, callTotals)
	}
	return slices.Concat(names, runTotals[:1], callTotals, runTotals[1:])
}

var runTotals = []Column[group]{
	{"traces", func(g group) Cell { return count(g.Traces) }},
	{"failed_traces", func(g group) Cell { return count(g.Failed) }},
	{"p50_ms", percentile(func(p *catalog.Percentiles) Cell { return milliseconds(p.P50) })},
	{"p95_ms", percentile(func(p *catalog.Percentiles) Cell { return milliseconds(p.P95) })},
}

var callTotals = []Column[group]{
	{"model_calls", func(g group) Cell { return count(g.ModelCalls) }},
	{"tool_calls", func(g group) Cell { return count(g.ToolCalls) }},
	{"errors", func(g group) Cell { return count(g.Errors) }},
	{"denied", func(g group) Cell { return count(g.Denied) }},
	{"tokens", func(g group) Cell { return tokens(g, g.Tokens) }},
	{"input_tokens", func(g group) Cell { return tokens(g, g.InputTokens) }},
	{"output_tokens", func(g group) Cell { return tokens(g, g.OutputTokens) }},
	{"cache_read_tokens", func(g group) Cell { return tokens(g, g.CacheReadTokens) }},
	{"cache_write_tokens", func(g group) Cell { return tokens(g, g.CacheWriteTokens) }},
	{"unpriced_calls", func(g group) Cell { return count(g.Unpriced) }},
	{"cost_usd", func(g group) Cell {
		return onlyIf(g.Cost > 0 || g.Unpriced == 0 && g.Tokens > 0, decimal(g.USD()))
	}},
	{"guessed_calls", func(g group) Cell { return count(g.Guessed) }},
}

func tokens(g group, n int64) Cell { return onlyIf(g.Tokens > 0 || g.Unpriced == 0, count(n)) }

func percentile(of func(*catalog.Percentiles) Cell) func(group) Cell {
	return func(g group) Cell {
		if g.Durations == nil {
			return Cell{}
		}
		return of(g.Durations)
	}
}
