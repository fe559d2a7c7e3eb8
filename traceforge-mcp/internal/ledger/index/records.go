package index

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// The first byte of a key of [Records].
const (
	counterKeys = 'c' // group, name → Totals
	expiryKeys  = 'e' // when a record with content was last recorded, its number → that number
	listKeys    = 'l' // group, hash of a name, start, record number → record number
	nameKeys    = 'n' // an id in lower case, a zero byte, the id, whose it is → record number
	summaryKeys = 's' // record number → Summary
	wordKeys    = 'w' // start, record number → words.Filter
)

// Whose id a name is. A session's record and its hooks' trace have the same one.
const (
	recordName = 'r'
	traceName  = 't'
)

func summaryKey(number int64) []byte { return appendNumber([]byte{summaryKeys}, number) }

func wordKey(at Position) []byte { return at.append([]byte{wordKeys}) }

func expiryKey(recorded time.Time, number int64) []byte {
	return Position{nanoseconds(recorded), number}.append([]byte{expiryKeys})
}

func namePrefix(prefix string) []byte { return append([]byte{nameKeys}, strings.ToLower(prefix)...) }

func nameKey(id string, whose byte) []byte {
	return append(append(append(namePrefix(id), 0), id...), whose)
}

// Active is the status of a run that has not closed.
const Active = "active"

// maxStory is how many bytes of each part of a run's story a summary keeps.
const maxStory = 2000

// Summary describes one record: a trace, or all the traces of one session of a
// coding agent. Its story is content, and goes when the record is erased.
type Summary struct {
	// ID is the trace's id, or the session's.
	ID string `json:"id"`
	run.Figures
	run.Story
	// TaskBytes is the length of the whole task, of which the story may hold only
	// the start.
	TaskBytes int `json:"task_bytes,omitzero"`
	// Traces holds the head of each trace as it was read, oldest first.
	Traces []Head `json:"traces"`
	// Faults is empty unless an event failed its check. Then none of the rest can be
	// relied on.
	Faults []Fault `json:"faults,omitempty"`

	// words is stored apart, and so is set only in a summary that has just been made.
	words words.Filter
}

// Summarize returns the summary of the record whose traces read as r, and whose
// content texts has taken in. If an event failed its check, texts is nil.
func Summarize(id string, traces []Head, r *run.Run, texts *words.Collector) Summary {
	s := Summary{ID: id, Figures: r.Figures, Story: r.Story, TaskBytes: len(r.Task), Traces: traces}
	if texts == nil {
		s.Faults = []Fault{{TraceID: id, Problem: "one of its events failed its check"}}
	}
	if s.words = words.Anything; texts != nil {
		for _, name := range s.Names() {
			texts.Add(name)
		}
		s.words = texts.Filter()
	}
	for _, part := range []*string{&s.Task, &s.Answer, &s.Session, &s.User, &s.Project, &s.Branch} {
		*part = strings.Clone(text.Clip(strings.ToValidUTF8(*part, "\uFFFD"), maxStory))
	}
	return s
}

// Names returns what a search for words looks at beside the record's content.
func (s Summary) Names() []string {
	names := slices.AppendSeq(slices.AppendSeq([]string{s.ID, s.Agent}, maps.Keys(s.Tools)), maps.Keys(s.Models))
	for _, head := range s.Traces {
		names = append(names, head.ID)
	}
	return names
}

// Number returns the number of the record's first trace.
func (s *Summary) Number() int64 { return s.Traces[0].Number }

// Status returns the outcome, or [Active] if there is none yet.
func (s Summary) Status() string { return cmp.Or(string(s.Outcome), Active) }

// Duration returns how long the run took: until now, if it is active.
func (s Summary) Duration() time.Duration {
	now := time.Now()
	if s.Outcome != "" {
		now = s.Ended
	}
	return max(now.Sub(s.Started), 0)
}

// TraceIDs returns the ids of the run's traces.
func (s Summary) TraceIDs() []string {
	ids := make([]string, len(s.Traces))
	for i, head := range s.Traces {
		ids[i] = head.ID
	}
	return ids
}

// Sealed counts the run's events.
func (s Summary) Sealed() (events int64) {
	for _, head := range s.Traces {
		events += head.LastSeq
	}
	return events
}

// NamedSenders returns the run's senders, less the one with no name, who wrote on
// this machine.
func (s Summary) NamedSenders() []string {
	return slices.DeleteFunc(slices.Clone(s.Senders), func(name string) bool { return name == "" })
}

// The verdicts on what has been read of a run.
const (
	Verified = "verified"
	Tampered = "tampered"
)

// Integrity returns the verdict on what has been read of the run. It says
// nothing about the rest.
func (s Summary) Integrity() string {
	if len(s.Faults) > 0 {
		return Tampered
	}
	return Verified
}

