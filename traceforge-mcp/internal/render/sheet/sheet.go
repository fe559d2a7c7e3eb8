// Package sheet lays out totals and calls in columns, and writes them as CSV that is safe
// to open in a spreadsheet.
package sheet

import (
	"encoding/csv"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

// Cell is one value. It has no text if it is not known, or does not apply.
type Cell struct {
	Text     string
	IsNumber bool
}

// Column gives one cell of each row.
type Column[Row any] struct {
	Name string
	Cell func(Row) Cell
}

func count(n int64) Cell { return Cell{strconv.FormatInt(n, 10), true} }

// decimal always has a point, so that a reader who guesses a column's type from its first
// rows does not take it for whole numbers.
func decimal(n float64) Cell {
	digits := strconv.FormatFloat(n, 'f', -1, 64)
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return Cell{digits, true}
}

func milliseconds(d time.Duration) Cell { return decimal(float64(d.Microseconds()) / 1000) }

// onlyIf returns c if it is known.
func onlyIf(known bool, c Cell) Cell {
	if !known {
		c.Text = ""
	}
	return c
}

// write writes a row of headings, and then each row as it comes.
func write[Row any](out io.Writer, columns []Column[Row], rows iter.Seq2[Row, error]) error {
	w := csv.NewWriter(out)
	defer w.Flush()
	cells := make([]string, len(columns))
	for i, column := range columns {
		cells[i] = column.Name
	}
	_ = w.Write(cells) // a csv.Writer keeps its first error
	for row, err := range rows {
		if err != nil {
			return err
		}
		for i, column := range columns {
			c := column.Cell(row)
			cells[i] = c.Text
			if !c.IsNumber {
				cells[i] = cell(c.Text)
			}
		}
		if err := w.Write(cells); err != nil {
			return err
		}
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
