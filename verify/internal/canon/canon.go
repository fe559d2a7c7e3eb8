// Package canon writes and reads the canonical JSON that evidence bundles
// hash: sorted names, no spaces, the fewest escapes, and numbers as Python
// prints them. It is not RFC 8785. evidence-samples/FORMAT.md specifies it.
package canon

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply arrays and objects may nest within one value.
const MaxDepth = 1000

// These errors mean that a text could not be read at all.
var (
	ErrSyntax  = errors.New("not JSON")
	ErrNotUTF8 = errors.New("not UTF-8 text")
	ErrTooDeep = fmt.Errorf("nested past the limit of %d levels", MaxDepth)
)

// A FormError reports JSON that has no canonical form, or more than one.
type FormError struct {
	Problem   string
	Duplicate bool             // the problem is a name given twice
	Pointer   jsontext.Pointer // the place within the value, cut short if very long
}

func (e *FormError) Error() string {
	if e.Pointer == "" {
		return e.Problem
	}
	return fmt.Sprintf("%s at %q", e.Problem, e.Pointer)
}

// Lenient holds the options under which jsontext checks the grammar alone,
// leaving names and encoding to a [Formatter].
var Lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// Format returns the canonical form of any JSON text.
func Format(text []byte) ([]byte, error) {
	if !jsontext.Value(text).IsValid(Lenient...) {
		return nil, ErrSyntax
	}
	f := Formatter{flat: make([]byte, 0, len(text))}
	return f.Format(text)
}

// A Formatter makes values canonical, reusing its memory from one to the next.
//
// It works in two passes, so that time stays linear however the objects nest.
// The first rewrites every token in the order given, and notes the objects
// whose members are out of order. The second copies those members into place.
type Formatter struct {
	in  []byte
	pos int

	flat    []byte     // the first pass's output
	open    []member   // the members of the objects being read
	objects []unsorted // the objects for the second pass
	members []member   // their members, sorted
	out     []byte

	tooDeep bool
	flaw    *FormError // the first name given twice, else the first other flaw
}

// A member is the place of `"name":value` in Formatter.flat.
type member struct {
	start, colon, end int32
	escaped           bool // the name holds a backslash
}

// An unsorted is the place of an object's contents in Formatter.flat, and of
// its members in Formatter.members.
type unsorted struct{ start, end, first, last int32 }

// Format returns the canonical form of text, which must be under 256 MiB and
// valid under [Lenient]. The result is good until the next call.
//
// With a [*FormError] it still returns well-formed JSON, as close to canonical
// as there is, so that the caller can go on to describe the value.
func (f *Formatter) Format(text []byte) ([]byte, error) {
	if !utf8.Valid(text) {
		return nil, ErrNotUTF8
	}
	*f = Formatter{
		in: text, flat: slices.Grow(f.flat[:0], len(text)), out: f.out[:0],
		open: f.open[:0], objects: f.objects[:0], members: f.members[:0],
	}
	f.value(0)
	if f.tooDeep {
		return nil, ErrTooDeep
	}
	result := f.flat
	if len(f.objects) > 0 {
		slices.SortFunc(f.objects, func(a, b unsorted) int { return cmp.Compare(a.start, b.start) })
		f.out = slices.Grow(f.out, len(f.flat))
		f.arrange(0, int32(len(f.flat)))
		result = f.out
	}
	if f.flaw != nil {
		return result, f.flaw
	}
	return result, nil
}

// peek skips white space and returns the byte after it.
func (f *Formatter) peek() byte {
	in, pos := f.in, f.pos
	for in[pos] <= ' ' {
		pos++
	}
	f.pos = pos
	return in[pos]
}

// punctuation copies the next token, which is one byte long, and returns it.
func (f *Formatter) punctuation() byte {
	c := f.peek()
	f.flat = append(f.flat, c)
	f.pos++
	return c
}

