package reply

import (
	"errors"
	"io"
	"math"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

const (
	// fieldLimit is the most bytes of one field that a page shows.
	fieldLimit = 8000
	// maxNesting is how deep JSON may go. Indenting it costs the square of that,
	// and many parsers give up soon after.
	maxNesting = 100
)

// clipper shortens recorded fields, and keeps count of what it cut.
type clipper struct {
	limit int
	cut   map[string]int // field → its whole size in bytes
	// lean leaves out what only repeats other fields or steps.
	lean bool
}

// unclipped returns a clipper that cuts nothing.
func unclipped() *clipper { return &clipper{limit: math.MaxInt} }

// within builds a lean shape with ever shorter fields until it takes no more than
// budget on the wire, and returns it with its size.
func within[T any](budget int, build func(*clipper) T) (T, int) {
	for limit := fieldLimit; ; limit /= 2 {
		shape := build(&clipper{limit: limit, lean: true})
		if size := wireSize(compact(shape)); size <= budget || limit == 0 {
			return shape, size
		}
	}
}

func (c *clipper) noteCut(field string, size int) {
	if c.cut == nil {
		c.cut = map[string]int{}
	}
	c.cut[field] = size
}

func (c *clipper) text(field, s string) string {
	if len(s) > c.limit {
		c.noteCut(field, len(s))
	}
	return text.Shorten(s, c.limit)
}

// list keeps the first items, counting a line's overhead for each.
func (c *clipper) list(field string, items []string) []string {
	const overhead = 8
	var kept []string
	size, room := 0, c.limit
	for _, item := range items {
		size += len(item)
		if room > 0 {
			kept = append(kept, text.Shorten(item, room))
		}
		room -= len(item) + overhead
	}
	if len(kept) < len(items) || room < -overhead {
		c.noteCut(field, size)
	}
	return kept
}

// json returns recorded JSON text as a value with the same digits, or nil if
// there is none. Text that is not JSON, or is nested too deeply, becomes a
// string. The start of a value that is too long comes in an object, since most
// such fields are objects.
func (c *clipper) json(field, s string) jsontext.Value {
	switch {
	case s == "":
		return nil
	case len(s) > c.limit:
		return jsontext.Value(compact(struct {
			Preview string `json:"_preview"`
		}{c.text(field, s)}))
	case !embeddable(s):
		return jsontext.Value(compact(s))
	}
	return jsontext.Value(unescaped(s))
}

// unescaped returns JSON without spacing or needless escapes, such as Python's
// \u65e5 for 日. Other text, and JSON with a lone surrogate, stays as it is.
func unescaped(s string) string {
	value := jsontext.Value(s)
	_ = value.Format(jsontext.AllowDuplicateNames(true)) // which changes nothing if it fails
	return string(value)
}

// object is [clipper.json] for a field that is {} when absent.
func (c *clipper) object(field, s string) jsontext.Value {
	if s == "" {
		return jsontext.Value("{}")
	}
	return c.json(field, s)
}

// embeddable reports whether s is one JSON value within maxNesting.
func embeddable(s string) bool {
	decoder := jsontext.NewDecoder(strings.NewReader(s), compactOptions)
	for {
		if _, err := decoder.ReadToken(); err != nil || decoder.StackDepth() > maxNesting {
			return false
		}
		if decoder.StackDepth() == 0 {
			_, err := decoder.ReadToken()
			return errors.Is(err, io.EOF)
		}
	}
}