// Err returns a [*TamperError] if the run has faults.
func (s Summary) Err() error {
	if len(s.Faults) > 0 {
		return Tamper(s.Faults...)
	}
	return nil
}

// Recorded returns when the record's last event was stored.
func (s Summary) Recorded() time.Time {
	return slices.MaxFunc(s.Traces, func(a, b Head) int { return a.Recorded.Compare(b.Recorded) }).Recorded
}

// Erased reports whether content of the record has been erased.
func (s Summary) Erased() bool {
	return slices.ContainsFunc(s.Traces, func(h Head) bool { return h.ErasureSeq != 0 })
}

// HasContent reports whether anything was recorded after the latest erasure.
func (s Summary) HasContent() bool {
	return slices.ContainsFunc(s.Traces, func(h Head) bool { return h.ErasureSeq != h.LastSeq })
}

// Records holds the summaries of a store's records, with their lists and totals.
type Records struct{ table }

// NewRecords returns the records held in kv.
func NewRecords(kv KV) *Records { return &Records{newTable(kv)} }

// Find returns the record that has the given id, or holds a trace that has it.
func (x *Records) Find(id string) (Summary, bool) {
	if s, found := x.Named(id); found {
		return s, true
	}
	return x.Holding(id)
}

// Named returns the record with the given id.
func (x *Records) Named(id string) (Summary, bool) { return x.named(id, recordName) }

// Holding returns the record that holds the trace with the given id.
func (x *Records) Holding(traceID string) (Summary, bool) { return x.named(traceID, traceName) }

func (x *Records) named(id string, whose byte) (Summary, bool) {
	number := lookup[*int64](&x.table, nameKey(id, whose))
	if number == nil {
		return Summary{}, false
	}
	return x.numbered(*number)
}

func (x *Records) numbered(number int64) (Summary, bool) {
	s := lookup[Summary](&x.table, summaryKey(number))
	if len(s.Traces) == 0 {
		x.corrupt(summaryKey(number))
	}
	return s, len(s.Traces) > 0
}

// IDs yields the ids of records and traces that start with prefix, in any letter
// case, each with the number of its record.
func (x *Records) IDs(prefix string) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		previous := ""
		for key, value := range x.kv.Ascend(namePrefix(prefix), namePrefix(prefix)) {
			name := decodeName(key)
			if name != previous && !yield(name, decode[int64](&x.table, key, value)) {
				return
			}
			previous = name
		}
	}
}

// decodeName returns the id in a name's key. An id may itself hold zero bytes,
// and then its lower case holds as many, so the middle one divides the two.
func decodeName(key []byte) string {
	parts := strings.Split(string(key[1:len(key)-1]), "\x00")
	return strings.Join(parts[len(parts)/2:], "\x00")
}

// Expired yields the records that hold content and were last recorded before a
// place, latest first. That place is a time and a record's number.
func (x *Records) Expired(recorded time.Time, number int64) iter.Seq[Summary] {
	return func(yield func(Summary) bool) {
		for key := range x.kv.Descend([]byte{expiryKeys}, expiryKey(recorded, number)) {
			if s, found := x.numbered(lastNumber(key)); !found || !yield(s) {
				return
			}
		}
	}
}

// Matches reports whether the record that is held under s's id is s, which has
// just been made, and has the same filter of words.
func (x *Records) Matches(s Summary) bool {
	return bytes.Equal(x.kv.Get(summaryKey(s.Number())), encode(s)) && bytes.Equal(x.kv.Get(wordKey(s.Position())), s.words)
}

// Add puts a record in, and Remove takes one out. To change a record, remove it
// as it is held and add it as it should be.
func (x *Records) Add(s Summary) {
	number := s.Number()
	put(&x.table, summaryKey(number), s)
	put(&x.table, wordKey(s.Position()), s.words)
	for key := range s.pointers() {
		put(&x.table, key, &number)
	}
	x.count(+1, &s)
}

// Remove takes out a record, given just as it is held.
func (x *Records) Remove(s Summary) {
	x.remove(summaryKey(s.Number()))
	x.remove(wordKey(s.Position()))
	for key := range s.pointers() {
		x.remove(key)
	}
	x.count(-1, &s)
}

// pointers yields the key of each entry that leads to s: its names, and its
// places in the lists.
func (s *Summary) pointers() iter.Seq[[]byte] {
	keys := [][]byte{nameKey(s.ID, recordName)}
	if s.HasContent() {
		keys = append(keys, expiryKey(s.Recorded(), s.Number()))
	}
	for _, h := range s.Traces {
		keys = append(keys, nameKey(h.ID, traceName))
	}
	for _, l := range lists {
		for _, name := range l.names(s) {
			keys = append(keys, listKey(l.group, name, s.Position()))
		}
	}
	return slices.Values(keys)
}