func (f *Formatter) value(depth int) {
	switch c := f.peek(); c {
	case '"':
		f.string()
	case '{', '[':
		switch {
		case depth == MaxDepth:
			f.tooDeep = true
		case c == '{':
			f.object(depth + 1)
		default:
			f.array(depth + 1)
		}
	case 't', 'n':
		f.literal(len("true"))
	case 'f':
		f.literal(len("false"))
	default:
		f.number()
	}
}

func (f *Formatter) literal(size int) {
	f.flat = append(f.flat, f.in[f.pos:f.pos+size]...)
	f.pos += size
}

func (f *Formatter) array(depth int) {
	if f.punctuation(); f.peek() == ']' {
		f.punctuation()
		return
	}
	for i := 0; ; i++ {
		before := f.flaw
		if f.value(depth); f.tooDeep {
			return
		}
		if f.flaw != before {
			f.flaw.within(strconv.Itoa(i))
		}
		if f.punctuation() == ']' {
			return
		}
	}
}

func (f *Formatter) object(depth int) {
	if f.punctuation(); f.peek() == '}' {
		f.punctuation()
		return
	}
	base, sorted := len(f.open), true
	for more := true; more; more = f.punctuation() == ',' {
		before := f.flaw
		f.peek()
		m := member{start: int32(len(f.flat))}
		m.escaped = f.string()
		m.colon = int32(len(f.flat))
		f.punctuation()
		if f.value(depth); f.tooDeep {
			return
		}
		m.end = int32(len(f.flat))
		if f.flaw != before {
			f.flaw.within(string(f.name(m)))
		}
		sorted = sorted && (len(f.open) == base || f.compare(f.open[len(f.open)-1], m) < 0)
		f.open = append(f.open, m)
	}
	if !sorted {
		f.sort(f.open[base:])
	}
	f.open = f.open[:base]
}

// sort notes an object for the second pass, and finds any name given twice.
func (f *Formatter) sort(members []member) {
	object := unsorted{start: members[0].start, end: members[len(members)-1].end, first: int32(len(f.members))}
	slices.SortFunc(members, f.compare)
	for i := 1; i < len(members) && (f.flaw == nil || !f.flaw.Duplicate); i++ {
		if f.compare(members[i-1], members[i]) == 0 {
			f.flaw = &FormError{Problem: "a name appears twice", Duplicate: true}
			f.flaw.within(string(f.name(members[i])))
		}
	}
	f.members = append(f.members, members...)
	object.last = int32(len(f.members))
	f.objects = append(f.objects, object)
}

func (f *Formatter) compare(a, b member) int { return bytes.Compare(f.name(a), f.name(b)) }

func (f *Formatter) name(m member) []byte {
	if m.escaped {
		name, _ := jsontext.AppendUnquote(nil, f.flat[m.start:m.colon]) // f.string wrote it, so it is valid
		return name
	}
	return f.flat[m.start+1 : m.colon-1]
}

// arrange copies flat[from:to] to out, sorting the objects that begin in it.
func (f *Formatter) arrange(from, to int32) {
	for {
		i, _ := slices.BinarySearchFunc(f.objects, from+1, func(o unsorted, at int32) int { return cmp.Compare(o.start, at) })
		if i == len(f.objects) || f.objects[i].start >= to {
			f.out = append(f.out, f.flat[from:to]...)
			return
		}
		object := f.objects[i]
		f.out = append(f.out, f.flat[from:object.start]...)
		for n, m := range f.members[object.first:object.last] {
			if n > 0 {
				f.out = append(f.out, ',')
			}
			f.arrange(m.start, m.end)
		}
		from = object.end
	}
}

func (f *Formatter) fail(problem string) {
	if f.flaw == nil {
		f.flaw = &FormError{Problem: problem}
	}
}

// within puts the flaw inside the member or element of the given name.
func (e *FormError) within(name string) {
	const longest = 512 // keeps the time linear in the depth
	pointer := jsontext.Pointer("").AppendToken(name[:min(len(name), longest)]) + e.Pointer
	e.Pointer = pointer[:min(len(pointer), longest)]
}
