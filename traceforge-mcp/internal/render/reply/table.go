package reply

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/sheet"
)

// maxCell is the most bytes of text in one cell of a table.
const maxCell = 200

// tableJSON holds rows in fewer tokens than objects would. A column that is empty in
// every row is left out, and one that is the same in all of several is given once.
type tableJSON struct {
	Same    jsontext.Value     `json:"every_row,omitzero"`
	Columns []string           `json:"columns"`
	Rows    [][]jsontext.Value `json:"rows"`
}

func cellJSON(c sheet.Cell) string {
	switch {
	case c.Text == "":
		return "null"
	case c.IsNumber:
		return c.Text
	}
	return compact(c.Text)
}

// tableOf always keeps the first few columns, which name the rows.
func tableOf[Row any](columns []sheet.Column[Row], naming int, rows []Row) tableJSON {
	t := tableJSON{Rows: make([][]jsontext.Value, len(rows))}
	var same []string
	for n, column := range columns {
		cells := make([]string, len(rows))
		for i, row := range rows {
			c := column.Cell(row)
			if !strings.HasSuffix(column.Name, "_id") {
				c.Text = text.Shorten(c.Text, maxCell)
			}
			cells[i] = cellJSON(c)
		}
		varies := slices.ContainsFunc(cells, func(cell string) bool { return cell != cells[0] })
		switch {
		case len(rows) == 0, n >= naming && !varies && cells[0] == "null":
		case n >= naming && !varies && len(rows) > 2:
			same = append(same, compact(column.Name)+":"+cells[0])
		default:
			t.Columns = append(t.Columns, column.Name)
			for i, cell := range cells {
				t.Rows[i] = append(t.Rows[i], jsontext.Value(cell))
			}
		}
	}
	if same != nil {
		t.Same = jsontext.Value("{" + strings.Join(same, ",") + "}")
	}
	return t
}

// Calls returns as much of a page of calls as fits.
func Calls(page query.CallPage) Reply {
	columns := slices.DeleteFunc(sheet.CallColumns(), func(c sheet.Column[*query.Call]) bool { return c.Name == "type" })
	encoded, _ := fit(len(page.Calls), func(n int) string {
		paging := pagingJSON{NextCursor: orNull(page.Next)}
		if n < len(page.Calls) {
			paging.NextCursor = new(page.Calls[n-1].Cursor())
		}
		if page.Stopped && n == len(page.Calls) {
			paging.Note = "The search stopped early, so older calls may match too: call again with next_cursor as cursor."
		} else if paging.NextCursor != nil {
			paging.Note = "More calls follow: call again with next_cursor as cursor."
		}
		return byLines(struct {
			tableJSON
			pagingJSON
		}{tableOf(columns, 1, page.Calls[:n]), paging})
	})
	return Reply{JSON: encoded}
}

// WriteCallLines writes an object on a line for each call as it comes. All have the same
// members. A time or a number that is not known is null, but a text is empty: DuckDB drops
// every value of a column that is null in a file's first rows.
func WriteCallLines(out io.Writer, calls iter.Seq2[*query.Call, error]) error {
	w := bufio.NewWriter(out)
	defer w.Flush()
	columns := sheet.CallColumns()
	members := make([]string, len(columns))
	for call, err := range calls {
		if err != nil {
			return err
		}
		for i, column := range columns {
			cell := column.Cell(call)
			value := cellJSON(cell)
			if !cell.IsNumber && column.Name != "time" {
				value = compact(cell.Text)
			}
			members[i] = `"` + column.Name + `":` + value
		}
		if _, err := w.WriteString("{" + text.JSON(strings.Join(members, ",")) + "}\n"); err != nil {
			return err
		}
	}
	return w.Flush()
}

// groupsOnAPage is how many groups of a division one reply has.
const groupsOnAPage = 30

// Division returns the totals, and the groups of one division from a cursor on.
func Division(s catalog.Stats, by catalog.By, cursor string) (Reply, error) {
	var groups []*catalog.Group
	for i := range s.Groups[by] {
		groups = append(groups, &s.Groups[by][i])
	}
	first, err := readCursor(cursor, "group", int64(len(groups)))
	if err != nil {
		return Reply{}, err
	}
	rest := groups[first:]
	total := groupsOf([]catalog.Group{{Totals: s.Totals, Durations: s.Durations}})[0].GroupTotals
	encoded, _ := fit(min(len(rest), groupsOnAPage), func(n int) string {
		var paging pagingJSON
		if n < len(rest) {
			paging.NextCursor = newCursor("group", first+int64(n))
			paging.Note = fmt.Sprintf("%d more rows follow: call again with next_cursor as cursor.", len(rest)-n)
		}
		return byLines(struct {
			Total       GroupTotals `json:"total"`
			SuccessRate *float64    `json:"success_rate"`
			Tampered    int64       `json:"tampered_traces,omitzero"`
			tableJSON
			pagingJSON
		}{total, successRate(s.Totals), s.Faulty, tableOf(sheet.GroupColumns(by), len(by.Parts()), rest[:n]), paging})
	})
	return Reply{JSON: encoded}, nil
}
