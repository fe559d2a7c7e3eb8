package index

import (
	"crypto/sha256"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Position is a place in the order of records, which is by start. It stays a
// place when the record that gave it moves.
type Position struct{ Start, Number int64 }

// Newest is the position that every record lies before.
var Newest = Position{math.MaxInt64, math.MaxInt64}

// Position returns the record's place in the lists.
func (s Summary) Position() Position { return Position{max(s.Started.UnixNano(), 0), s.Number()} }

func (at Position) append(key []byte) []byte {
	return appendNumber(appendNumber(key, at.Start), at.Number)
}

// nanoseconds returns a time's place in a key. Sub saturates where UnixNano would wrap round.
func nanoseconds(t time.Time) int64 { return max(int64(t.Sub(time.Unix(0, 0))), 0) }

// Filter selects records. A zero field selects all.
type Filter struct {
	Agent, Status, Tool                    string
	Session, User, Project, Branch, Sender string
	// Calls is "error" or "denied": the record must have a call that ended so.
	Calls string
	// Since and Until bound the start: Since ≤ start < Until.
	Since, Until time.Time
	// All takes in the records that are only housekeeping.
	All bool
}

// The groups of lists and counters.
const (
	byNothing = '*'
	byAgent   = 'a'
	byCalls   = 'c'
	byDay     = 'd'
	byModel   = 'm'
	byProject = 'p'
	bySender  = 'r'
	bySession = 'n'
	byStatus  = 's'
	byTool    = 't'
	byUser    = 'u'
)

// lists has a row for each way of finding records, the most selective first.
var lists = []struct {
	group  byte
	names  func(*Summary) []string // under which the record is listed
	wanted func(*Filter) string
}{
	{bySession, func(s *Summary) []string { return unlessEmpty(s.Session) }, func(f *Filter) string { return f.Session }},
	{byUser, func(s *Summary) []string { return unlessEmpty(s.User) }, func(f *Filter) string { return f.User }},
	{byProject, func(s *Summary) []string { return unlessEmpty(s.Project) }, func(f *Filter) string { return f.Project }},
	{bySender, func(s *Summary) []string { return s.Senders }, func(f *Filter) string { return f.Sender }},
	{byAgent, func(s *Summary) []string { return unlessEmpty(s.Agent) }, func(f *Filter) string { return f.Agent }},
	{byTool, func(s *Summary) []string { return slices.Collect(maps.Keys(s.Tools)) }, func(f *Filter) string { return f.Tool }},
	{byCalls, endings, func(f *Filter) string { return f.Calls }},
	{byStatus, func(s *Summary) []string { return []string{s.Status()} }, func(f *Filter) string { return f.Status }},
	{byNothing, func(*Summary) []string { return []string{"all"} }, func(*Filter) string { return "all" }},
}

func unlessEmpty(name string) []string {
	if name == "" {
		return nil
	}
	return []string{name}
}

// endings returns the bad ends that the record's calls have come to.
func endings(s *Summary) (names []string) {
	if s.Errors > 0 {
		names = append(names, string(event.Error))
	}
	if s.Denied > 0 {
		names = append(names, string(event.Denied))
	}
	return names
}

// listPrefix holds a hash of the name, which keeps keys short. Names that share
// one are told apart by [Filter.Passes].
func listPrefix(group byte, name string) []byte {
	hash := sha256.Sum256([]byte(name))
	return append(append(make([]byte, 0, 26), listKeys, group), hash[:8]...)
}

func listKey(group byte, name string, at Position) []byte { return at.append(listPrefix(group, name)) }

// Passes reports whether f selects s.
func (f *Filter) Passes(s *Summary) bool {
	for _, l := range lists {
		if name := l.wanted(f); name != "" && !slices.Contains(l.names(s), name) {
			return false
		}
	}
	return (f.All || !s.Housekeeping) && (f.Branch == "" || f.Branch == s.Branch) &&
		!s.Started.Before(f.Since) && (f.Until.IsZero() || s.Started.Before(f.Until))
}

// passedOver is how many records in a row [Records.List] leaves out at most.
const passedOver = 512

// List yields records before a position, newest first, each with whether it passes
// f and may hold the words of text. It leaves out none that does. It yields some
// that fail, so that a caller who is short of time can stop among those.
func (x *Records) List(f Filter, text words.Query, before Position) iter.Seq2[Summary, bool] {
	if until := nanoseconds(f.Until); !f.Until.IsZero() && until <= before.Start {
		before = Position{Start: until}
	}
	return func(yield func(Summary, bool) bool) {
		failed := 0
		for number, admitted := range x.candidates(&f, text, before) {
			if failed++; !admitted && failed < passedOver {
				continue
			}
			s, found := x.numbered(number)
			if failed = 0; !found || s.Started.Before(f.Since) || !yield(s, admitted && f.Passes(&s)) {
				return
			}
		}
	}
}

// candidates walks the list of one of f's fields. It yields the number of each
// record, and whether its filter admits text.
func (x *Records) candidates(f *Filter, text words.Query, before Position) iter.Seq2[int64, bool] {
	l := lists[0]
	for i := 1; l.wanted(f) == ""; i++ {
		l = lists[i]
	}
	prefix := listPrefix(l.group, l.wanted(f))
	if l.group == byNothing && len(text) > 0 {
		prefix = []byte{wordKeys} // the filters are themselves a list of every record
	}
	return func(yield func(int64, bool) bool) {
		for key, filter := range x.kv.Descend(prefix, before.append(slices.Clip(prefix))) {
			if key[0] != wordKeys && len(text) > 0 {
				filter = x.kv.Get(append([]byte{wordKeys}, key[len(prefix):]...))
			}
			if !yield(lastNumber(key), words.Filter(filter).Admits(text)) {
				return
			}
		}
	}
}
