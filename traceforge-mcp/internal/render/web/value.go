package web

import (
	"html/template"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

// room is how much of a recorded value is shown.
type room struct {
	// lines is about how many printed lines show at once. A longer value is folded.
	lines int
	// bytes is how much is on the page at all, folded or not.
	bytes int
}

// value is a recorded value, laid out for reading.
type value struct {
	Label, Class string
	// Whole is as much as the page holds. Short, if set, stands for it until it is
	// unfolded, and Open says that it starts unfolded.
	Whole  body
	Short  *body
	Open   bool
	Images []image
	// Exact is the text itself, if Whole shows it as Markdown.
	Exact string
	// Cut says that there is more than the page holds. More is where to read it, or
	// is empty if only the bundle has it.
	Cut  bool
	More string
}

// body is either rows or Markdown.
type body struct {
	Rows     []row
	Markdown template.HTML
}

// row is a piece of text. In JSON it is one scalar, under its path.
type row struct {
	Path, Text string
	// Class is "literal" for JSON that is no string, "note" or "gap" for our own words,
	// the kind of a line in a diff, or empty.
	Class string
}

// Block reports whether the row's text goes under its path, not beside it.
func (r row) Block() bool { return strings.Contains(r.Text, "\n") }

// prose lays out what a person wrote.
func prose(label, s string, r room) *value {
	s = strings.TrimSpace(readable(s, text.Prose))
	return layout{}.value(label, "prose", r, func(l *layout) { l.plain("", s) })
}

// answer lays out what a model wrote, which is mostly Markdown.
func answer(label, s string, r room) *value {
	v := prose(label, s, r)
	source := v.Whole.Rows[0].Text
	rendered, isMarkdown := markdown(source)
	if !isMarkdown {
		return v
	}
	v.Whole, v.Exact = body{Markdown: rendered}, text.Shorten(s, r.bytes)
	if v.Short == nil {
		return v
	}
	// Markdown spends lines on gaps and rules, and its end cannot be read without its start.
	head := source[:endOfLines(source, 2*r.lines)]
	if endOfLines(source, 2*r.lines+r.lines/2) == len(source) {
		v.Short = nil
	} else if short, isMarkdown := markdown(head); isMarkdown {
		v.Short = &body{Rows: []row{gap(source[len(head):])}, Markdown: short}
	}
	return v
}

// data lays out a value that may be JSON.
func (l layout) data(label, s string, r room) *value {
	return l.value(label, "data", r, func(l *layout) { l.jsonOrText(s) })
}

// value lays a value out whole and, if that is long, once more in short.
func (l layout) value(label, class string, r room, fill func(*layout)) *value {
	whole := l
	whole.left = r.bytes
	fill(&whole)
	v := &value{Label: label, Class: class, Whole: body{Rows: whole.rows}, Images: whole.shown, Cut: whole.cut}
	if l.edits && slices.ContainsFunc(whole.rows, func(r row) bool { return r.Class == addedLine || r.Class == removedLine }) {
		r.lines *= 3 // or only the lines before the change would show
	}
	if r.lines == 0 || !whole.cut && whole.printed <= r.lines+r.lines/3 {
		return v
	}
	short := l
	short.left, short.lines, short.images = maxShort, r.lines, &gallery{}
	fill(&short)
	if short.abridged || whole.cut {
		v.Short = &body{Rows: short.rows}
	}
	return v
}

// gist returns a few words that tell one call of a tool from another.
func gist(arguments string) string {
	if arguments == "" {
		return ""
	}
	rows := layout{images: &gallery{}}.data("", arguments, room{bytes: 1024}).Whole.Rows
	for _, r := range rows {
		if r.Class == "" && r.Text != "" || r.Class == fileLine {
			return text.Brief(r.Text, lineBytes)
		}
	}
	return text.Brief(rows[0].Path+" "+rows[0].Text, lineBytes)
}
