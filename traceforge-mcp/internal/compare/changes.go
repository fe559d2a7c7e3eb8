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

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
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
		c.list = append(c.list, changeOf(field, a, b))
	}
}

func changeOf(field, a, b string) Change {
	a, b = excerpts(a, b)
	return Change{text.Shorten(field, maxText), a, b}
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
	walk(place{whole: field}, valueA, valueB, func(field string, a, b jsontext.Value) bool {
		c.exact(field, string(a), string(b))
		return !c.full()
	})
}

// Values returns the first few changes between two JSON values, which as a whole
// go by the given name.
func Values(name, a, b string) []Change {
	var found changes
	found.data(name, a, b, found.exact)
	return slices.Clip(found.list[:min(len(found.list), maxChanges)])
}

func strict() []jsontext.Options {
	return []jsontext.Options{jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)}
}

// place is where a value lies in a JSON text.
type place struct {
	whole string // what the text as a whole is called
	shown string // as in ".flights[0].date"
	depth int
	// opensStrings says that a string which holds JSON is compared as that.
	opensStrings bool
}

func (p place) within(shown string) place {
	p.shown, p.depth = p.shown+shown, p.depth+1
	return p
}

// walk visits the places at which two valid values differ, until visit returns false.
// Either value may be absent.
func walk(at place, a, b jsontext.Value, visit func(field string, a, b jsontext.Value) bool) bool {
	if bytes.Equal(a, b) {
		return true
	}
	if at.opensStrings && isData(unquote(a)) && isData(unquote(b)) {
		a, b = jsontext.Value(unquote(a)), jsontext.Value(unquote(b))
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
			if !walk(at.within("."+name), membersA[name], membersB[name], visit) {
				return false
			}
		}
	case both('[', &itemsA, &itemsB):
		for i := range max(len(itemsA), len(itemsB)) {
			if !walk(at.within(fmt.Sprintf("[%d]", i)), item(itemsA, i), item(itemsB, i), visit) {
				return false
			}
		}
	case !bytes.Equal(canonical(string(a)), canonical(string(b))):
		return visit(cmp.Or(strings.TrimPrefix(at.shown, "."), at.whole), a, b)
	}
	return true
}

// unquote returns the text of a JSON string, or "" for any other value.
func unquote(v jsontext.Value) string {
	if v.Kind() != '"' {
		return ""
	}
	return rawjson.String(v)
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
