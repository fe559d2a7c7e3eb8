package compare

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

// maxDepth is how far into JSON a change is traced. Below that, the value that
// holds it is the change.
const maxDepth = 12

// changes collects what differs within one step, up to one more than a finding
// holds.
type changes struct {
	list []Change
}

func (c *changes) full() bool { return len(c.list) > maxChanges }

// exact notes a change unless a and b are the same bytes.
func (c *changes) exact(field, a, b string) {
	if a != b && !c.full() {
		a, b = excerpts(a, b)
		c.list = append(c.list, Change{text.Shorten(field, maxText), a, b})
	}
}

// prose notes a change unless a and b differ only in spacing.
func (c *changes) prose(field, a, b string) {
	if a != b {
		c.exact(field, words(a), words(b))
	}
}

// data notes the changes between two JSON values, or leaves them to otherwise
// if either is not JSON.
func (c *changes) data(field, a, b string, otherwise func(field, a, b string)) {
	if a == b {
		return
	}
	valueA, valueB := jsontext.Value(a), jsontext.Value(b)
	if valueA.Compact(strict()...) != nil || valueB.Compact(strict()...) != nil {
		otherwise(field, a, b)
		return
	}
	c.values(place{whole: field}, valueA, valueB)
}

func strict() []jsontext.Options {
	return []jsontext.Options{jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)}
}

// place is where a value lies in a JSON text.
type place struct {
	whole string // what the text as a whole is called
	shown string // as in ".flights[0].date"
	depth int
}

func (p place) within(shown string) place {
	return place{p.whole, p.shown + shown, p.depth + 1}
}

// values compares two valid values, either of which may be absent.
func (c *changes) values(at place, a, b jsontext.Value) {
	if c.full() || bytes.Equal(a, b) {
		return
	}
	var membersA, membersB map[string]jsontext.Value
	var itemsA, itemsB []jsontext.Value
	both := func(kind jsontext.Kind, intoA, intoB any) bool {
		return at.depth < maxDepth && a.Kind() == kind && b.Kind() == kind &&
			json.Unmarshal(a, intoA) == nil && json.Unmarshal(b, intoB) == nil
	}
	switch {
	case both('{', &membersA, &membersB):
		names := slices.AppendSeq(slices.Collect(maps.Keys(membersA)), maps.Keys(membersB))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			c.values(at.within("."+name), membersA[name], membersB[name])
		}
	case both('[', &itemsA, &itemsB):
		for i := 0; i < max(len(itemsA), len(itemsB)) && !c.full(); i++ {
			c.values(at.within(fmt.Sprintf("[%d]", i)), item(itemsA, i), item(itemsB, i))
		}
	case !bytes.Equal(canonical(string(a)), canonical(string(b))):
		c.exact(cmp.Or(strings.TrimPrefix(at.shown, "."), at.whole), string(a), string(b))
	}
}

func item(items []jsontext.Value, i int) jsontext.Value {
	if i < len(items) {
		return items[i]
	}
	return nil
}

// excerpts shortens two texts that differ so that the difference still shows.
func excerpts(a, b string) (string, string) {
	const lead = maxText / 4 // how much of what they share is kept
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	if shared > 2*lead && max(len(a), len(b)) > maxText {
		skip := len(text.Clip(a, shared-lead))
		a, b = "…"+a[skip:], "…"+b[skip:]
	}
	return text.Shorten(a, maxText), text.Shorten(b, maxText)
}
