// Package sheet writes totals as CSV that is safe to open in a spreadsheet.
package sheet

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// Write writes a row of headings, and then a row for each group of a division.
// Tokens that were not reported, and a cost that is not known, are left empty.
func Write(out io.Writer, by catalog.By, groups []catalog.Group) error {
	w := csv.NewWriter(out)
	write := func(cells ...string) {
		if by.OfCalls() {
			cells = slices.Delete(cells, 1, 2) // the traces
		}
		_ = w.Write(cells) // a csv.Writer keeps its first error for Error to return
	}
	write(string(by), "traces", "model_calls", "tool_calls", "errors", "denied",
		"tokens", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "unpriced_calls", "cost_usd",
		"guessed_calls")
	for _, g := range groups {
		row := []string{cell(g.Name)}
		for _, n := range []int64{g.Traces, g.ModelCalls, g.ToolCalls, g.Errors, g.Denied} {
			row = append(row, strconv.FormatInt(n, 10))
		}
		for _, n := range []int64{g.Tokens, g.InputTokens, g.OutputTokens, g.CacheReadTokens, g.CacheWriteTokens} {
			if row = append(row, strconv.FormatInt(n, 10)); g.Tokens == 0 && g.Unpriced > 0 {
				row[len(row)-1] = ""
			}
		}
		cost := ""
		if g.Cost > 0 || g.Unpriced == 0 && g.Tokens > 0 {
			cost = strconv.FormatFloat(g.USD(), 'f', -1, 64)
		}
		write(append(row, strconv.FormatInt(g.Unpriced, 10), cost, strconv.FormatInt(g.Guessed, 10))...)
	}
	w.Flush()
	return w.Error()
}

// cell returns recorded text that no spreadsheet takes for a formula. A
// spreadsheet that is set up for another country splits rows at semicolons, so
// what follows one may start a cell too.
func cell(s string) string {
	pieces := strings.Split(text.Line(s), ";")
	for i, piece := range pieces {
		if strings.IndexAny(strings.TrimLeft(piece, " \u00a0\u3000\ufeff\""), "=+-@＝＋－＠") == 0 {
			pieces[i] = "'" + piece
		}
	}
	return strings.Join(pieces, ";")
}
