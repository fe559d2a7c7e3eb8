// Package standin replaces personal data with made-up values of the same shape, and
// later knows the originals again without having kept them.
//
// A value is its letters and digits, in lower case. So "Jane Doe", "jane_doe" and
// "JANE%20DOE" are one value, and its stand-in takes the place of just those letters.
// An e-mail address is replaced whole. Of an original, a case keeps only its length and
// a few digits of its hash. That is too little to find it from, but confirms a good guess.
package standin

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
)

// Set translates between originals and their stand-ins. It is safe for concurrent use.
type Set struct {
	list []casefile.StandIn
	// byShape holds the stand-ins by the shape of their originals, and own by their own value.
	byShape map[shape][]*entry
	own     map[string]*entry
	// lengths holds those of the values that are no address, longest first.
	lengths []int

	mu sync.Mutex
	// originals holds those that [Set.Hide] has seen.
	originals map[*entry]string
}

type entry struct {
	casefile.StandIn
	value string
}

// shape is what is known of an original before it is hashed.
type shape struct {
	isAddress, isNumber bool
	length              int
	// start is how its check starts.
	start string
}

// shortestCheck is the fewest digits that a check has.
const shortestCheck = 4

// NewSet returns the set of a case's stand-ins, for one run of a program.
func NewSet(list []casefile.StandIn) *Set {
	s := &Set{byShape: map[shape][]*entry{}, own: map[string]*entry{}, originals: map[*entry]string{}}
	for _, standIn := range list {
		s.add(standIn)
	}
	return s
}

func (s *Set) add(standIn casefile.StandIn) {
	e := &entry{standIn, valueOf(standIn.Text)}
	key := shapeOf(e.value, standIn.Check)
	key.length = standIn.Length
	s.list, s.byShape[key], s.own[e.value] = append(s.list, standIn), append(s.byShape[key], e), e
	if !key.isAddress && !slices.Contains(s.lengths, key.length) {
		s.lengths = append(s.lengths, key.length)
		slices.SortFunc(s.lengths, func(a, b int) int { return b - a })
	}
}

func shapeOf(value, check string) shape {
	return shape{strings.Contains(value, "@"), isNumber(value), utf8.RuneCountInString(value), check[:shortestCheck]}
}

func isNumber(value string) bool { return strings.Trim(value, "0123456789") == "" }

func hash(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hex.EncodeToString(sum[:16])
}

// find returns the stand-in for a value, or nil.
func (s *Set) find(value string) *entry {
	check := hash(value)
	for _, e := range s.byShape[shapeOf(value, check)] {
		if strings.HasPrefix(check, e.Check) {
			return e
		}
	}
	return nil
}

// Hide returns text with each original replaced by its stand-in. The text may be JSON or a URL.
func (s *Set) Hide(text string) string {
	if len(s.list) == 0 {
		return text
	}
	return rewrite(text, s.lengths, func(c candidate) string {
		if s.own[c.value] != nil {
			return c.spelling()
		}
		e := s.find(c.value)
		if e == nil {
			return ""
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.originals[e] == "" {
			s.originals[e] = c.spelling()
		}
		return e.value
	})
}

// Reveal undoes [Set.Hide] for the originals that it has seen. A program that was given
// only stand-ins has shown none, and so gets its text unchanged.
func (s *Set) Reveal(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.originals) == 0 {
		return text
	}
	return rewrite(text, s.lengths, func(c candidate) string { return s.originals[s.own[c.value]] })
}

// rewrite returns text with each candidate replaced by what replace gives, unless that is "".
func rewrite(text string, lengths []int, replace func(candidate) string) string {
	var out strings.Builder
	done := 0
	put := func(start, end int, with string) {
		out.WriteString(text[done:start])
		out.WriteString(with)
		done = end
	}
	scan(text, lengths, func(c candidate) (taken bool) {
		with := replace(c)
		first, last := c.letters[0], c.letters[len(c.letters)-1]
		switch {
		case with == "" || with == c.spelling():
		case c.isAddress && strings.Contains(text[first.start:last.end], "%40"):
			put(first.start, last.end, url.QueryEscape(with))
		case c.isAddress:
			put(first.start, last.end, with)
		default:
			for i, r := range []rune(strings.ToLower(with)) {
				if i >= len(c.letters) { // a stand-in that was edited to be longer
					break
				}
				if unicode.IsUpper(c.letters[i].r) {
					r = unicode.ToUpper(r)
				}
				put(c.letters[i].start, c.letters[i].end, string(r))
			}
		}
		return with != ""
	})
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}
