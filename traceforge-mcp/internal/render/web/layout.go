package web

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

const (
	// lineBytes is about how much text fills a printed line.
	lineBytes = 80
	// rowBytes is what a row costs a page beside its text.
	rowBytes = 48
	// maxDepth is how deep JSON is taken apart.
	maxDepth = 12
	// maxShort is the most bytes in the short form of a value.
	maxShort = 32 << 10
	// maxArguments is how many of a call's arguments its short form has.
	maxArguments = 30
	// maxUnescaped is the longest text that is looked through for the escapes of JSON.
	maxUnescaped = 256 << 10
)

// layout turns a value into rows, until its room is used up.
type layout struct {
	// edits says that the value is a tool's arguments, which may describe a change to a
	// file. exact says that no text is to be tidied.
	edits, exact bool
	images       *gallery
	// lines is set for a short form. That has about so many printed lines, but keeps
	// each field, and both ends of each text.
	lines int

	rows          []row
	shown         []image
	left, printed int // bytes, and lines
	cut, abridged bool
}

// readable returns s with no escapes of JSON, unless it is very long.
func readable(s string, unescape func(string) string) string {
	if len(s) > maxUnescaped {
		return s
	}
	return unescape(s)
}

// full reports whether a row has been turned away.
func (l *layout) full() bool { return l.cut && l.left <= 0 }

func (l *layout) add(r row) {
	if l.left <= 0 {
		l.cut, l.abridged = true, true
		return
	}
	l.cut = l.cut || len(r.Text) > l.left
	r.Path, r.Text = text.Shorten(r.Path, 2*lineBytes), text.Shorten(r.Text, l.left)
	l.rows, l.left = append(l.rows, r), l.left-len(r.Path)-len(r.Text)-rowBytes
	l.printed += 1 + strings.Count(r.Text, "\n") + len(r.Text)/lineBytes
	l.abridged = l.abridged || r.Class == "gap"
}

func (l *layout) jsonOrText(s string) {
	raw := jsontext.Value(s)
	switch {
	case raw.IsValid(rawjson.Lenient) && (!l.exact || raw.Kind() != '"'):
		l.json("", raw, maxDepth)
	case l.exact:
		l.text("", s, 0)
	default:
		l.text("", readable(s, text.Unescape), 0)
	}
}

// json takes valid JSON apart. Numbers keep every digit, and names their order.
func (l *layout) json(path string, raw jsontext.Value, depth int) {
	before := len(l.rows)
	kind := raw.Kind()
	switch {
	case l.left <= 0:
		l.cut = true
		return
	case kind == '"':
		l.text(path, rawjson.String(raw), depth)
	case kind == '{' && depth > 0:
		l.object(path, rawjson.Members(raw), depth)
	case kind == '[' && depth > 0:
		l.array(path, raw, depth)
	}
	if len(l.rows) == before {
		l.add(row{Path: path, Text: text.Unescape(text.Shorten(string(raw), 2*l.left)), Class: "literal"})
	}
}

// leavesOut reports whether a short form ends an object or an array after n members. What
// lies inside a field takes no room from the fields that follow it.
func (l *layout) leavesOut(n int, outermost bool) bool {
	most := 2 * l.lines
	if l.edits {
		most = maxArguments
	}
	return l.lines > 0 && (n >= most || !outermost && n > 0 && len(l.rows) >= most)
}

func (l *layout) object(path string, members rawjson.Object, depth int) {
	for i, m := range members {
		if l.leavesOut(i, path == "" || len(members) <= l.lines) {
			l.add(row{Path: path, Text: plural(len(members)-i, "more field"), Class: "gap"})
			return
		}
		if !l.edits || !l.edit(path, m, members) {
			l.json(text.Join(".", path, m.Name), m.Value, depth-1)
		}
	}
}

func (l *layout) array(path string, raw jsontext.Value, depth int) {
	dec := jsontext.NewDecoder(strings.NewReader(string(raw)), rawjson.Lenient)
	_, err := dec.ReadToken()
	left := 0
	for i := 0; err == nil && !l.full() && dec.PeekKind() != ']'; i++ {
		var item jsontext.Value
		item, err = dec.ReadValue()
		if l.leavesOut(i, false) {
			left++
		} else {
			l.json(fmt.Sprintf("%s[%d]", path, i), item, depth-1)
		}
	}
	if left > 0 {
		l.add(row{Path: path, Text: plural(left, "more item"), Class: "gap"})
	}
}

// text adds a string, which may hold an image, a patch or more JSON.
func (l *layout) text(path, s string, depth int) {
	if picture, isImage := l.images.show(s); isImage {
		l.add(row{Path: path, Text: picture.About, Class: "note"})
		if picture.Source == "" {
			l.cut = true
		} else {
			l.shown = append(l.shown, picture)
		}
		return
	}
	if !l.exact {
		s = text.WithoutColour(s)
	}
	start := strings.TrimSpace(s)
	switch {
	case s == "":
		l.add(row{Path: path, Text: `""`, Class: "literal"})
	case isPatch(s):
		l.patch(path, s)
	case depth > 0 && strings.IndexAny(start, "{[") == 0 && jsontext.Value(start).IsValid(rawjson.Lenient):
		l.json(path, jsontext.Value(start), depth-1)
	default:
		l.plain(path, strings.TrimRight(s, "\r\n"))
	}
}

// plain adds a text. A short form has its start and its last line, which is where a
// traceback or a test run says what went wrong.
func (l *layout) plain(path, s string) {
	headLines := max(l.lines-l.printed-2, 1)
	if l.lines == 0 || endOfLines(s, headLines+2) == len(s) {
		l.add(row{Path: path, Text: s})
		return
	}
	s = strings.TrimRight(s, " \t\r\n")
	end, last := endOfLines(s, headLines), strings.LastIndexByte(s, '\n')+1
	if last < end {
		last = max(len(text.Clip(s, len(s)-lineBytes)), end)
	}
	l.add(row{Path: path, Text: strings.TrimRight(s[:end], "\r\n")})
	if last > end {
		l.add(gap(s[end:last]))
	}
	l.add(row{Text: text.Shorten(s[last:], 4*lineBytes)})
	l.abridged = true
}

// gap stands for a text that a short form leaves out.
func gap(s string) row {
	if n := strings.Count(strings.TrimRight(s, "\n"), "\n"); n > 0 {
		return row{Text: plural(n+1, "more line"), Class: "gap"}
	}
	return row{Text: plural(len(s), "more byte"), Class: "gap"}
}

// endOfLines returns how much of s fills n printed lines.
func endOfLines(s string, n int) (end int) {
	for range n {
		end += len(firstLine(s[end:]))
	}
	return end
}

// firstLine returns as much of s as fills a printed line, ending after a word if it can.
func firstLine(s string) string {
	line := text.Clip(s, lineBytes)
	if end := strings.IndexByte(line, '\n'); end >= 0 {
		return line[:end+1]
	}
	if end := strings.LastIndexByte(line, ' '); end > lineBytes/2 && len(line) < len(s) {
		return line[:end+1]
	}
	if line == "" { // s is not UTF-8
		return s[:min(len(s), lineBytes)]
	}
	return line
}
