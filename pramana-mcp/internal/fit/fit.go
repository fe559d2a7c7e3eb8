// Package fit makes JSON fit in a reply: by pages of a list, by shortening one
// value, or by parts of a text. Numbers keep their digits, and every cut falls
// between characters.
package fit

import (
	"sort"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxReply is the size of the largest reply, in bytes of JSON. Clients discard
// replies of more than about 25,000 tokens.
const MaxReply = 40_000

var options = json.JoinOptions(
	json.Deterministic(true),
	jsontext.AllowDuplicateNames(true), // recorded content may repeat a name
	jsontext.AllowInvalidUTF8(true),    // written as U+FFFD
)

// JSON encodes v, with nil slices and maps as [] and {}. It panics if v has no
// JSON form, which is a mistake in the program and never in its input.
func JSON(v any) jsontext.Value {
	encoded, err := json.Marshal(v, options)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Page is the room left in one reply.
type Page struct {
	room int
}

// NewPage returns the room that is left beside envelope, less reserve bytes.
func NewPage(envelope any, reserve int) *Page {
	return &Page{room: MaxReply - len(JSON(envelope)) - reserve}
}

// Holds reports whether value can go into the page whole.
func (p *Page) Holds(value jsontext.Value) bool {
	return fits(value, p.room)
}

// Take renders items, from the first, until the page or share bytes of it are
// used up. It takes one in any case, so that paging always advances; render
// must therefore bound its result. It never returns nil.
func Take[T any](page *Page, items []T, share int, render func(T) jsontext.Value) []jsontext.Value {
	taken := []jsontext.Value{}
	for _, item := range items {
		value := render(item)
		size := len(value) + len(",")
		if len(taken) > 0 && size > min(share, page.room) {
			break
		}
		taken = append(taken, value)
		share -= size
		page.room -= size
	}
	return taken
}

// Part is a stretch of a text that is too long for one reply.
type Part struct {
	Offset     int    `json:"offset"`
	TotalBytes int    `json:"total_bytes"`
	Text       string `json:"text"`
}

// End returns the offset of the part that follows.
func (p Part) End() int { return p.Offset + len(p.Text) }

// Part returns as much of text, from offset on, as the page has room for once
// it is quoted.
func (p *Page) Part(text []byte, offset int) Part {
	part := Part{Offset: min(offset, len(text)), TotalBytes: len(text)}
	rest := text[part.Offset:]
	prefix := func(n int) string {
		for n > 0 && n < len(rest) && !utf8.RuneStart(rest[n]) {
			n--
		}
		return string(rest[:n])
	}
	room := p.room - len(JSON(part))
	part.Text = prefix(sort.Search(min(len(rest), room), func(n int) bool {
		return len(JSON(prefix(n+1))) > room
	}))
	return part
}

// Merge returns the members of object followed by those of extra, a struct whose
// members replace any of the same name. What is not an object has no members.
func Merge(object jsontext.Value, extra any) jsontext.Value {
	added := members(JSON(extra))
	replaced := map[string]bool{}
	for _, m := range added {
		replaced[m.name] = true
	}
	merged := jsontext.Value{'{'}
	write := func(m member) {
		if len(merged) > 1 {
			merged = append(merged, ',')
		}
		merged = append(append(append(merged, JSON(m.name)...), ':'), m.value...)
	}
	for _, m := range members(object) {
		if !replaced[m.name] {
			write(m)
		}
	}
	for _, m := range added {
		write(m)
	}
	return append(merged, '}')
}

type member struct {
	name  string
	value jsontext.Value
}

func members(object jsontext.Value) []member {
	r := newReader(object)
	if r.token().Kind() != jsontext.KindBeginObject {
		return nil
	}
	var all []member
	for r.more() {
		name := r.token().String()
		all = append(all, member{name, r.value().Clone()})
	}
	return all
}
