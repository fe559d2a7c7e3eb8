package dialect

import (
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/quoted"
)

// attribute holds a string itself, and any other value as JSON text.
type attribute struct{ key, value string }

// attributes leaves out what is null or empty.
type attributes []attribute

// get returns the value of the first of the keys that is set.
func (as attributes) get(keys ...string) string {
	for _, key := range keys {
		for i := range as {
			if as[i].key == key {
				return as[i].value
			}
		}
	}
	return ""
}

func attributesOf(object gjson.Result) attributes {
	c := cursor{object.Raw}
	return c.attributes()
}

func textOf(v gjson.Result) string {
	switch v.Type {
	case gjson.Null:
		return ""
	case gjson.String:
		return v.Str
	}
	return v.Raw
}

// cursor reads JSON in one pass. Most of a span is a conversation in a string
// that is dense with escapes, over which gjson would pass three times. Where
// the text stops being JSON, the cursor takes it to end.
type cursor struct{ rest string }

// skip passes over the next byte that is no white space, if it is b.
func (c *cursor) skip(b byte) bool {
	for c.rest != "" && c.rest[0] <= ' ' {
		c.rest = c.rest[1:]
	}
	found := c.rest != "" && c.rest[0] == b
	if found {
		c.rest = c.rest[1:]
	}
	return found
}

// members calls read for each member of the next value, which must read it.
func (c *cursor) members(read func(key string)) {
	if !c.skip('{') {
		c.text()
		return
	}
	for more := !c.skip('}'); more; more = !c.skip('}') && c.skip(',') {
		key := c.text()
		if c.skip(':') {
			read(key)
		}
	}
}

func (c *cursor) attributes() attributes {
	as := make(attributes, 0, 32) // a constant size stays on the stack
	c.members(func(key string) {
		if value := c.text(); value != "" {
			as = append(as, attribute{key, value})
		}
	})
	return append(attributes(nil), as...)
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// text reads the next value: a string itself, null as "", and any other as JSON.
func (c *cursor) text() (text string) {
	c.skip(0)
	if !strings.HasPrefix(c.rest, `"`) {
		end := valueEnd(c.rest)
		text, c.rest = strings.TrimSpace(c.rest[:end]), c.rest[end:]
		if text == "null" {
			return ""
		}
		return text
	}
	if plain, rest, _ := strings.Cut(c.rest[1:], `"`); !strings.Contains(plain, `\`) {
		c.rest = rest
		return plain
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	var ok bool
	if *buffer, c.rest, ok = quoted.Cut((*buffer)[:0], c.rest); !ok {
		c.rest = ""
	}
	return string(*buffer)
}

// valueEnd returns the length of the value, no string, with which text begins.
func valueEnd(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth <= 0 {
				return i + 1 + depth
			}
		case ',':
			if depth == 0 {
				return i
			}
		}
	}
	return len(text)
}
