package replay

import (
	"slices"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
)

// script holds the recorded requests of one kind, and finds them by their form, which
// is the JSON of all that must be the same. It is not safe for concurrent use.
type script[T any] struct {
	entries []*entry[T]
	byForm  map[string]*alike[T]
}

// entry is a recorded request.
type entry[T any] struct {
	name     string
	number   int
	recorded T
	// A form may be large, and is made again where it is needed.
	form  func() string
	like  func() *likeness
	given bool
}

// alike holds the entries of one form in their recorded order. Those before next have been given.
type alike[T any] struct {
	entries []*entry[T]
	next    int
}

func (s *script[T]) add(name string, recorded T, form func() string, like func() *likeness) {
	e := &entry[T]{name: name, number: len(s.entries) + 1, recorded: recorded, form: form, like: sync.OnceValue(like)}
	s.entries = append(s.entries, e)
}

// alike returns the entries of a form, or nil. Their forms are made when the first is looked for.
func (s *script[T]) alike(form string) *alike[T] {
	if s.byForm == nil {
		s.byForm = map[string]*alike[T]{}
		for _, e := range s.entries {
			key := compare.Fingerprint(e.form())
			if s.byForm[key] == nil {
				s.byForm[key] = new(alike[T])
			}
			s.byForm[key].entries = append(s.byForm[key].entries, e)
		}
	}
	return s.byForm[compare.Fingerprint(form)]
}

// peek returns the first entry of a form that has not been given, or nil.
func (s *script[T]) peek(form string) *entry[T] {
	same := s.alike(form)
	for ; same != nil && same.next < len(same.entries); same.next++ {
		if e := same.entries[same.next]; !e.given {
			return e
		}
	}
	return nil
}

// take is peek, and marks the entry as given. If the request may be repeated, the last
// entry of its form is given as often as it is asked for.
func (s *script[T]) take(form string, repeatable bool) *entry[T] {
	e := s.peek(form)
	if e != nil {
		e.given = true
		return e
	}
	if same := s.alike(form); same != nil && repeatable {
		return same.entries[len(same.entries)-1]
	}
	return nil
}

// left returns the entries that have not been given.
func (s *script[T]) left() []*entry[T] {
	return slices.DeleteFunc(slices.Clone(s.entries), func(e *entry[T]) bool { return e.given })
}

// nearest returns the entry that is most like a request, among those that have not been
// given if there are any. It returns nil if the script is empty.
func (s *script[T]) nearest(like *likeness) (best *entry[T]) {
	candidates := s.left()
	if len(candidates) == 0 {
		candidates = s.entries
	}
	var highest float64
	for _, e := range candidates {
		if score := like.score(e.like()); best == nil || score > highest {
			best, highest = e, score
		}
	}
	return best
}

// departure describes a request that the script lacks. Its form as a whole goes by the name root.
func (s *script[T]) departure(what, root string, like *likeness, form string) Departure {
	d := Departure{What: what, Acts: true}
	e := s.take(form, true) // it may only have been made once too often
	if e == nil {
		e = s.nearest(like)
	}
	if e != nil {
		d.Nearest, d.Changes = e.name, compare.Values(root, e.form(), form)
	}
	return d
}
